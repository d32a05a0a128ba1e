package bidding

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Decimal is an exact number with six decimal places, held as millionths.
// In JSON it is a plain number.
type Decimal int64

// One is the Decimal 1.
const One Decimal = 1_000_000

var decimalSyntax = regexp.MustCompile(`^(-?)(\d*)(?:\.(\d{0,6}))?$`)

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

// UnmarshalJSON implements [encoding/json.Unmarshaler]. It takes no exponent, and at most six decimals.
func (d *Decimal) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := parseDecimal(string(data))
	if err == nil {
		*d = parsed
	}
	return err
}

// scale returns d × num / den, rounded toward zero so that a limit is never exceeded.
func (d Decimal) scale(num, den int64) Decimal {
	product := new(big.Int).Mul(big.NewInt(int64(d)), big.NewInt(num))
	return Decimal(product.Quo(product, big.NewInt(den)).Int64())
}
