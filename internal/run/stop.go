package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// stop ends the bill, and returns only when the market shows that, or the user has been told that it does not.
func (c *controller) stop(ctx context.Context) error {
	a := c.Live()
	if a.Claim != 0 {
		c.closeShared()
		return nil
	}
	if c.login == nil && (a.SSH != "" || !c.watched) {
		// A new process: the machine may have been off, and on again by its owner's hand.
		_ = c.observe(ctx) // powerOff meets the same trouble and reports it
	}
	if !c.mayStop() {
		return c.leaveOn(ctx)
	}
	c.disconnect()

	claim, err := c.powerOff(ctx, a.Instance, a.SSH != "")
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		c.warnOfBill(err)
		return departure{msg.StatusFailed}
	}
	if a.Release = a.Release && c.release(ctx, claim); a.Release || claim.ID == "" {
		a.Guarded = false
	}
	// A timer left behind would stop the owner's next session.
	c.clearGuard(ctx)
	c.closeAttempt(claim)
	return nil
}

// powerOff repeats the request until the market shows the instance off or gone, and returns how it showed it.
// One that was never seen running may look off, or be missing, only because it is new.
func (c *controller) powerOff(ctx context.Context, id string, seenRunning bool) (off provider.Claim, err error) {
	const askAgain = 20 * time.Second
	var accepted, asked time.Time
	var refusal error
	ask := func() {
		asked = c.env.Now()
		if refusal = c.account.Provider.Stop(budget.For(ctx, budget.Stop), id); refusal == nil {
			accepted = c.env.Now()
		}
	}
	began, misses := c.env.Now(), 0
	if a := c.Live(); a != nil {
		began = a.Began
	}
	ask()
	if refusal == nil {
		_ = clock.Sleep(ctx, c.pollEvery()*5/4) // no machine is off sooner; watchClaims checks the context
	}

	err = c.watchClaims(ctx, budget.Reconcile, outagePatience, func(claims []provider.Claim, listedAt time.Time) (bool, error) {
		claim, listed := findClaim(claims, id)
		if misses++; listed {
			misses = 0
		}
		trusted := seenRunning || !accepted.IsZero() || listedAt.Sub(began) > settleTime || claim.State == provider.Failed && listedAt.Sub(began) > staleFailure
		if off = claim; trusted && (claim.State.Off() || misses >= 2) {
			return true, nil
		}
		if claim.State == provider.Running && refusal != nil || claim.State != provider.Stopping && listedAt.Sub(asked) >= askAgain {
			ask()
		}
		return false, nil
	})
	if !accepted.IsZero() && off.StoppedAt.Before(began) {
		off.StoppedAt = accepted
	}
	if msg.WaitedInVain.Is(err) && refusal != nil {
		err = c.account.Explain(refusal)
	}
	return off, err
}

// release deletes a stopped instance and reports whether it is gone.
func (c *controller) release(ctx context.Context, claim provider.Claim) bool {
	releaser, ok := c.account.Provider.(provider.Releaser)
	if !ok || claim.ID == "" {
		return claim.ID == ""
	}
	var err error
	for range 3 {
		if err = releaser.Release(budget.For(ctx, budget.Reconcile), claim.ID); err == nil || errors.Is(err, provider.ErrNotFound) {
			c.checkWrite(c.env.Ledger.ForgetHostKey(c.Account, claim.ID))
			return true
		}
		if clock.Sleep(ctx, c.pollEvery()) != nil {
			break
		}
	}
	c.warn(msg.ReleaseFailed.With("instance", claim.ID, "detail", err))
	return false
}

// closeAttempt records a machine that has been seen off.
func (c *controller) closeAttempt(off provider.Claim) {
	a := c.Live()
	if a.Ended = c.env.Now(); off.StoppedAt.After(a.Began) && off.StoppedAt.Before(a.Ended) {
		a.Ended = off.StoppedAt
	}
	e := c.stamp(c.stoppedEvent(a))
	a.Phase = ledger.Closed
	c.commit(e)
}

func (c *controller) stoppedEvent(a *ledger.Attempt) *event.Stopped {
	cost, billed := a.Cost(c.env.Now())
	return &event.Stopped{Instance: a.Instance, Released: a.Release, Seconds: event.SecondsOf(billed), Cost: cost.Amount, Currency: cost.Currency}
}

// leaveOn ends this process's part with the machine running on purpose.
func (c *controller) leaveOn(ctx context.Context) error {
	a := c.Live()
	if c.StopRequested && c.mayStop() {
		c.enter(ledger.Stopping)
		return nil
	}
	c.clearGuard(ctx)
	c.disconnect()
	billing := &event.Billing{Instance: a.Instance, Intended: true}
	switch {
	case !c.mayStop():
		billing.Reason = msg.NotOursToStop.With("instance", a.Instance)
		e := c.stamp(billing)
		a.Phase, a.Ended, a.LeftOn = ledger.Closed, c.env.Now(), true
		c.commit(e)
		return nil
	case a.HoldUntil.IsZero():
		billing.Reason = msg.Kept.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	default:
		billing.Reason = msg.Held.With("instance", a.Instance, "price", a.Price, "until", a.HoldUntil.Local(), "run", c.Name)
	}
	c.emit(billing)
	return departure{c.Outcome.Status}
}

// warnOfBill says loudly what may still bill, when snipe has to go without having seen it off.
func (c *controller) warnOfBill(cause error) {
	if c.Unsettled() {
		what := cmp.Or(c.Intent.Name, c.Intent.Instance)
		c.emit(&event.Billing{Instance: what, Reason: msg.OrderUnsettled.With("instance", what, "run", c.Name, "detail", cause)})
	} else if a := c.Live(); a != nil && a.Claim == 0 {
		c.emit(&event.Billing{Instance: a.Instance, Reason: msg.StillBilling.With("instance", a.Instance, "run", c.Name, "detail", cause)})
	}
}
