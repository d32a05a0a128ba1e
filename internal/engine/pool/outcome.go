package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// abort ends, at the user's wish, a run whose job has not begun.
func (c *controller) abort(ctx context.Context) error {
	c.Outcome = &model.Outcome{Status: msg.StatusInterrupted, Reason: msg.Interrupted.With()}
	if a := c.Live(); a != nil {
		if c.link != nil && !c.mayStop() && a.Claim == 0 {
			_ = c.client().Ask(ctx, agent.Stop) // else the agent tires of waiting
			_, _ = c.client().TakeOver(ctx, a.Number)
		}
		a.Phase = model.Stopping
	}
	c.notice(c.Outcome.Reason)
	return nil
}

// fail settles the run's outcome after an error, and turns to stopping whatever is on.
func (c *controller) fail(err error) {
	if _, there := errors.AsType[*agent.CallError](err); there {
		err = msg.MachineFailed.With("detail", err)
	}
	reason := msg.From(c.explain(err))
	outcome := &model.Outcome{Status: reason.Status(), Reason: reason}
	if outcome.Status == msg.StatusUsage && !msg.NoHostThatLarge.Is(reason) && !msg.SiteCannot.Is(reason) { // it passed preflight, so the user is not to blame
		outcome.Status = msg.StatusFailed
	}
	c.Outcome = cmp.Or(c.Outcome, outcome)
	if a := c.Live(); a != nil {
		a.Phase = model.Stopping
	}
	if outcome.Status == msg.StatusGaveUp {
		c.emit(&event.GaveUp{Message: reason})
	} else {
		c.emit(&event.Error{Message: reason})
	}
}

// closeRun is the last step.
func (c *controller) closeRun(ctx context.Context) error {
	if c.awaitWithdrawals(); c.committed() != nil {
		// Its job may run, or start, with nobody watching.
		c.emit(&event.Error{Message: msg.StopIncomplete.With("run", c.Name)})
		return departure{cmp.Or(c.Outcome.Status, msg.StatusFailed)}
	}
	if err := c.cleanUp(ctx); err != nil {
		return err
	}
	for _, m := range c.markets {
		if c.mayHaveStrays(m) && !c.peeking {
			_, _ = c.listClaims(ratelimit.For(ctx, ratelimit.Reconcile), m) // one more look
		}
	}
	c.Closed = c.env.Now()
	c.commit()
	c.dropSecrets()
	return nil
}

// cleanUp does what a command that only reads had to leave undone when it found the machine off.
func (c *controller) cleanUp(ctx context.Context) error {
	a := c.Attempt()
	if a == nil || !a.CleanupDue {
		return nil
	}
	timerLeft := timerLeft(a, c.env.Now())
	keyLeft := a.Wakes && a.Result == nil && a.Boot != "" && c.notes() != nil
	if c.peeking && (timerLeft || keyLeft) {
		return errCaughtUp
	}
	if timerLeft {
		c.clearGuard(ctx)
	}
	if keyLeft {
		c.revokeKey(ctx)
	}
	a.CleanupDue = ctx.Err() != nil
	return ctx.Err()
}

// timerLeft reports whether the timer that snipe set on a stopped machine could still stop its owner's next session.
func timerLeft(a *model.Attempt, now time.Time) bool {
	return a.CleanupDue && a.Guarded && (a.GuardedUntil.IsZero() || now.Before(a.GuardedUntil))
}
