package pool

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// maxSpotTries in a row that end with no checkpoint show that spot does not last long enough for this job.
const maxSpotTries = 3

// policy asks the planner what a run with a deadline should be on, and gives the reason as a message. [steering] acts on the answer.
type policy struct {
	*session
	hunter  *market.Hunter
	planner *bidding.Planner
}

func (p *policy) dueAt() time.Time { return p.run.Job.DueAt.In(p.run.Job.Zone()) }

func (p *policy) announce() {
	if !p.run.Job.HasDeadline() {
		return
	}
	if p.hunter.MaySpot() {
		p.log.Notice(msg.DeadlineSet.With("work", p.run.Job.Work, "time", p.dueAt(), "slack", p.run.Slack(p.env.Now())))
	} else {
		p.log.Notice(msg.DeadlineWithoutSpot.With("work", p.run.Job.Work, "time", p.dueAt()))
	}
	p.log.Warn(msg.OnDemandSellsOut.With())
}

// interval is how often the policy is asked while the job runs.
func (p *policy) interval() time.Duration {
	return min(max(p.run.Job.FirstChangeover()/4, time.Second), time.Minute)
}

// changeover returns the time that a change of machine costs: the slowest start so far, the work between two checkpoints, and stopping the old machine.
// A measured time replaces the default, but can only raise a figure that the user gave.
func (p *policy) changeover() time.Duration {
	var startup, between time.Duration
	for _, a := range p.run.Attempts {
		startup = max(startup, a.Startup)
		if a.Saves > 0 {
			between = a.Safe / time.Duration(a.Saves)
		}
	}
	measured := startup + between + p.leavingTime()
	if p.run.Job.Changeover == 0 && startup > 0 && between > 0 {
		return measured
	}
	return max(measured, p.run.Job.FirstChangeover())
}

// leavingTime is about what it takes to be rid of a machine.
func (p *policy) leavingTime() time.Duration { return p.interval() + p.work.SaveTime(0) }

// learn records whether spot can be had now. A long gap since the last poll counts only in part, because nobody saw the market then.
func (p *policy) learn(available bool) {
	now, plan := p.env.Now(), &p.run.Pool.Plan
	if !plan.SeenAt.IsZero() {
		p.ownPlanner().Observe(plan.Available, min(now.Sub(plan.SeenAt), 2*p.changeover()))
	}
	plan.Spells, plan.SeenAt, plan.Available = p.ownPlanner().Spells(), now, available
}

func (p *policy) ownPlanner() *bidding.Planner {
	if p.planner == nil {
		p.planner = bidding.NewPlanner(p.run.Pool.Plan.Spells)
	}
	return p.planner
}

// situation describes the run to the planner, as if it had no machine.
func (p *policy) situation() bidding.Situation {
	now := p.env.Now()
	done := min(p.run.WorkDone(now), p.run.Job.Work)
	s := bidding.Situation{
		Elapsed: max(now.Sub(p.run.Created), 0), TimeLeft: max(p.run.Job.DueAt.Sub(now), 0), WorkDone: done, WorkLeft: p.run.Job.Work - done,
		Changeover: p.changeover(), Step: p.interval(), SpotAvailable: p.run.Pool.Plan.Available,
	}
	if spot, ok := p.config.Rates().Convert(p.run.Pool.Plan.SpotPrice, p.run.Pool.Plan.OnDemandPrice.Currency); ok {
		s.SpotPrice, s.OnDemandPrice = spot.Amount, p.run.Pool.Plan.OnDemandPrice.Amount
	}
	return s
}

// decide asks the planner, except where its assumptions do not hold: there is no spot, the job has
// overrun its estimate, or spot keeps being lost before a checkpoint.
func (p *policy) decide(s bidding.Situation) (event.Choice, *msg.Message) {
	switch {
	case !p.hunter.MaySpot():
		return event.OnDemand, msg.ForNoSpot.With()
	case s.WorkLeft == 0:
		return event.OnDemand, msg.ForOverrun.With()
	case fruitlessLosses(p.run, true) >= maxSpotTries:
		return event.OnDemand, msg.ForShortSpot.With()
	}
	switch move := p.ownPlanner().Decide(s); {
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
func (p *policy) choose(choice event.Choice, reason *msg.Message) {
	now, plan := p.env.Now(), &p.run.Pool.Plan
	if plan.Choice == choice {
		return
	}
	plan.Choice, plan.Reason, plan.Since, p.run.Pool.Polls = choice, reason, now, 0
	p.log.Emit(&event.Plan{
		Choice: choice, Reason: reason,
		Done: event.SecondsOf(p.run.WorkDone(now)), Slack: event.SecondsOf(p.run.Slack(now)), Changeover: event.SecondsOf(p.changeover()),
	})
}

// watchDeadline raises the alarms that are due. A job is never ended for being late.
func (p *policy) watchDeadline() {
	now, l := p.env.Now(), p.run.Live()
	switch slack := p.run.Slack(now); {
	case now.After(p.run.Job.DueAt):
		p.raise(msg.DeadlinePassed.With("time", p.dueAt()))
	case slack < 0:
		p.raise(msg.DeadlineInDanger.With("time", p.dueAt(), "late", -slack))
	case p.run.WorkDone(now) > p.run.Job.Work+p.run.Job.Work/20+p.changeover():
		p.raise(msg.WorkOverrun.With("work", p.run.Job.Work, "time", p.dueAt()))
	case l != nil && l.Preemptible() && p.run.Unsaved(now) > max(slack, p.changeover()):
		p.raise(msg.UnsavedOnSpot.With("duration", p.run.Unsaved(now), "time", p.dueAt()))
	}
}

// raise warns once.
func (p *policy) raise(alarm *msg.Message) {
	if !slices.Contains(p.run.Pool.Plan.Told, alarm.Code) {
		p.run.Pool.Plan.Told = append(p.run.Pool.Plan.Told, alarm.Code)
		p.log.Warn(alarm)
	}
}
