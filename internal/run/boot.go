package run

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	bootPatience = 15 * time.Minute
	// staleFailure is how long a listing may still show the failure of an earlier boot.
	staleFailure = 20 * time.Second
)

// awaitBoot waits until the market shows the machine running with its cards.
func (c *controller) awaitBoot(ctx context.Context) error {
	a := c.Live()
	_ = c.setGuard(ctx) // tried again below
	if c.startedByUs() {
		// No machine is up sooner, and an early listing would use up a request that a later one needs.
		if err := clock.Sleep(ctx, a.Began.Add(c.bootPollEvery()).Sub(c.env.Now())); err != nil {
			return err
		}
	}

	status, wasOn := "?", false
	err := c.watchClaims(ctx, budget.Poll, bootPatience, func(claims []provider.Claim, asked time.Time) (bool, error) {
		claim, listed := findClaim(claims, a.Instance)
		a.Rebooted = rebooted(a, claim, asked)
		var unguarded error
		if listed {
			if status = claim.Status; !claim.State.Off() {
				unguarded = c.setGuard(ctx)
			}
		}
		switch age := asked.Sub(a.Began); {
		case ctx.Err() != nil:
			return true, ctx.Err()
		case claim.State == provider.Running && !claim.WithoutGPU && claim.Login.Port != 0:
			if unguarded != nil {
				c.warn(msg.TimerNotSet.With("instance", a.Instance, "detail", unguarded))
			}
			return true, c.booted(claim)
		case claim.State == provider.Failed && (wasOn || age > staleFailure),
			// A new instance passes through states that look stopped, and may not be listed yet.
			(!listed || claim.State == provider.Stopped || claim.WithoutGPU) && age > settleTime:
			c.reject(msg.BootFailed.With("status", status))
			return true, nil
		}
		wasOn = wasOn || listed && !claim.State.Off()
		return false, nil
	})
	if msg.WaitedInVain.Is(err) {
		c.reject(msg.BootFailed.With("status", status))
		return nil
	}
	return err
}

func (c *controller) booted(claim provider.Claim) error {
	a, quoted := c.Live(), c.Live().Price
	c.login, a.SSH, a.StartedAt = &claim.Login, remote.CommandLine(claim.Login), claim.StartedAt
	if !claim.Price.IsZero() {
		a.Price = claim.Price
	}
	if c.startedByUs() && a.Price.Amount > quoted.Amount {
		limit, err := c.limit()
		if err != nil {
			return err
		}
		// By the limit when it was ordered: a rental outlives a change of tariff.
		if !limit.Allows(a.Began, a.Price) {
			c.reject(msg.PriceRose.With("price", a.Price, "limit", limit.At(a.Began, a.Price)))
			return nil
		}
	}
	if claim.StopsAt.After(c.env.Now()) && (a.OwnTimer || a.Ownership == ledger.Borrowed) {
		c.warn(msg.OwnTimerSet.With("instance", a.Instance, "time", claim.StopsAt))
	}
	c.enter(ledger.Connecting, &event.Acquired{Machine: c.machineOf(a.Rental), SSH: a.SSH})
	return nil
}

// reject gives a bad machine up; the hunt then goes on without it.
func (c *controller) reject(reason *msg.Message) {
	c.markRejected()
	c.emit(&event.Rejected{Instance: c.Live().Instance, Reason: reason})
}

func (c *controller) markRejected() {
	a := c.Live()
	// A stopped instance still counts against the account, but one that its owner has had time to use is not deleted.
	const tooSoonToUse = 3 * time.Minute
	unused := c.watched && (a.SSH == "" && c.env.Now().Sub(a.Began) < guardTime || c.env.Now().Sub(a.Began) < tooSoonToUse)
	a.Rejected, a.Release, a.Phase = true, a.Ownership == ledger.Created && unused, ledger.Stopping
}

// rebooted reports whether the machine has been started again since snipe saw it come up.
func rebooted(a *ledger.Attempt, claim provider.Claim, now time.Time) bool {
	// Each sign alone may fail: the port only may change, and the start's time may be missing.
	differs := claim.WithoutGPU || remote.CommandLine(claim.Login) != a.SSH || !a.StartedAt.IsZero() && claim.StartedAt.After(a.StartedAt)
	timerHasRun := !a.JobStarted && !a.GuardedUntil.IsZero() && now.After(a.GuardedUntil.Add(2*time.Minute))
	return a.Rebooted || claim.State == provider.Running && (a.SSH != "" && differs || timerHasRun)
}
