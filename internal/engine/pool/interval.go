package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// These stand in for what has not been measured. A life counts as one loss seen.
const (
	usualSaveTime = 30 * time.Second
	usualSpotLife = 3 * time.Hour
	usualLife     = 48 * time.Hour
)

// chooseInterval sets --every auto for a machine of that kind. Its agent goes on from there as it measures its saves.
func (c *controller) chooseInterval(spec *agent.Spec, kind model.Attempt) {
	if !c.Job.AutoEvery || c.Job.Checkpoint == "" || c.Job.Store == "" {
		return
	}
	const lookBack = 200
	runs, _ := c.env.Ledger.Recent(lookBack) // then this run's own losses serve
	runs = append(slices.DeleteFunc(runs, func(run model.State) bool { return run.ID == c.ID }), *c.State)
	spec.MeanLife = meanLife(runs, kind, c.env.Now())
	spec.Every = agent.BestInterval(c.saveTime(), spec.MeanLife)
}

func (c *controller) sayInterval(spec agent.Spec) {
	if spec.MeanLife > 0 {
		c.notice(msg.IntervalChosen.With("interval", spec.Every, "save", c.saveTime(), "life", spec.MeanLife))
	}
}

func (c *controller) saveTime() time.Duration {
	took := usualSaveTime
	for _, a := range c.Attempts {
		took = cmp.Or(a.SaveTime, took)
	}
	return took
}

// meanLife is the machine time for each loss, among the attempts on that account that were held the same way.
func meanLife(runs []model.State, kind model.Attempt, now time.Time) time.Duration {
	total, losses := usualLife, 1
	if kind.Preemptible() {
		total = usualSpotLife
	}
	for _, run := range runs {
		for _, a := range run.Attempts {
			if a.Account != kind.Account || a.Preemptible() != kind.Preemptible() || !a.JobStarted {
				continue
			}
			_, on := a.Cost(now)
			if total, losses = total+on, losses+len(a.Pauses); a.Lost && !a.Moved() {
				losses++
			}
		}
	}
	return total / time.Duration(losses)
}
