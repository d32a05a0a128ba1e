package pool

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	usualBootTime = 15 * time.Minute
	// staleFailure is how long a listing may still show the failure of an earlier boot.
	staleFailure = 20 * time.Second
	// pricePatience is how long after the order a machine that has started may keep its price to itself.
	pricePatience = 3 * time.Minute
)

// awaitBoot waits until the market shows the machine running with its cards.
func (c *controller) awaitBoot(ctx context.Context) error {
	a, m := c.Live(), c.market()
	if err := c.prepareForBoot(ctx); err != nil {
		return err
	}

	status, wasOn := "?", false
	err := c.watchClaims(ctx, m, ratelimit.Poll, m.bootPatience(), func(claims []provider.Claim, asked time.Time) (bool, error) {
		claim, listed := findClaim(claims, a.Instance)
		a.Rebooted = rebooted(a, claim, c.env.Now())
		if c.Job.Renews && c.renewedUnseen(claim) {
			return true, nil
		}
		if err := c.checkPrice(claim); err != nil || a.TooDear {
			return true, err
		}
		var unguarded error
		on := listed && !claim.State.Off()
		if status = cmp.Or(claim.Status, status); on {
			unguarded = c.setGuard(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return true, ctx.Err()
		case isUp(a, claim):
			if unguarded != nil {
				c.warn(msg.TimerNotSet.With("instance", a.Instance, "detail", unguarded))
			}
			c.booted(claim)
			return true, nil
		case claim.State.Off() && beaten(claim):
			return true, machineOff{claim}
		case c.bootFailed(claim, asked, wasOn):
			return true, errBootFailed
		}
		wasOn = wasOn || on
		return false, nil
	})
	if errors.Is(err, errBootFailed) || msg.WaitedInVain.Is(err) {
		c.reject(msg.BootFailed.With("status", status))
		return nil
	}
	return err
}

func isUp(a *model.Attempt, claim provider.Claim) bool {
	return claim.State == provider.Running && claim.Login.Port != 0 && (!claim.WithoutGPU || a.GPUs == 0)
}

// prepareForBoot does what comes before the first listing.
func (c *controller) prepareForBoot(ctx context.Context) error {
	if !c.Job.Renews || c.watched { // else it may be in its owner's hands by now
		_, _ = c.setGuard(ctx), c.installKey(ctx) // both are tried again
	}
	if !c.startedByUs() {
		return nil
	}
	// No machine is up sooner, and an early listing would use up a request that a later one needs.
	every := c.market().bootPollEvery()
	return clock.Sleep(ctx, min(c.Live().Began.Add(every).Sub(c.env.Now()), every))
}

func (c *controller) bootFailed(claim provider.Claim, asked time.Time, wasOn bool) bool {
	if claim.State == provider.Failed {
		return wasOn || asked.Sub(c.orderedAt) > staleFailure
	}
	// A new instance passes through states that look stopped, and may not be listed yet.
	return (claim.ID == "" || claim.State == provider.Stopped || claim.WithoutGPU && c.Live().GPUs > 0) && c.settledBy(asked)
}

var errBootFailed = errors.New("the boot failed")

func (c *controller) booted(claim provider.Claim) {
	a, m := c.Live(), c.market()
	a.Volume = claim.Volume
	c.expectNewHostKey()
	c.login, a.SSH, a.StartedAt = &claim.Login, remote.CommandLine(claim.Login, m.keyFile), claim.StartedAt
	if a.Region = cmp.Or(a.Region, claim.Region); c.Job.Renews {
		c.renewed()
		return
	}
	if a.GPUs == 0 || c.Job.Fetches != "" {
		c.enter(model.Connecting)
		return
	}
	if a.Price, a.Extra = cmp.Or(claim.Price, a.Price), cmp.Or(claim.DiskPrice, a.Extra); a.Spot() && !claim.Spot {
		c.reject(msg.NotABid.With())
		return
	}
	if claim.StopsAt.After(c.env.Now()) && (a.OwnTimer || a.Ownership == model.Borrowed) {
		c.warn(msg.OwnTimerSet.With("instance", a.Instance, "time", claim.StopsAt))
	}
	c.enter(model.Connecting, &event.Acquired{Machine: machineOf(a.Account, a.Rental), SSH: a.SSH})
}

// checkPrice rejects a machine as soon as a listing shows it above the limit, or up with no price at all.
// Otherwise it notes a price that was not known.
func (c *controller) checkPrice(claim provider.Claim) error {
	a := c.Live()
	up := isUp(a, claim) || !claim.StartedAt.IsZero() && !claim.State.Off() && time.Since(c.orderedAt) > pricePatience
	hidden := a.Price.IsZero() && claim.Price.IsZero() && up
	rose := claim.Price.Amount > a.Price.Amount && !claim.State.Off() && !claim.WithoutGPU && claim.Spot == a.Spot()
	if !hidden && !rose || !c.startedByUs() || a.GPUs == 0 || c.Job.Fetches != "" {
		return nil
	}
	limit, err := c.liveLimit()
	switch {
	case err != nil:
	// By the limit when it was ordered: a rental outlives a change of tariff.
	case rose && !limit.Allows(a.Began, claim.Price):
		a.Price, a.TooDear = claim.Price, true
		c.reject(msg.PriceRose.With("price", a.Price, "limit", limit.At(a.Began, a.Price)))
	case hidden && (!limit.Allows(a.Began, claim.Price) || !c.Job.Budget.IsZero()):
		a.TooDear = true
		c.reject(msg.PriceHidden.With())
	}
	a.Price = cmp.Or(a.Price, claim.Price)
	return err
}

func (m *market) bootPatience() time.Duration { return cmp.Or(m.traits().BootTime, usualBootTime) }

// reject gives a bad machine up; the hunt then goes on without it.
func (c *controller) reject(reason *msg.Message) {
	c.markRejected()
	c.emit(&event.Rejected{Instance: c.Live().Instance, Reason: reason})
}

func (c *controller) markRejected() {
	a := c.Live()
	a.Rejected, a.Phase = true, model.Stopping
	a.Release, _ = c.mayDelete(context.Background(), a.Instance, neverUsed) // which asks no store
}

// unused reports whether nobody can have put anything on the live machine. A stopped instance
// still counts against the account, but one that its owner has had time to use is not deleted.
func (c *controller) unused() bool {
	const tooSoonToUse = 3 * time.Minute
	a := c.Live()
	age := c.env.Now().Sub(a.Began)
	return c.watched && !a.Go && (a.SSH == "" && age < c.market().guardTime() || age < tooSoonToUse)
}

// rebooted reports whether the machine has been started again since snipe saw it come up.
func rebooted(a *model.Attempt, claim provider.Claim, now time.Time) bool {
	if a.Erases { // it cannot be off and on again, so a restart leaves it the same rental
		return false
	}
	if a.Wakes || a.Spot() { // only its agent can tell
		return a.Rebooted
	}
	// Each sign alone may fail: the port only may change, and the start's time may be missing.
	differs := claim.WithoutGPU != (a.GPUs == 0) || !strings.HasPrefix(a.SSH+" ", remote.CommandLine(claim.Login, "")+" ")
	startedAgain := !claim.State.Off() && !a.StartedAt.IsZero() && claim.StartedAt.After(a.StartedAt)
	// This computer's clock may be ahead: it is not believed against a market that shows the same start and the timer still set.
	sameBoot := !a.StartedAt.IsZero() && claim.StartedAt.Equal(a.StartedAt) && !claim.StopsAt.IsZero()
	timerHasRun := !a.JobStarted && !sameBoot && !a.GuardedUntil.IsZero() && now.After(a.GuardedUntil.Add(2*time.Minute))
	return a.Rebooted || startedAgain || claim.State == provider.Running && (a.SSH != "" && differs || timerHasRun)
}
