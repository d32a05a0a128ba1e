package bidding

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
