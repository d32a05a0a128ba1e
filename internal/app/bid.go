package app

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Bid is a tariff's limit at one time. Its JSON is that of `snipe bid --json`.
// It has no price if that depends on a minimum bid which was not given.
type Bid struct {
	Tariff string    `json:"tariff"`
	At     time.Time `json:"at"`
	event.Price
	Factor bidding.Decimal `json:"factor"`
	Base   bidding.Decimal `json:"base,omitempty"`
	Until  time.Time       `json:"until,omitzero"`
	// Capped is set if the price is --max-price.
	Capped  bool        `json:"capped,omitempty"`
	Learned *LearnedBid `json:"learned,omitempty"`
	// Reasons say how the price came about.
	Reasons []*msg.Message `json:"-"`
}

// LearnedBid is what the learned tariff went by.
type LearnedBid struct {
	ledger.Series
	Basis        bidding.Basis   `json:"basis"`
	Observations int             `json:"observations"`
	Hours        int             `json:"hours"`
	Quantile     float64         `json:"quantile,omitempty"`
	Floor        bidding.Decimal `json:"floor,omitempty"`
	Ceiling      bidding.Decimal `json:"ceiling,omitempty"`
	Length       event.Seconds   `json:"length_seconds"`
	MaxWait      event.Seconds   `json:"patience_seconds,omitempty"`
}

// BidRequest asks for the limit of a job's tariff.
type BidRequest struct {
	job.Request
	At time.Time
	// MinBid is the market's minimum bid. It may be zero.
	MinBid bidding.Money
}

// Bid works a tariff's limit out, and caps it at the request's maximum price.
func (a *App) Bid(request BidRequest) (Bid, error) {
	find := tariffBid
	if request.Tariff == job.Learned {
		find = a.learnedBid
	}
	bid, err := find(request)
	if err != nil || request.MaxPrice.IsZero() {
		return bid, err
	}
	if bid.Amount == 0 {
		bid.Reasons = append(bid.Reasons, msg.BidAtMost.With("price", request.MaxPrice))
		return bid, nil
	}
	maxPrice, err := a.convert("--max-price", request.MaxPrice, cmp.Or(bid.Currency, request.MaxPrice.Currency))
	if err == nil && !maxPrice.IsZero() && maxPrice.Amount < bid.Amount {
		bid.Reasons = append(bid.Reasons, msg.BidCapped.With("price", bid.Written()))
		bid.Price, bid.Capped = event.Price(maxPrice), true
	}
	return bid, err
}

func tariffBid(request BidRequest) (Bid, error) {
	tariff, err := job.LoadTariff(request.Tariff)
	if err != nil {
		return Bid{}, err
	}
	return bidOf(request.Tariff, tariff, request.At, request.MinBid), nil
}

func bidOf(name string, tariff *bidding.Tariff, at time.Time, minBid bidding.Money) Bid {
	rule := tariff.At(at)
	return Bid{
		Tariff: name, At: at, Price: event.Price(rule.Price(minBid)), Factor: rule.Factor, Base: cmp.Or(rule.Base, minBid).Amount, Until: tariff.NextChange(at),
	}
}

// learnedBid answers for a hunt that begins at the request's time.
func (a *App) learnedBid(request BidRequest) (Bid, error) {
	prices, err := a.Prices()
	if err != nil {
		return Bid{}, err
	}
	latest, err := prices.onlySeries(&request.Request)
	if err != nil {
		return Bid{}, err
	}
	at := request.At.In(namedZone(&request.Request))
	plan := request.Plan(at, request.Spot)
	tariff, err := pricehistory.Learn(prices.ledger, latest.Series, plan)
	if err != nil {
		return Bid{}, err
	}
	why, rule := tariff.Explain(at), tariff.At(at)
	reasons := []*msg.Message{pricehistory.Explain(tariff, plan, latest.GPU, at)}

	// The last price that was seen stands in for the current one if it is recent, or if the history has no price for that hour.
	current, last := request.MinBid, pricehistory.PriceOf(latest.Slot)
	recent := request.Spot && at.Sub(latest.Start).Abs() < time.Hour
	lastWillDo := !last.IsZero() && (recent || rule.Base.IsZero())
	if current.IsZero() && lastWillDo {
		current = last
		reasons = append(reasons, msg.LastSeenPrice.With("price", last, "account", latest.Account, "time", latest.Start.In(request.Zone())))
	}
	if currency := cmp.Or(rule.Base.Currency, latest.Currency); currency != "" {
		current, err = a.convert("--min-bid", current, currency)
		if err != nil {
			return Bid{}, err
		}
	}
	bid := bidOf(job.Learned, tariff, at, current)
	bid.Reasons = reasons
	bid.Learned = &LearnedBid{
		Series: latest.Series, Basis: why.Basis, Observations: why.Observations, Hours: why.Hours, Quantile: why.Quantile,
		Floor: why.Floor, Ceiling: why.Ceiling, Length: event.SecondsOf(plan.Length),
	}
	if !request.Spot {
		bid.Learned.MaxWait = event.SecondsOf(plan.Patience)
	}
	return bid, nil
}

// onlySeries returns the one series that a request chooses, which has no slot if nothing is recorded.
func (p Prices) onlySeries(request *job.Request) (ledger.LatestSlot, error) {
	found, err := pricehistory.Find(p.ledger, request.On, request.Types, request.Spot)
	if err != nil {
		return ledger.LatestSlot{}, err
	}
	found = pricehistory.OnTheMarket(found)
	switch len(found) {
	case 0:
		return ledger.LatestSlot{Series: Series{GPU: cmp.Or(msg.Format(request.Types), "GPU"), Spot: request.Spot}}, nil
	case 1:
		return found[0], nil
	}
	var names []string
	for _, s := range found {
		names = append(names, s.Account+" "+s.GPU)
	}
	return ledger.LatestSlot{}, msg.WhichHistory.With("found", names)
}

// convert returns a flag's amount in that currency. It reads the configuration only if it needs a rate.
func (a *App) convert(flag string, amount bidding.Money, currency string) (bidding.Money, error) {
	if converted, ok := bidding.Rates(nil).Convert(amount, currency); ok {
		return converted, nil
	}
	cfg, err := a.Config()
	if err != nil {
		return amount, err
	}
	if converted, ok := cfg.Rates().Convert(amount, currency); ok {
		return converted, nil
	}
	return amount, msg.WrongCurrency.With("flag", flag, "given", amount.Currency, "currency", currency)
}
