package cli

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

// learnedAnswer is what `snipe bid --json` adds for the learned tariff.
type learnedAnswer struct {
	ledger.Series
	Basis        bidding.Basis   `json:"basis"`
	Observations int             `json:"observations"`
	Hours        int             `json:"hours"`
	Quantile     float64         `json:"quantile,omitempty"`
	Floor        bidding.Decimal `json:"floor,omitempty"`
	Ceiling      bidding.Decimal `json:"ceiling,omitempty"`
	Length       event.Seconds   `json:"length_seconds"`
	Patience     event.Seconds   `json:"patience_seconds,omitempty"`
}

// learnedBid answers for a hunt that begins at that instant.
func (a *app) learnedBid(j *job.Job, at time.Time, current bidding.Money) (answer bidAnswer, reasons []*msg.Message, err error) {
	env, err := a.env()
	if err != nil {
		return answer, nil, err
	}
	latest, err := onlySeries(env.Ledger, j)
	if err != nil {
		return answer, nil, err
	}
	at = at.In(namedZone(j))
	plan := j.Plan(at, j.Spot)
	tariff, err := pricehistory.Learn(env.Ledger, latest.Series, plan)
	if err != nil {
		return answer, nil, err
	}
	why, rule := tariff.Explain(at), tariff.At(at)
	reasons = append(reasons, pricehistory.Explain(tariff, plan, latest.GPU, at))

	// An old price says less of that hour than the history does, if there is one.
	recent := j.Spot && at.Sub(latest.Start).Abs() < time.Hour
	if last := pricehistory.PriceOf(latest.Slot); current.IsZero() && !last.IsZero() && (recent || rule.Base.IsZero()) {
		current = last
		reasons = append(reasons, msg.LastSeenPrice.With("price", last, "account", latest.Account, "time", latest.Start.In(j.Zone())))
	}
	if currency := cmp.Or(rule.Base.Currency, latest.Currency); currency != "" {
		if current, err = a.convert("--min-bid", current, currency); err != nil {
			return answer, nil, err
		}
	}
	answer = answerFor(job.Learned, tariff, at, current)
	answer.Learned = &learnedAnswer{
		Series: latest.Series, Basis: why.Basis, Observations: why.Observations, Hours: why.Hours, Quantile: why.Quantile,
		Floor: why.Floor, Ceiling: why.Ceiling, Length: event.SecondsOf(plan.Length),
	}
	if !j.Spot {
		answer.Learned.Patience = event.SecondsOf(plan.Patience)
	}
	return answer, reasons, nil
}

// onlySeries returns the one series that the flags choose, which has no slot if nothing is recorded.
func onlySeries(book *ledger.Ledger, j *job.Job) (ledger.LatestSlot, error) {
	found, err := pricehistory.Find(book, j.On, j.Types, j.Spot)
	switch found = pricehistory.OnTheMarket(found); {
	case err != nil:
		return ledger.LatestSlot{}, err
	case len(found) == 0:
		return ledger.LatestSlot{Series: ledger.Series{GPU: cmp.Or(msg.Format(j.Types), "GPU"), Spot: j.Spot}}, nil
	case len(found) == 1:
		return found[0], nil
	}
	var names []string
	for _, s := range found {
		names = append(names, s.Account+" "+s.GPU)
	}
	return ledger.LatestSlot{}, msg.WhichHistory.With("found", names)
}
