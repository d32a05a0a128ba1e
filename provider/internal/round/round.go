// Package round has the two roundings that drivers make, both upward: a disk is never smaller than was asked for,
// and a card never seems cheaper than it is.
package round

import "github.com/gpu-snipe/snipe/bidding"

// GiB returns how many whole GiB hold that many bytes.
func GiB(bytes int64) int64 { return (bytes + 1<<30 - 1) >> 30 }

// Share returns one of that many shares of a price. It is the zero value, which is no price, unless both are above zero.
func Share(price bidding.Money, shares int) bidding.Money {
	if price.Amount <= 0 || shares < 1 {
		return bidding.Money{}
	}
	n := bidding.Decimal(shares)
	return bidding.Money{Amount: (price.Amount + n - 1) / n, Currency: price.Currency}
}
