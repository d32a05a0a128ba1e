package run

import (
	"cmp"
	"context"
	"errors"
	"strings"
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

	var last provider.Claim
	wasOn := false
	err := c.watchClaims(ctx, m, budget.Poll, m.bootPatience(), func(claims []provider.Claim, asked time.Time) (bool, error) {
		claim, listed := findClaim(claims, a.Instance)
		a.Rebooted = rebooted(a, claim, c.env.Now())
		if c.Job.Renews && c.renewedUnseen(claim) {
			return true, nil
		}
		if tooDear, err := c.checkPrice(claim); err != nil {
			return true, err
		} else if a.TooDear = tooDear != nil; a.TooDear {
			c.reject(tooDear)
			return true, nil
		}
		var unguarded error
		if listed {
			if last = claim; !claim.State.Off() {
				unguarded = c.setGuard(ctx)
			}
		}
		switch cardless := claim.WithoutGPU && a.GPUs > 0; {
		case ctx.Err() != nil:
			return true, ctx.Err()
		case claim.State == provider.Running && !cardless && claim.Login.Port != 0:
			if unguarded != nil {
				c.warn(msg.TimerNotSet.With("instance", a.Instance, "detail", unguarded))
			}
			return true, c.booted(claim)
		case claim.State.Off() && beaten(claim):
			return true, machineOff{claim}
		case c.bootFailed(claim, asked, wasOn):
			return true, errBootFailed
		}
		wasOn = wasOn || listed && !claim.State.Off()
		return false, nil
	})
	if errors.Is(err, errBootFailed) || msg.WaitedInVain.Is(err) {
		c.reject(msg.BootFailed.With("status", cmp.Or(last.Status, "?")))
		return nil
	}
	return err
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

func (c *controller) booted(claim provider.Claim) error {
	a, m := c.Live(), c.market()
	a.Volume = claim.Volume
	c.expectNewHostKey()
	c.login, a.SSH, a.StartedAt = &claim.Login, remote.CommandLine(claim.Login, m.keyFile), claim.StartedAt
	if a.Region = cmp.Or(a.Region, claim.Region); c.Job.Renews {
		c.renewed()
		return nil
	}
	if a.GPUs == 0 || c.Job.Fetches != "" {
		c.enter(ledger.Connecting)
		return nil
	}
	if a.Price, a.Extra = cmp.Or(claim.Price, a.Price), cmp.Or(claim.DiskPrice, a.Extra); a.Spot() && !claim.Spot {
		c.reject(msg.NotABid.With())
		return nil
	}
	if claim.StopsAt.After(c.env.Now()) && (a.OwnTimer || a.Ownership == ledger.Borrowed) {
		c.warn(msg.OwnTimerSet.With("instance", a.Instance, "time", claim.StopsAt))
	}
	c.enter(ledger.Connecting, &event.Acquired{Machine: machineOf(a.Account, a.Rental), SSH: a.SSH})
	return nil
}

// checkPrice returns why a machine is too dear, as soon as a listing shows that, or shows it up with no price at all.
// Otherwise it notes a price that was not known.
func (c *controller) checkPrice(claim provider.Claim) (tooDear *msg.Message, err error) {
	a := c.Live()
	up := claim.State == provider.Running && claim.Login.Port != 0 || !claim.StartedAt.IsZero() && !claim.State.Off() && time.Since(c.orderedAt) > pricePatience
	hidden := a.Price.IsZero() && claim.Price.IsZero() && up
	rose := claim.Price.Amount > a.Price.Amount && !claim.State.Off() && !claim.WithoutGPU && claim.Spot == a.Spot()
	if !hidden && !rose || !c.startedByUs() || a.GPUs == 0 || c.Job.Fetches != "" {
		return nil, nil
	}
	switch limit, err := c.liveLimit(); {
	case err != nil:
		return nil, err
	// By the limit when it was ordered: a rental outlives a change of tariff.
	case rose && !limit.Allows(a.Began, claim.Price):
		a.Price = claim.Price
		return msg.PriceRose.With("price", a.Price, "limit", limit.At(a.Began, a.Price)), nil
	case hidden && (!limit.Allows(a.Began, claim.Price) || !c.Job.Budget.IsZero()):
		return msg.PriceHidden.With(), nil
	}
	a.Price = cmp.Or(a.Price, claim.Price)
	return nil, nil
}

func (m *market) bootPatience() time.Duration { return cmp.Or(m.traits().BootTime, usualBootTime) }

// reject gives a bad machine up; the hunt then goes on without it.
func (c *controller) reject(reason *msg.Message) {
	c.markRejected()
	c.emit(&event.Rejected{Instance: c.Live().Instance, Reason: reason})
}

func (c *controller) markRejected() {
	a := c.Live()
	a.Rejected, a.Release, a.Phase = true, a.Ownership == ledger.Created && c.unused(), ledger.Stopping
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
func rebooted(a *ledger.Attempt, claim provider.Claim, now time.Time) bool {
	if a.Erases { // it cannot be off and on again, so a restart leaves it the same rental
		return false
	}
	if a.Wakes || a.Spot() { // only its agent can tell
		return a.Rebooted
	}
	// Each sign alone may fail: the port only may change, and the start's time may be missing.
	differs := claim.WithoutGPU != (a.GPUs == 0) || !strings.HasPrefix(a.SSH+" ", remote.CommandLine(claim.Login, "")+" ")
	startedAgain := !claim.State.Off() && !a.StartedAt.IsZero() && claim.StartedAt.After(a.StartedAt)
	timerHasRun := !a.JobStarted && !a.GuardedUntil.IsZero() && now.After(a.GuardedUntil.Add(2*time.Minute))
	return a.Rebooted || startedAgain || claim.State == provider.Running && (a.SSH != "" && differs || timerHasRun)
}
