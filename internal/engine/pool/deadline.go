package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file puts a run with a deadline to the policy, and words the answer. steer.go acts on it.

// mostSpotTries in a row that end with no checkpoint show that spot does not last long enough for this job.
const mostSpotTries = 3

// checkDeadline refuses a deadline that can never be met.
func (c *controller) checkDeadline() error {
	j := &c.Job
	if !j.HasDeadline() {
		return nil
	}
	store, err := c.store()
	switch left := j.DueAt.Sub(c.env.Now()); {
	case err != nil:
		return err
	case len(c.Sites) > 0:
		return msg.Unsupported.With("account", c.Sites[0], "flag", "--deadline")
	case slices.ContainsFunc(c.markets, func(m *market) bool { return !outlivesMachine(store, m) }):
		return msg.DeadlineNeedsStore.With()
	case j.Work+j.FirstChangeover() > left:
		return msg.DeadlineTooSoon.With("time", c.dueAt(), "left", max(left, 0), "work", j.Work, "changeover", j.FirstChangeover())
	}
	return nil
}

func (c *controller) dueAt() time.Time { return c.Job.DueAt.In(c.Job.Zone()) }

func (c *controller) announceDeadline() {
	if !c.Job.HasDeadline() {
		return
	}
	if c.maySpot() {
		c.notice(msg.DeadlineSet.With("work", c.Job.Work, "time", c.dueAt(), "slack", c.Slack(c.env.Now())))
	} else {
		c.notice(msg.DeadlineWithoutSpot.With("work", c.Job.Work, "time", c.dueAt()))
	}
	c.warn(msg.OnDemandSellsOut.With())
}

// step is how often the policy is asked while the job runs.
func (c *controller) step() time.Duration {
	return min(max(c.Job.FirstChangeover()/4, time.Second), time.Minute)
}

// changeover is what a change of machine costs: the slowest start so far, the work between two checkpoints, and the old machine's end.
// The default gives way to that once it is measured. The user's figure is only ever raised.
func (c *controller) changeover() time.Duration {
	var startup, between time.Duration
	for _, a := range c.Attempts {
		if startup = max(startup, a.Startup); a.Saves > 0 {
			between = a.Safe / time.Duration(a.Saves)
		}
	}
	measured := startup + between + c.leavingTime()
	if c.Job.Changeover == 0 && startup > 0 && between > 0 {
		return measured
	}
	return max(measured, c.Job.FirstChangeover())
}

// leavingTime is about what it takes to be rid of a machine.
func (c *controller) leavingTime() time.Duration {
	var save time.Duration
	for _, a := range c.Attempts {
		save = cmp.Or(a.SaveTime, save)
	}
	return c.step() + save
}

// learn notes whether spot can be had now. Of a long time without a look, nothing is assumed.
func (c *controller) learn(available bool) {
	now, p := c.env.Now(), &c.Plan
	if !p.SeenAt.IsZero() {
		c.ownPlanner().Observe(p.Available, min(now.Sub(p.SeenAt), 2*c.changeover()))
	}
	p.Spells, p.SeenAt, p.Available = c.ownPlanner().Spells(), now, available
}

func (c *controller) ownPlanner() *bidding.Planner {
	if c.planner == nil {
		c.planner = bidding.NewPlanner(c.Plan.Spells)
	}
	return c.planner
}

// situation has no machine.
func (c *controller) situation() bidding.Situation {
	now := c.env.Now()
	done := min(c.WorkDone(now), c.Job.Work)
	s := bidding.Situation{
		Elapsed: max(now.Sub(c.Created), 0), TimeLeft: max(c.Job.DueAt.Sub(now), 0), WorkDone: done, WorkLeft: c.Job.Work - done,
		Changeover: c.changeover(), Step: c.step(), SpotAvailable: c.Plan.Available,
	}
	if spot, ok := c.config.Rates().Convert(c.Plan.SpotPrice, c.Plan.OnDemandPrice.Currency); ok {
		s.SpotPrice, s.OnDemandPrice = spot.Amount, c.Plan.OnDemandPrice.Amount
	}
	return s
}

// decide asks the policy, unless the run is outside its model.
func (c *controller) decide(s bidding.Situation) (event.Choice, *msg.Message) {
	switch {
	case !c.maySpot():
		return event.OnDemand, msg.ForNoSpot.With()
	case s.WorkLeft == 0:
		return event.OnDemand, msg.ForOverrun.With()
	case c.fruitlessLosses(true) >= mostSpotTries:
		return event.OnDemand, msg.ForShortSpot.With()
	}
	switch move := c.ownPlanner().Decide(s); {
	case move == bidding.UseSpot && s.SpotAvailable:
		return event.Spot, msg.ForSpot.With()
	case move == bidding.Wait && s.SpotAvailable:
		return event.Wait, msg.ForSteadySpot.With()
	case move == bidding.Wait:
		return event.Wait, msg.ForSlack.With()
	case s.On == bidding.UseSpot:
		return event.OnDemand, msg.ForDearSpot.With()
	case s.TimeLeft-s.WorkLeft < 2*s.Changeover:
		return event.OnDemand, msg.ForNoSlack.With()
	}
	return event.OnDemand, msg.ForPace.With()
}

// choose records a choice, and says why if it is a new one.
func (c *controller) choose(choice event.Choice, reason *msg.Message) {
	now, p := c.env.Now(), &c.Plan
	if p.Choice == choice {
		return
	}
	p.Choice, p.Reason, p.Since, c.Looks = choice, reason, now, 0
	c.emit(&event.Plan{
		Choice: choice, Reason: reason,
		Done: event.SecondsOf(c.WorkDone(now)), Slack: event.SecondsOf(c.Slack(now)), Changeover: event.SecondsOf(c.changeover()),
	})
}

// dearerThanOnDemand reports whether a bid is known to save nothing.
func (c *controller) dearerThanOnDemand(bid bidding.Money) bool {
	fixed := c.Plan.OnDemandPrice
	bid, ok := c.config.Rates().Convert(bid, fixed.Currency)
	return ok && !fixed.IsZero() && bid.Amount >= fixed.Amount
}

// watchDeadline raises the alarms that are due. A job is never ended for being late.
func (c *controller) watchDeadline() {
	now, a := c.env.Now(), c.Live()
	switch slack := c.Slack(now); {
	case now.After(c.Job.DueAt):
		c.raise(msg.DeadlinePassed.With("time", c.dueAt()))
	case slack < 0:
		c.raise(msg.DeadlineInDanger.With("time", c.dueAt(), "late", -slack))
	case c.WorkDone(now) > c.Job.Work+c.Job.Work/20+c.changeover():
		c.raise(msg.WorkOverrun.With("work", c.Job.Work, "time", c.dueAt()))
	case a != nil && a.Preemptible() && a.Unsaved(now) > max(slack, c.changeover()):
		c.raise(msg.UnsavedOnSpot.With("duration", a.Unsaved(now), "time", c.dueAt()))
	}
}

// raise warns once.
func (c *controller) raise(alarm *msg.Message) {
	if !slices.Contains(c.Plan.Told, alarm.Code) {
		c.Plan.Told = append(c.Plan.Told, alarm.Code)
		c.warn(alarm)
	}
}
