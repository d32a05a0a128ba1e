package bidding

import (
	"slices"
	"time"
)

// Tariff divides the day into periods, each with its own price rule. It never changes, and is safe for concurrent use.
// The zero value is not usable: see [Builtin], [ParseTariff] and [Learn].
type Tariff struct {
	zone    *time.Location
	periods []period // sorted by start
	// learned, if set, takes the place of periods.
	learned *learning
}

type period struct {
	start int // minutes after midnight
	rule  Rule
}

// Rule is how one period of a tariff sets its price.
type Rule struct {
	Factor Decimal
	// Base is the price that Factor multiplies. Zero means the market's minimum bid.
	Base Money
	// floor and ceiling, if set, hold the price between those multiples of the minimum bid.
	floor, ceiling Decimal
}

// Price returns the rule's price per GPU-hour. minBid is used only by a rule without a base, or a learned one;
// the result is zero if neither is known.
func (r Rule) Price(minBid Money) Money {
	base := r.Base
	if base.IsZero() {
		base = minBid
	}
	times := func(m Money, factor Decimal) Decimal { return m.Amount.scale(int64(factor), int64(One)) }
	price := times(base, r.Factor)
	if r.floor == 0 || minBid.IsZero() {
		return Money{price, base.Currency}
	}
	if minBid.Currency != "" && minBid.Currency != base.Currency {
		return Money{times(minBid, r.floor), minBid.Currency}
	}
	return Money{min(max(price, times(minBid, r.floor)), times(minBid, r.ceiling)), base.Currency}
}

// BuiltinNames lists the tariffs that [Builtin] knows.
func BuiltinNames() []string { return []string{"autodl-4090", "spot"} }

// Builtin returns the built-in tariff of that name, or nil.
func Builtin(name string) *Tariff {
	const tenth = One / 10
	yuan := func(tenths Decimal) Money { return Money{tenths * tenth, "CNY"} }
	var night, day, evening Money
	switch name {
	case "spot":
	case "autodl-4090":
		night, day, evening = yuan(12), yuan(28), yuan(20)
	default:
		return nil
	}
	return &Tariff{
		zone: time.FixedZone("Asia/Shanghai", 8*60*60),
		periods: []period{
			{0, Rule{Factor: 11 * tenth, Base: night}},
			{8 * 60, Rule{Factor: 13 * tenth, Base: day}},
			{19 * 60, Rule{Factor: 12 * tenth, Base: evening}},
		},
	}
}

// At returns the rule in force at that instant, by the wall clock of the tariff's own zone.
func (t *Tariff) At(at time.Time) Rule {
	if t.learned != nil {
		return t.learned.at(at).rule
	}
	hour, minute, _ := at.In(t.zone).Clock()
	// Before the first period starts, yesterday's last one still runs.
	rule := t.periods[len(t.periods)-1].rule
	for _, p := range t.periods {
		if p.start <= hour*60+minute {
			rule = p.rule
		}
	}
	return rule
}

// NextChange returns the first instant after at with another rule, in the tariff's zone,
// or the zero time if the rule never changes.
func (t *Tariff) NextChange(at time.Time) time.Time {
	// Walking real minutes is right by construction on days when clocks skip or repeat an hour.
	// A period inside a skipped hour comes round only on the second day.
	current, next := t.At(at), at.Truncate(time.Minute)
	for range 2 * 25 * 60 {
		next = next.Add(time.Minute)
		if t.At(next) != current {
			return next.In(t.zone)
		}
	}
	return time.Time{}
}

// Rules returns the rule of every period, from the start of the day. A learned tariff has none.
func (t *Tariff) Rules() []Rule {
	rules := make([]Rule, len(t.periods))
	for i, p := range t.periods {
		rules[i] = p.rule
	}
	return rules
}

// In returns the tariff with its base prices in that currency, or false if there is no rate for them.
func (t *Tariff) In(currency string, rates Rates) (*Tariff, bool) {
	if t.learned != nil { // a learned tariff is already in its market's currency
		return t, t.learned.currency == "" || t.learned.currency == currency
	}
	converted := &Tariff{zone: t.zone, periods: slices.Clone(t.periods)}
	for i, p := range t.periods {
		base, ok := rates.Convert(p.rule.Base, currency)
		// A base that vanished would read as the market's minimum bid.
		if !ok || base.IsZero() != p.rule.Base.IsZero() {
			return nil, false
		}
		converted.periods[i].rule.Base = base
	}
	return converted, true
}
