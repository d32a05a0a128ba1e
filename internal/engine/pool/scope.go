package pool

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// scopeOf says how a run's history narrows its next hunt.
func scopeOf(s *session) market.Scope {
	run := s.run
	scope := market.Scope{Began: clock.Later(run.Created, run.Reopened)}
	if worked := run.LeaseOf(run.LastWorked()); worked != nil {
		scope.Began = clock.Later(worked.Ended, run.Reopened)
		if worked.Rented() && run.Job.Checkpoint != "" && !s.work.Store.Portable() {
			scope.Bound = worked
			scope.OnlyOnDisk = !s.work.Store.Outlives(s.accounts.Named(worked.Account).Traits().SharedDir)
		}
	}
	scope.Ends, scope.Why = huntEnds(run, scope.Began)
	return scope
}

// huntEnds returns when a run no longer takes a machine, or zero. why is nil if that is for --timeout.
func huntEnds(run *model.State, began time.Time) (at time.Time, why *msg.Message) {
	j, plan := &run.Job, &run.Pool.Plan
	var closes time.Time
	switch {
	case !j.HasDeadline():
		closes = j.Firing.Closes
		if j.Timeout > 0 {
			at = began.Add(j.Timeout)
		}
	// A run with a deadline may wait for spot on purpose, so --timeout applies only while it looks for on-demand.
	case j.Timeout > 0 && plan.Choice == event.OnDemand:
		at = clock.Later(began, plan.Since).Add(j.Timeout)
	}
	if closes.IsZero() && !j.StopAt.IsZero() {
		closes = job.LastOrder(run.Created, j.StopAt)
	}
	if !closes.IsZero() && (at.IsZero() || closes.Before(at)) {
		return closes, msg.WindowClosed.With("time", closes.In(j.Zone()))
	}
	return at, nil
}
