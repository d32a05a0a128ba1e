package run

import (
	"math"
	"time"

	"github.com/gpu-snipe/snipe/internal/hunt"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// announce says what the run is going to do, and for how long.
func (c *controller) announce() {
	j := &c.Job
	if len(c.Sites) > 0 {
		c.notice(msg.WaitingAtSites.With("run", c.Name, "gpus", j.Cards(), "accounts", c.Sites))
	}
	if c.account != nil {
		c.announceMarket()
	}
	if j.Timeout > 0 {
		c.notice(msg.HuntsUntil.With("until", c.Created.Add(j.Timeout)))
	}
	if j.Checkpoint != "" && j.Store == "" && c.hasRemotePlace() {
		c.notice(msg.CheckpointsStay.With())
	}
	if c.needsController() && c.hasRemotePlace() {
		c.notice(msg.StayAwake.With())
	}
}

func (c *controller) announceMarket() {
	j := &c.Job
	switch {
	case len(c.Sites) > 0:
		c.notice(msg.MarketJoinsLater.With("account", c.Account, "duration", j.RentAfter))
	case len(j.Instances) > 0:
		c.notice(msg.WaitingForInstance.With("run", c.Name, "instances", j.Instances, "account", c.Account))
	default:
		c.notice(msg.Hunting.With("run", c.Name, "gpus", j.Cards(), "models", c.models, "account", c.Account))
	}
	if limit := c.hunter.Limit.At(c.env.Now(), j.MaxPrice); !limit.IsZero() {
		c.notice(msg.LimitNow.With("limit", limit))
	}
	if j.MaxRetries > 0 {
		c.notice(retriesLast(j.MaxRetries, hunt.Lasts(j.MaxRetries, c.account.Budget.Spacing(), j.Eager)))
	}
}

// needsController reports whether the end of the job has work that the agent cannot do.
func (c *controller) needsController() bool { return c.Job.Output != "" || c.Job.Then == job.Release }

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
