package pool

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A run on a machine that an earlier run has left on takes that run's place: the earlier lease is closed, and the new one has the
// machine's cost, its timer and its stop. That happens only once the cards are verified. Until then the earlier run still answers for the machine.

// takeOverMachine closes the earlier run, if that is still due. If it cannot, the next call tries again.
func (r *rented) takeOverMachine(ctx context.Context) {
	h, l := r.h, r.h.lease
	if l.TakesOver == "" || h.attempt.State == model.Assigned {
		return
	}
	lock, err := LockRun(ctx, h.env, l.TakesOver)
	if err != nil {
		return
	}
	defer lock.Close()
	earlier, err := h.env.Ledger.Find(l.TakesOver)
	if err != nil {
		return
	}
	if held := earlier.Live(); held != nil && held.State == model.Idle {
		if !l.Timer.MayBeSet {
			l.Timer = held.Timer
			l.Timer.BehindLimit = held.Timer.BehindLimit && l.Limit.Reason != nil // a limit that is not inherited must not cut this job short
		}
		// Save this lease before closing the earlier one, so that the ledger always has a lease that knows of the timer.
		if h.log.Save() != nil || handOver(h.env, earlier, h.run.ID, l.Began) != nil {
			return
		}
	}
	l.TakesOver = ""
	h.log.Commit()
}

// handOver closes a run whose machine another has used since then.
func handOver(env *engine.Env, earlier *model.State, to string, since time.Time) error {
	held := earlier.Live()
	held.Ended, held.LeftOn, held.HandedTo, held.Timer, earlier.Closed = since, true, to, model.Timer{}, env.Now()
	if err := errors.Join(earlier.MoveLease(held, model.Closed), earlier.Pool.MoveTo(model.PoolClosed)); err != nil {
		return err
	}
	return errors.Join(env.Ledger.Save(earlier), env.Ledger.Files().RetirePrivate(earlier.ID, earlier.MayBeRetried(), env.Now()))
}

// neverTookOver reports whether the lease is given up while the earlier run still answers for the machine.
func (r *rented) neverTookOver() bool {
	return r.h.lease.TakesOver != "" && r.h.attempt.State == model.Assigned
}

// leaveToHolder closes a lease that never took its machine over.
func (r *rented) leaveToHolder(ctx context.Context) {
	h, l := r.h, r.h.lease
	if seenOff := l.Rejected && l.Off(); seenOff {
		l.Ended, l.LeftOn = l.OffSince, true // the earlier run is still responsible for the machine
		h.log.MoveLease(model.Closed)
		h.log.Commit()
		return
	}
	r.giveBack(ctx, msg.StaysWithRun.With("instance", l.Instance, "run", l.TakesOver))
}

// heirOf returns the open run that has taken a closed run's machine over, directly or through others. It returns nil if there is none.
func heirOf(env *engine.Env, run *model.State) *model.State {
	for run != nil && !run.Closed.IsZero() {
		l := run.Pool.Lease()
		if l == nil || l.HandedTo == "" {
			return nil
		}
		run, _ = env.Ledger.Find(l.HandedTo) // one that cannot be read is not named
	}
	return run
}
