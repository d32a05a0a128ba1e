package pool

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// refreshTime bounds the refresh of a run, which may have to wait for the rate limit.
const refreshTime = 75 * time.Second

// Refreshed is a run's state, as fresh as it could be had.
type Refreshed struct {
	*model.State
	// Driven is set if a process is at work on it.
	Driven bool
	// Stale is why the market or the machine could not be asked.
	Stale error
	// Guard says what keeps a machine on that was left on. It may be nil.
	Guard *protocol.Report
}

// Refresh asks the market and the machine about an open run that nobody drives.
func Refresh(ctx context.Context, env *engine.Env, known *model.State) Refreshed {
	if !known.Closed.IsZero() || known.Job.IsTrial() { // a trial is its sweep's to ask about
		return Refreshed{State: known}
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	view := newReadOnlyView(env)
	defer view.close()
	state, driven, err := view.refresh(ctx, known.ID)
	if state == nil {
		state = known
	}
	seen := Refreshed{State: state, Driven: driven, Stale: err}
	if view.r != nil {
		seen.Guard = view.r.guard
	}
	return seen
}

// NeedsAHand returns a reminder of a run that stays open, or a machine that bills, until the user does something. It returns nil for any other.
func (s Refreshed) NeedsAHand() *msg.Message {
	switch l := s.Pool.Lease(); {
	case s.Driven || l == nil || !s.Closed.IsZero():
	case l.CleanupDue:
		return msg.CleanupDue.With("instance", l.Instance, "run", s.ID)
	case !l.Bills() && s.At(model.Ended):
		return msg.ResultsUncollected.With("run", s.ID, "instance", l.Instance)
	case l.State == model.Closed || l.Off() || !l.Disposable():
	case !l.State.Kept() && !l.SelfStopping:
		return msg.NobodyAttached.With("instance", l.Instance, "run", s.ID)
	case l.State == model.Retained && !attempt.Collected(s.State, l.OnlyCopy):
		return msg.KeptUnsafe.With("instance", l.Instance, "path", l.OnlyCopy, "run", s.ID)
	case l.State == model.Retained:
		return msg.SafeToStop.With("instance", l.Instance, "run", s.ID)
	}
	return nil
}
