// Package bidding decides what to pay for a GPU-hour at a given moment.
// It does no I/O and reads no clock: callers pass the time in.
package bidding

import (
	"time"
)

// Tariff divides the day into periods, each with its own price rule.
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
		if next = next.Add(time.Minute); t.At(next) != current {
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

// Limit is the most that a user pays per GPU-hour. Either part may be unset;
// where both are set they must be in one currency.
type Limit struct {
	Max    Money
	Tariff *Tariff
	// ByModel has the tariffs that replace Tariff for some models: see [Limit.For].
	ByModel map[string]*Tariff
}

// At returns the lower of the fixed maximum and the tariff's price, or zero if there is no limit.
func (l Limit) At(at time.Time, minBid Money) Money {
	if l.Tariff == nil {
		return l.Max
	}
	price := l.Tariff.At(at).Price(minBid)
	if price.IsZero() || !l.Max.IsZero() && l.Max.Amount < price.Amount {
		return l.Max
	}
	return price
}

// Allows reports whether a fixed price is within the limit at that instant.
// Under a limit, an unknown price or one in another currency is not.
func (l Limit) Allows(at time.Time, price Money) bool {
	limit := l.At(at, price)
	if limit.IsZero() {
		return l.Tariff == nil
	}
	return !price.IsZero() && price.Currency == limit.Currency && price.Amount <= limit.Amount
}
