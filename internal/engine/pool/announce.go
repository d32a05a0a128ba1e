package pool

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// announce says what the run is going to do, and for how long.
func (c *controller) announce() {
	j := &c.Job
	if len(c.Sites) > 0 {
		c.notice(msg.WaitingAtSites.With("run", c.Name, "gpus", j.Cards(), "accounts", c.Sites))
	}
	if j.Renews {
		c.notice(msg.Renewing.With("run", c.Name, "instance", j.Instances))
		return
	}
	if j.Rehearses != nil {
		c.announceRehearsal()
		return
	}
	if j.Fetches != "" {
		c.notice(msg.Fetching.With("run", c.Name, "path", cmp.Or(j.Output, "job.log"), "instance", j.Instances))
		return
	}
	for _, m := range c.markets {
		c.announceMarket(m)
	}
	if currencies := c.currencies(); len(currencies) > 1 {
		if _, ok := c.config.Rates().Convert(bidding.Money{Amount: bidding.One, Currency: currencies[0]}, currencies[1]); !ok {
			c.notice(msg.PricesNotCompared.With("currencies", currencies))
		}
	}
	if c.announceDeadline(); j.MaxRetries > 0 && len(c.markets) > 0 && !j.HasDeadline() {
		c.notice(retriesLast(j.MaxRetries, hunt.Lasts(j.MaxRetries, c.markets[0].Limiter.Spacing(), j.Eager)))
	}
	if c.bids() && j.Checkpoint == "" && j.HasWork() {
		c.warn(msg.SpotStartsOver.With())
	}
	if until, _ := c.huntEnds(); !until.IsZero() {
		c.notice(msg.HuntsUntil.With("until", until.In(j.Zone())))
	}
	if !j.StopAt.IsZero() {
		c.notice(msg.EndsBy.With("time", j.StopAt.In(j.Zone())))
	}
	if c.hasRemotePlace() {
		c.announceEnding()
	}
}

// announceEnding says where the work will be, and whether this computer is needed for it.
func (c *controller) announceEnding() {
	if c.Job.Checkpoint != "" && c.Job.Store == "" {
		c.notice(msg.CheckpointsStay.With())
	}
	if c.needsController() && !c.unguarded() { // else the terms have said more
		c.notice(msg.StayAwake.With())
	}
}

func (c *controller) announceMarket(m *market) {
	j := &c.Job
	switch {
	case len(c.Sites) > 0:
		c.notice(msg.MarketJoinsLater.With("account", m.Name, "duration", j.RentAfter))
	case len(j.Instances) > 0:
		c.notice(msg.WaitingForInstance.With("run", c.Name, "instances", j.Instances, "account", m.Name))
	default:
		c.notice(msg.Hunting.With("run", c.Name, "gpus", j.Cards(), "models", m.models, "account", m.Name))
	}
	limit, _ := c.limitFor(m, true) // checked in preflight
	if now := limit.At(c.env.Now(), bidding.Money{}); !now.IsZero() {
		c.notice(msg.LimitNow.With("limit", now))
	}
	if !j.HasDeadline() || j.BidsAt(m.Provider) {
		c.announceLearned(m, limit)
	}
	if j.BidsAt(m.Provider) {
		c.notice(msg.BidsByTariff.With("account", m.Name, "name", cmp.Or(j.Tariff, "spot")))
	} else if j.Spot && !spotAt(j, m.Provider) {
		c.notice(msg.NoSpotThere.With("account", m.Name))
	}
	c.announceTerms(m)
}

// bids reports whether the run may end up on a spot machine.
func (c *controller) bids() bool {
	return slices.ContainsFunc(c.markets, func(m *market) bool { return spotAt(&c.Job, m.Provider) })
}

// needsController reports whether the end of the job has work that the agent cannot do.
func (c *controller) needsController() bool {
	return c.Job.Output != "" || c.Job.Then == job.Release || c.unguarded()
}

// unguarded reports whether the run may end up on a machine that cannot stop itself.
func (c *controller) unguarded() bool {
	return slices.ContainsFunc(c.markets, func(m *market) bool { return !m.stopsItself() })
}

func retriesLast(looks int, d time.Duration) *msg.Message {
	switch {
	case d < 90*time.Second:
		return msg.RetriesLastSeconds.With("looks", looks, "seconds", math.Round(d.Seconds()))
	case d < 15*time.Minute:
		return msg.RetriesLastMinutes.With("looks", looks, "minutes", math.Round(d.Minutes()))
	case d < 3*time.Hour:
		return msg.RetriesLastMinutes.With("looks", looks, "minutes", d.Round(5*time.Minute).Minutes())
	}
	return msg.RetriesLastHours.With("looks", looks, "hours", math.Round(d.Hours()))
}
