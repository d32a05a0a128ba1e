package bidding

import (
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Money is an amount with its ISO 4217 currency. The zero value means "not known" or "not set".
type Money struct {
	Amount   Decimal `json:"amount"`
	Currency string  `json:"currency"`
}

var currencyMarks = []struct{ mark, currency string }{
	{"美元", "USD"}, {"¥", "CNY"}, {"元", "CNY"}, {"CNY", "CNY"}, {"RMB", "CNY"},
	{"$", "USD"}, {"USD", "USD"},
}

// absurdPrice leaves room to multiply any price below it by cards, hours and rates.
const absurdPrice = 1_000_000_000 * One

// ParseMoney reads a positive price such as "2.2", "¥2.2", "2.2元" or "0.40 USD".
// A bare number has no currency.
func ParseMoney(s string) (Money, error) {
	var m Money
	number := strings.ToUpper(units.FoldWidth(s))
	for _, c := range currencyMarks {
		if rest := strings.TrimSuffix(strings.TrimPrefix(number, c.mark), c.mark); rest != number {
			number, m.Currency = strings.TrimSpace(rest), c.currency
			break
		}
	}
	var err error
	if m.Amount, err = parseDecimal(number); err != nil || m.Amount <= 0 || m.Amount >= absurdPrice {
		return Money{}, msg.WantPrice.With()
	}
	return m, nil
}

// IsZero reports whether there is no amount.
func (m Money) IsZero() bool { return m.Amount == 0 }

// Or returns m, or other if m has no amount. A market that does not know a price may still name its currency.
func (m Money) Or(other Money) Money {
	if m.IsZero() && other != (Money{}) {
		return other
	}
	return m
}

// Cost returns what gpus cards cost over d at m per GPU-hour, to the nearest hundredth.
func (m Money) Cost(gpus int, d time.Duration) Money {
	const cent = One / 100
	return Money{(m.ExactCost(gpus, d).Amount + cent/2) / cent * cent, m.Currency}
}

// ExactCost is [Money.Cost] without the rounding to hundredths.
func (m Money) ExactCost(gpus int, d time.Duration) Money {
	return Money{m.Amount.scale(int64(gpus)*d.Milliseconds(), time.Hour.Milliseconds()), m.Currency}
}

// String returns the amount as people write it: ¥1.88, $0.40, 3.00 EUR.
func (m Money) String() string {
	amount := m.Amount.format(2)
	switch m.Currency {
	case "CNY":
		return "¥" + amount
	case "USD":
		return "$" + amount
	}
	return strings.TrimSpace(amount + " " + m.Currency)
}
