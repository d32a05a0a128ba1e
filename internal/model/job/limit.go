package job

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Learned is the tariff that comes from the markets' history.
const Learned = "learned"

// TariffNames lists what --tariff takes besides a file.
func TariffNames() []string { return append(bidding.BuiltinNames(), Learned) }

// Plan describes the job to a learned tariff, for a hunt that begins at start.
func (r *Request) Plan(start time.Time, bids bool) bidding.Plan {
	const usualLength, maxWait = 4 * time.Hour, 6 * time.Hour
	var untilStop time.Duration
	if stop := cmp.Or(r.StopAt, r.UntilAfter(start)); stop.After(start) {
		untilStop = stop.Sub(start)
	}
	plan := bidding.Plan{Start: start, Bids: bids, Length: cmp.Or(r.Work, r.MaxTime, untilStop, usualLength)}
	if r.HasDeadline() { // its policy decides when to wait
		return plan
	}
	// Waiting for a good price may use only a quarter of a hunt that has a limit.
	plan.Patience = min(plan.Length/4, maxWait)
	for _, limit := range []time.Duration{r.Timeout, untilStop, r.Firing.Closes.Sub(start), time.Duration(r.MaxRetries) * 10 * time.Second} {
		if limit > 0 {
			plan.Patience = min(plan.Patience, limit/4)
		}
	}
	return plan
}

// LoadTariff returns a built-in tariff or reads a file.
func LoadTariff(nameOrFile string) (*bidding.Tariff, error) {
	if tariff := bidding.Builtin(nameOrFile); tariff != nil {
		return tariff, nil
	}
	data, err := yamlfile.Read(nameOrFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, msg.UnknownTariff.With("name", nameOrFile, "known", TariffNames())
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

// BidsAt reports whether the job bids on that market, instead of paying a fixed price.
func (r *Request) BidsAt(market provider.Provider) bool {
	takesBids := provider.Has[provider.Bidder](market)
	return r.Spot && takesBids
}

// Limit returns the job's price limit on a market, in that market's currency. Where it bids, the limit is the bid.
func (r *Request) Limit(market provider.Provider, rates bidding.Rates) (limit bidding.Limit, err error) {
	currency, bids := market.Traits().Currency, r.BidsAt(market)
	if !r.MaxPrice.IsZero() {
		limit.Max, _ = rates.Convert(r.MaxPrice, currency)
		if limit.Max.IsZero() {
			return limit, msg.WrongCurrency.With("flag", "--max-price", "given", r.MaxPrice.Currency, "currency", currency)
		}
	}
	if r.Tariff == "" && !bids {
		return limit, nil
	}
	if r.Tariff == Learned { // the fallback for a model without a history: the current price
		limit.Tariff = bidding.Learn(nil, bidding.Plan{Bids: bids})
		return limit, nil
	}
	tariff, err := LoadTariff(cmp.Or(r.Tariff, "spot"))
	if err != nil {
		return limit, err
	}
	given := ""
	for _, rule := range tariff.Rules() {
		if rule.Base.IsZero() && !bids {
			return limit, msg.TariffNeedsBids.With("name", r.Tariff)
		}
		given = cmp.Or(given, rule.Base.Currency)
	}
	var ok bool
	if limit.Tariff, ok = tariff.In(currency, rates); !ok {
		return limit, msg.WrongCurrency.With("flag", "--tariff", "given", given, "currency", currency)
	}
	return limit, nil
}
