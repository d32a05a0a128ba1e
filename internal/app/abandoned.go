package app

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

const (
	// abandonedAfter is how long a hunt may go without a driver before its user is taken to have forgotten it.
	abandonedAfter = 24 * time.Hour
	// heartbeatEvery is how often a driver notes in the ledger that it is still there.
	heartbeatEvery = 10 * time.Minute
	// lateInstanceWatch is for how long an order that seemed to have no effect may still make an instance.
	lateInstanceWatch = time.Hour
)

func heartbeatKey(run string) string { return "driven/" + run }

// withHeartbeat returns the service's world, changed so that the ledger learns when the run that it drives last had a driver.
// A new run's id is known only from its events. The caller must call stop.
func (s *Service) withHeartbeat(ctx context.Context) (env *engine.Env, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var current atomic.Pointer[string]
	beat := func() {
		if run := current.Load(); run != nil {
			// If this fails, the daemon may take the hunt for abandoned, and ask before resuming it.
			_ = s.env.Ledger.Mark(heartbeatKey(*run), s.Now())
		}
	}
	var beating sync.WaitGroup
	beating.Go(func() {
		for clock.Sleep(ctx, heartbeatEvery) == nil {
			beat()
		}
	})
	env = s.Showing(func(e event.Event) {
		s.env.Show(e)
		if e.Run == "" {
			return
		}
		before := current.Swap(&e.Run)
		if before == nil {
			beat()
		}
	}).env
	return env, func() {
		cancel()
		beating.Wait()
		beat()
	}
}

// abandonedSince returns when a run last had a driver, if it is a hunt that its user may have forgotten. Otherwise it returns zero.
func (s *Service) abandonedSince(run *model.State) time.Time {
	now := s.Now()
	lastDriven := clock.Later(clock.Later(run.Created, run.Reopened), s.env.Ledger.Marked(heartbeatKey(run.ID)))
	onlyEndingIsLeft := run.StopRequested || run.Outcome != nil
	mayStillBeWanted := now.Sub(lastDriven) < abandonedAfter || hasOwnTimeLimit(&run.Job.Request, now)
	if mayStillBeWanted || onlyEndingIsLeft || mayBeBilling(run, lastDriven) {
		return time.Time{}
	}
	return lastDriven
}

// mayBeBilling reports whether anything of a run's may be on, or may come on by itself.
func mayBeBilling(run *model.State, lastDriven time.Time) bool {
	if run.Live() != nil || run.Pool.HasPendingOrder() || run.Pool.Committed() {
		return true
	}
	if order := run.Pool.Order; order != nil && order.State == model.OrderVoid && lastDriven.Sub(order.Created) < lateInstanceWatch {
		return true
	}
	return slices.ContainsFunc(run.Pool.Leases, func(l *model.Lease) bool {
		return l.Lost && l.Spot() && !l.Delete // an outbid machine that was kept starts again when the price falls
	})
}

// hasOwnTimeLimit reports whether the user has said how long they would wait. Such a hunt goes on within that time,
// and gives up without an order after it. A deadline does not end a hunt, so it counts only while it is ahead.
func hasOwnTimeLimit(request *job.Request, now time.Time) bool {
	if request.HasDeadline() {
		return now.Before(request.DueAt)
	}
	return request.Timeout > 0 || !request.StopAt.IsZero() || !request.Firing.Closes.IsZero()
}
