package pool

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

func (c *controller) planOn(m *market) bidding.Plan {
	return c.Job.Plan(c.Created, c.Job.BidsAt(m.Provider))
}

// learnedOn returns the tariffs of --tariff learned. A history that cannot be read is as good as none.
func (c *controller) learnedOn(m *market) map[string]*bidding.Tariff {
	tariffs, _ := pricehistory.Tariffs(c.env.Ledger, m.Name, m.traits().Currency, &c.Job.Request, c.planOn(m))
	return tariffs
}

// liveLimit is the limit for the live machine's model.
func (c *controller) liveLimit() (bidding.Limit, error) {
	limit, err := c.limitFor(c.market(), c.Live().Spot())
	return limit.For(c.Live().GPU), err
}

func (c *controller) announceLearned(m *market, limit bidding.Limit) {
	if c.Job.Tariff != job.Learned {
		return
	}
	if m.traits().Blind {
		c.warn(msg.NothingToLearn.With("account", m.Name))
		return
	}
	plan := c.planOn(m)
	for _, model := range m.models {
		tariff := limit.ByModel[model]
		if tariff == nil {
			tariff = bidding.Learn(nil, plan)
		}
		c.notice(pricehistory.Explain(tariff, plan, model, c.env.Now().In(c.Job.Zone())))
	}
}

// bidForPeriod is a running machine's bid in a new period. A learned bid rests on the minimum: if that is an old one,
// the bid falls no further than to what the history expects of the hour.
func (c *controller) bidForPeriod(limit bidding.Limit, claim provider.Claim, freshMinimum bool, now time.Time) bidding.Money {
	bid := limit.At(now, claim.MinBid)
	if expected := limit.Tariff.At(now).Price(bidding.Money{}); c.Job.Tariff == job.Learned && !freshMinimum {
		bid.Amount = max(bid.Amount, min(expected.Amount, claim.Price.Amount))
	}
	return bid
}
