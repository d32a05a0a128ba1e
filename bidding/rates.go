package bidding

import "slices"

// Rates say what one unit of a currency is worth in another, such as {"USD": ¥7.10}. Each holds both ways.
type Rates map[string]Money

// Convert returns m in that currency, rounded toward zero, or false if no rate joins the two.
// An amount with no currency is taken to be in it already.
func (r Rates) Convert(m Money, currency string) (Money, bool) {
	if m.Currency == currency || m.Currency == "" || m.IsZero() {
		return Money{m.Amount, currency}, true
	}
	if rate := r[m.Currency]; rate.Currency == currency && rate.Amount > 0 {
		return Money{m.Amount.scale(int64(rate.Amount), int64(One)), currency}, true
	}
	if rate := r[currency]; rate.Currency == m.Currency && rate.Amount > 0 {
		return Money{m.Amount.scale(int64(One), int64(rate.Amount)), currency}, true
	}
	return Money{}, false
}

// In returns the tariff with its base prices in that currency, or false if there is no rate for them.
func (t *Tariff) In(currency string, rates Rates) (*Tariff, bool) {
	if t.learned != nil { // it is learned for one market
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
