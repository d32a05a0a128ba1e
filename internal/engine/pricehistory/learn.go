// Package pricehistory draws conclusions from the polls that the ledger has recorded: what to pay, how long the wait is, and when to hunt.
// It makes no request.
package pricehistory

import (
	"fmt"
	"math"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Learn returns the tariff that a series suggests for a plan.
func Learn(book *ledger.Ledger, series ledger.Series, plan bidding.Plan) (*bidding.Tariff, error) {
	slots, err := book.History().Slots(series, plan.Start.Add(-ledger.HistoryLength))
	var seen []bidding.Observation
	for _, slot := range slots {
		// A slot counts once it is over, so that a resumed run learns what the run did.
		if !slot.Start.Add(ledger.SlotLength).After(plan.Start) {
			seen = append(seen, bidding.Observation{At: slot.Start, Price: PriceOf(slot), InStock: slot.Stocked > 0})
		}
	}
	return bidding.Learn(seen, plan), err
}

// Tariffs returns, by model, what an account's history suggests for a job that asks for the learned tariff.
func Tariffs(book *ledger.Ledger, account, currency string, j *job.Request, plan bidding.Plan) (map[string]*bidding.Tariff, error) {
	// The fixed price of one's own instance does not fall by waiting.
	if j.Tariff != job.Learned || len(j.Instances) > 0 && !plan.Bids {
		return nil, nil //nolint:nilnil // an empty map
	}
	found, err := Find(book, []string{account}, j.Types, plan.Bids)
	if err != nil {
		return nil, err
	}
	tariffs := map[string]*bidding.Tariff{}
	for _, s := range OnTheMarket(found) {
		tariff, err := Learn(book, s.Series, plan)
		if err != nil {
			return nil, err
		}
		if _, ok := tariff.In(currency, nil); ok { // Another currency means that the account's name was once another market's.
			tariffs[s.GPU] = tariff
		}
	}
	return tariffs, nil
}

// Explain words the reasons for a learned tariff's rule at that instant.
func Explain(tariff *bidding.Tariff, plan bidding.Plan, model string, at time.Time) *msg.Message {
	why, rule := tariff.Explain(at), tariff.At(at)
	from := at.Truncate(time.Hour)
	span := fmt.Sprintf("%s-%s", from.Format("15:04"), from.Add(time.Duration(why.Hours)*time.Hour).Format("15:04"))
	if why.Hours >= 24 {
		span = fmt.Sprintf("%s +%dh", from.Format("15:04"), why.Hours)
	}
	hours := msg.LearnedAllHours.With()
	switch why.Basis {
	case bidding.Thin:
		return msg.LearnedTooLittle.With("gpu", model, "count", why.Observations)
	case bidding.Scarce:
		return msg.LearnedScarce.With("gpu", model, "count", why.Observations, "patience", plan.Patience)
	case bidding.Waited:
		return msg.LearnedNoWait.With("gpu", model)
	case bidding.SameWeekday:
		hours = msg.LearnedSameWeekday.With("span", span)
	case bidding.SameHours:
		hours = msg.LearnedSameHours.With("span", span)
	case bidding.AllHours:
	}
	share := fmt.Sprint(math.Floor(why.Quantile*1000+1e-6)/10, "%")
	if plan.Bids {
		return msg.LearnedBid.With("gpu", model, "base", rule.Base, "share", share, "count", why.Observations, "hours", hours,
			"length", plan.Length, "floor", why.Floor, "ceiling", why.Ceiling)
	}
	return msg.LearnedLimit.With("gpu", model, "base", rule.Base, "share", share, "count", why.Observations, "hours", hours,
		"length", plan.Length, "patience", plan.Patience)
}
