package bidding

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/units"
)

// Decimal is an exact number with six decimal places, held as millionths.
// In JSON it is a plain number.
type Decimal int64

// One is the Decimal 1.
const One Decimal = 1_000_000

var decimalSyntax = regexp.MustCompile(`^(-?)(\d{0,9})(?:\.(\d{0,6}))?$`)

func parseDecimal(s string) (Decimal, error) {
	parts := decimalSyntax.FindStringSubmatch(s)
	if parts == nil || parts[2]+parts[3] == "" {
		return 0, fmt.Errorf("%q is not a number such as 2.5 (at most six decimals, with a point)", s)
	}
	n, err := strconv.ParseInt(parts[1]+parts[2]+(parts[3] + "000000")[:6], 10, 64)
	return Decimal(n), err
}

// String returns the number without trailing zeros.
func (d Decimal) String() string { return d.format(0) }

func (d Decimal) format(minDecimals int) string {
	sign := ""
	if d < 0 {
		sign, d = "-", -d
	}
	fraction := fmt.Sprintf("%06d", int64(d%One))
	fraction = fraction[:minDecimals] + strings.TrimRight(fraction[minDecimals:], "0")
	return strings.TrimSuffix(fmt.Sprintf("%s%d.%s", sign, int64(d/One), fraction), ".")
}

// MarshalJSON implements [encoding/json.Marshaler].
func (d Decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (d *Decimal) UnmarshalJSON(data []byte) (err error) {
	*d, err = parseDecimal(string(data))
	return err
}

// scale returns d × num / den, rounded toward zero so that a limit is never exceeded.
func (d Decimal) scale(num, den int64) Decimal {
	product := new(big.Int).Mul(big.NewInt(int64(d)), big.NewInt(num))
	return Decimal(product.Quo(product, big.NewInt(den)).Int64())
}

// Money is an amount with its ISO 4217 currency. The zero value means "not known" or "not set".
type Money struct {
	Amount   Decimal `json:"amount"`
	Currency string  `json:"currency"`
}

var currencyMarks = []struct{ mark, currency string }{
	{"美元", "USD"}, {"¥", "CNY"}, {"元", "CNY"}, {"CNY", "CNY"}, {"RMB", "CNY"},
	{"$", "USD"}, {"USD", "USD"},
}

// ParseMoney reads a positive price such as "2.2", "¥2.2", "2.2元" or "0.40 USD".
// A bare number has no currency.
func ParseMoney(s string) (Money, error) {
	var m Money
	number := strings.ToUpper(units.Narrow(s))
	for _, c := range currencyMarks {
		if rest := strings.TrimSuffix(strings.TrimPrefix(number, c.mark), c.mark); rest != number {
			number, m.Currency = strings.TrimSpace(rest), c.currency
			break
		}
	}
	var err error
	if m.Amount, err = parseDecimal(number); err != nil || m.Amount <= 0 {
		return Money{}, msg.WantPrice.With()
	}
	return m, nil
}

// IsZero reports whether there is no amount.
func (m Money) IsZero() bool { return m.Amount == 0 }

// Cost returns what gpus cards cost over d at m per GPU-hour, to the nearest hundredth.
func (m Money) Cost(gpus int, d time.Duration) Money {
	const cent = One / 100
	exact := m.Amount.scale(int64(gpus)*d.Milliseconds(), time.Hour.Milliseconds())
	return Money{(exact + cent/2) / cent * cent, m.Currency}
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
