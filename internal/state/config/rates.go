package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// rate is what one unit of a currency is worth.
type rate bidding.Money

func (r *rate) UnmarshalYAML(node ast.Node) error {
	token := node.GetToken()
	worth, err := bidding.ParseMoney(token.Value)
	*r = rate(worth)
	if err != nil || worth.Currency == "" {
		return msg.WantExchangeRate.With()
	}
	return nil
}

// Rates are the user's exchange rates.
func (c *Config) Rates() bidding.Rates {
	rates := bidding.Rates{}
	for currency, worth := range c.file.Rates {
		rates[currencyOf(currency)] = bidding.Money(worth)
	}
	return rates
}

var currencySyntax = regexp.MustCompile(`^[A-Z]{3}$`)

func (c *Config) checkRates() error {
	lines := map[string]int{}
	for _, key := range slices.Sorted(maps.Keys(c.file.Rates)) {
		code, line := currencyOf(key), c.outline.Find("exchange_rates", key).Line
		switch other, twice := lines[code]; {
		case !currencySyntax.MatchString(code):
			return yamlfile.At(line, "exchange_rates", msg.WantCurrency.With("value", key))
		case twice:
			return yamlfile.At(max(line, other), code, msg.GivenTwice.With("other", min(line, other)))
		case c.file.Rates[key].Currency == code:
			return yamlfile.At(line, key, msg.WantExchangeRate.With())
		}
		lines[code] = line
	}
	return nil
}

func currencyOf(key string) string { return strings.ToUpper(units.FoldWidth(key)) }
