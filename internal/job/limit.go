package job

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// LoadTariff returns a built-in tariff or reads a file.
func LoadTariff(nameOrFile string) (*bidding.Tariff, error) {
	if tariff := bidding.Builtin(nameOrFile); tariff != nil {
		return tariff, nil
	}
	data, err := os.ReadFile(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, msg.UnknownTariff.With("name", nameOrFile, "known", bidding.BuiltinNames())
	}
	var tariff *bidding.Tariff
	if err == nil {
		tariff, err = bidding.ParseTariff(data)
	}
	if err != nil {
		return nil, msg.BadFile.With("file", nameOrFile, "detail", err)
	}
	return tariff, nil
}

// Limit returns the job's price limit on a market with fixed prices in that currency.
func (j *Job) Limit(currency string) (bidding.Limit, error) {
	var limit bidding.Limit
	if !j.MaxPrice.IsZero() {
		limit.Max = bidding.Money{Amount: j.MaxPrice.Amount, Currency: cmp.Or(j.MaxPrice.Currency, currency)}
		if limit.Max.Currency != currency {
			return limit, msg.WrongCurrency.With("flag", "--max-price", "given", limit.Max.Currency, "currency", currency)
		}
	}
	if j.Tariff == "" {
		return limit, nil
	}
	var err error
	if limit.Tariff, err = LoadTariff(j.Tariff); err != nil {
		return limit, err
	}
	for _, rule := range limit.Tariff.Rules() {
		if rule.Base.IsZero() {
			return limit, msg.TariffNeedsBids.With("name", j.Tariff)
		} else if rule.Base.Currency != currency {
			return limit, msg.WrongCurrency.With("flag", "--tariff", "given", rule.Base.Currency, "currency", currency)
		}
	}
	return limit, nil
}
