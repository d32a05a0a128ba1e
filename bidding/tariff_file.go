package bidding

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database.

	"github.com/gpu-snipe/snipe/internal/yamlfile"
)

const tariffFormat = 1

type tariffFile struct {
	Version  int          `yaml:"version"`
	Timezone string       `yaml:"timezone"`
	Currency string       `yaml:"currency"`
	Periods  []periodFile `yaml:"periods"`
}

type periodFile struct {
	From   yamlfile.Scalar `yaml:"from"`
	Factor yamlfile.Scalar `yaml:"factor"`
	Base   yamlfile.Scalar `yaml:"base"`
}

// ParseTariff reads a tariff in YAML:
//
//	timezone: Asia/Shanghai
//	currency: CNY
//	periods:
//	  - {from: "23:00", base: 1.9}
//	  - {from: "08:00", base: 2.0, factor: 1.2}
//
// A period lasts until the next begins, across midnight too. factor defaults to 1.
func ParseTariff(data []byte) (*Tariff, error) {
	var file tariffFile
	if err := yamlfile.Decode(data, &file); err != nil {
		return nil, err
	}
	switch {
	case file.Version > tariffFormat:
		return nil, fmt.Errorf("version %d needs a newer snipe", file.Version)
	case len(file.Periods) == 0:
		return nil, errors.New(`there are no periods: add one such as {from: "00:00", base: 2.0}`)
	case file.Timezone == "":
		return nil, errors.New("timezone is missing: say whose clock the periods follow, such as Asia/Shanghai")
	}
	zone, err := time.LoadLocation(file.Timezone)
	if err != nil {
		return nil, fmt.Errorf("timezone %q is not an IANA name such as Asia/Shanghai", file.Timezone)
	}

	tariff := &Tariff{zone: zone}
	currency := strings.ToUpper(file.Currency)
	if !currencySyntax.MatchString(currency) {
		return nil, fmt.Errorf("currency %q is not a three-letter code such as CNY", file.Currency)
	}
	for i, raw := range file.Periods {
		p, err := raw.parse(&currency)
		if err != nil {
			return nil, fmt.Errorf("period %d: %w", i+1, err)
		}
		if twin := slices.IndexFunc(tariff.periods, func(q period) bool { return q.start == p.start }); twin >= 0 {
			return nil, fmt.Errorf("periods %d and %d both start at %s: remove one", twin+1, i+1, raw.From.Text)
		}
		tariff.periods = append(tariff.periods, p)
	}
	slices.SortFunc(tariff.periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	return tariff, nil
}

var (
	clockSyntax    = regexp.MustCompile(`^([01]?\d|2[0-3])[:：]([0-5]\d)$`)
	currencySyntax = regexp.MustCompile(`^([A-Z]{3})?$`)
)

// parse reads one period. The first price to name a currency sets it for a file that named none.
func (raw periodFile) parse(currency *string) (period, error) {
	clock := clockSyntax.FindStringSubmatch(raw.From.Text)
	if clock == nil {
		return period{}, fmt.Errorf("from: %q is not a time between 00:00 and 23:59", raw.From.Text)
	}
	hour, _ := strconv.Atoi(clock[1])
	minute, _ := strconv.Atoi(clock[2])
	p := period{start: hour*60 + minute, rule: Rule{Factor: One}}

	if raw.Factor.Text == "" && raw.Base.Text == "" {
		return period{}, errors.New("give it a base price, a factor or both")
	}
	if raw.Factor.Text != "" {
		factor, err := parseDecimal(raw.Factor.Text)
		if err != nil || factor < One/100 || factor > 100*One {
			return period{}, fmt.Errorf("factor: %q is not a number between 0.01 and 100", raw.Factor.Text)
		}
		p.rule.Factor = factor
	}
	if raw.Base.Text == "" {
		return p, nil
	}

	base, err := ParseMoney(raw.Base.Text)
	if err != nil {
		return period{}, fmt.Errorf("base: %w", err)
	}
	*currency = cmp.Or(*currency, base.Currency)
	switch {
	case *currency == "":
		return period{}, errors.New("its base has no currency: add a line such as `currency: CNY`")
	case base.Currency != "" && base.Currency != *currency:
		return period{}, fmt.Errorf("its base is in %s, but the tariff is in %s", base.Currency, *currency)
	}
	p.rule.Base = Money{base.Amount, *currency}
	if p.rule.Price(Money{}).IsZero() {
		return period{}, errors.New("base × factor rounds to zero")
	}
	return p, nil
}
