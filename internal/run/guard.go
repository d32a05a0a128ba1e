package run

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// The market's shutdown timer guards a machine from the order until the agent runs, in case this
// process dies in between. It is cleared before the job begins, so that it can never cut one short.

// guardTime outlasts the waits for the boot and for SSH.
const guardTime = bootPatience + sshPatience + 10*time.Minute

// setGuard tries once to set the timer, unless it is set. The market may not know a new instance yet.
func (c *controller) setGuard(ctx context.Context) error {
	a := c.Live()
	timer, ok := c.account.Provider.(provider.Timer)
	if !ok || a.OwnTimer || !c.startedByUs() || !a.GuardedUntil.IsZero() {
		return nil
	}
	slot, err := c.account.Budget.Reserve(ctx, budget.Reconcile)
	if err != nil {
		return err
	}
	// Recorded first: a call whose reply is lost may have set it.
	a.Guarded = true
	c.commit()
	// A call that has left is waited for, so that it cannot land after the one that clears it.
	until := c.env.Now().Add(guardTime)
	if err = timer.StopAt(context.WithoutCancel(slot), a.Instance, until); err == nil {
		a.GuardedUntil = until
		c.commit()
	}
	return err
}

// clearGuard clears the timer, or tells the user to.
func (c *controller) clearGuard(ctx context.Context) {
	const tries = 4
	a := c.Live()
	if !a.Guarded || c.peeking {
		return
	}
	timer, ok := c.account.Provider.(provider.Timer)
	for try := 1; ok; try++ {
		err := timer.StopAt(budget.For(ctx, budget.Reconcile), a.Instance, time.Time{})
		switch {
		case err == nil:
			a.Guarded, a.GuardedUntil = false, time.Time{}
			c.commit()
			return
		case ctx.Err() != nil:
			return
		case try == tries:
			c.emit(&event.Error{Message: msg.TimerNotCleared.With("instance", a.Instance, "detail", err)})
			return
		}
		_ = clock.Sleep(ctx, time.Duration(try)*c.pollEvery()) // the next call meets the context
	}
}
