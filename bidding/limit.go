package bidding

import (
	"cmp"
	"time"
)

// Limit is the most that a user pays per GPU-hour. Either part may be unset;
// where both are set they must be in one currency.
type Limit struct {
	Max    Money
	Tariff *Tariff
	// ByModel has the tariffs that replace Tariff for some models: see [Limit.For].
	ByModel map[string]*Tariff
}

// At returns the lower of the fixed maximum and the tariff's price, or zero if there is no limit. minBid is as in [Rule.Price].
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

// For returns the limit for one model: that of ByModel if it has one, and else this.
func (l Limit) For(model string) Limit {
	return Limit{Max: l.Max, Tariff: cmp.Or(l.ByModel[model], l.Tariff)}
}
