package event

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gpu-snipe/snipe/bidding"
)

// Seconds is a duration in JSON.
type Seconds float64

// SecondsOf rounds d to milliseconds.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

// Duration converts back.
func (s Seconds) Duration() time.Duration { return time.Duration(s * Seconds(time.Second)) }

// Price is money per GPU-hour, flat in JSON.
type Price struct {
	Amount   bidding.Decimal `json:"price,omitempty"`
	Currency string          `json:"currency,omitempty"`
}

// Written returns the price for people, or ? if it is not known.
func (p Price) Written() string {
	if p.Amount == 0 {
		return "?"
	}
	return bidding.Money(p).String()
}

// Bytes writes a size for people.
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Sum writes amounts in several currencies for people. It is empty if there are none.
func Sum(amounts []bidding.Money) string {
	texts := make([]string, len(amounts))
	for i, amount := range amounts {
		texts[i] = amount.String()
	}
	return strings.Join(texts, " + ")
}
