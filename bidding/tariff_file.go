package bidding

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const tariffFormat = 1

type tariffFile struct {
	Version  int             `yaml:"version"`
	Timezone yamlfile.Scalar `yaml:"timezone"`
	Currency yamlfile.Scalar `yaml:"currency"`
	Periods  []periodFile    `yaml:"periods"`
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
	switch err := yamlfile.Decode(data, &file); {
	case file.Version > tariffFormat: // a newer format may have keys that this one lacks
		return nil, msg.OtherVersion.With("version", tariffFormat)
	case err != nil:
		return nil, err
	case len(file.Periods) == 0:
		return nil, msg.TariffNoPeriods.With()
	case file.Timezone.Text == "":
		return nil, msg.TariffNoZone.With()
	}
	zone, err := units.Zone(file.Timezone.Text)
	if err != nil {
		return nil, yamlfile.At(file.Timezone.Line, "timezone", err)
	}

	tariff := &Tariff{zone: zone}
	currency := strings.ToUpper(units.FoldWidth(file.Currency.Text))
	if marked, err := ParseMoney("1" + currency); err == nil && marked.Currency != "" {
		currency = marked.Currency
	} else if !currencySyntax.MatchString(currency) {
		return nil, yamlfile.At(file.Currency.Line, "currency", msg.WantCurrency.With("value", file.Currency.Text))
	}
	for _, raw := range file.Periods {
		p, err := raw.parse(&currency)
		if err != nil {
			return nil, err
		}
		if duplicate := slices.IndexFunc(tariff.periods, func(q period) bool { return q.start == p.start }); duplicate >= 0 {
			return nil, yamlfile.At(raw.From.Line, "", msg.RepeatedPeriods.With("other", file.Periods[duplicate].From.Line, "time", raw.From.Text))
		}
		tariff.periods = append(tariff.periods, p)
	}
	slices.SortFunc(tariff.periods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	return tariff, nil
}

var (
	clockSyntax    = regexp.MustCompile(`^([01]?\d|2[0-3]) ?: ?([0-5]\d)$`)
	currencySyntax = regexp.MustCompile(`^([A-Z]{3})?$`)
)

// parse reads one period. The first price to name a currency sets it for a file that named none.
func (raw periodFile) parse(currency *string) (period, error) {
	clock := clockSyntax.FindStringSubmatch(units.FoldWidth(raw.From.Text))
	if clock == nil {
		return period{}, yamlfile.At(cmp.Or(raw.From.Line, raw.Base.Line, raw.Factor.Line), "from", msg.WantClock.With("value", raw.From.Text))
	}
	hour, _ := strconv.Atoi(clock[1])
	minute, _ := strconv.Atoi(clock[2])
	p := period{start: hour*60 + minute, rule: Rule{Factor: One}}

	if raw.Factor.Line == 0 && raw.Base.Line == 0 {
		return period{}, yamlfile.At(raw.From.Line, "", msg.PeriodUnpriced.With())
	}
	if raw.Factor.Line > 0 {
		factor, err := parseDecimal(units.FoldWidth(raw.Factor.Text))
		if err != nil || factor < One/100 || factor > 100*One {
			return period{}, yamlfile.At(raw.Factor.Line, "factor", msg.WantFactor.With("value", raw.Factor.Text))
		}
		p.rule.Factor = factor
	}
	if raw.Base.Line == 0 {
		return p, nil
	}

	base, err := ParseMoney(raw.Base.Text)
	*currency = cmp.Or(*currency, base.Currency)
	p.rule.Base = (Money{base.Amount, *currency})
	switch {
	case err != nil:
	case *currency == "":
		err = msg.BaseNoCurrency.With()
	case base.Currency != "" && base.Currency != *currency:
		err = msg.BaseForeign.With("given", base.Currency, "currency", *currency)
	case p.rule.Price(Money{}).IsZero():
		err = msg.BaseVanishes.With()
	default:
		return p, nil
	}
	return period{}, yamlfile.At(raw.Base.Line, "base", err)
}
