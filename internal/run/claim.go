package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/hunt"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// mostBadMachines ends a run whose trouble is evidently not the machines', before it has paid for many.
	mostBadMachines = 3
	// mostRefusals in a row, none of them a lost race, mean that the account cannot order.
	mostRefusals = 5
)

// hunt waits for something to take, and tries to take it.
func (c *controller) hunt(ctx context.Context) error {
	find, err := c.look(ctx)
	if err != nil {
		return err
	}
	return c.take(ctx, find)
}

func (c *controller) look(ctx context.Context) (hunt.Find, error) {
	avoid, rejected := c.avoided()
	usable := func(instance string) bool { return !slices.Contains(avoid, instance) }
	if rejected >= mostBadMachines || len(c.Job.Instances) > 0 && !slices.ContainsFunc(c.Job.Instances, usable) {
		return hunt.Find{}, msg.TooManyBadMachines.With("count", rejected)
	}
	if c.hunter == nil {
		if err := c.openHunt(ctx, nil); err != nil {
			return hunt.Find{}, c.leaveIfPassing(err)
		}
	}
	if c.hunter.Avoid = avoid; c.Job.Timeout > 0 {
		c.hunter.Deadline = c.huntBegan().Add(c.Job.Timeout)
	}
	c.hunter.Emit = func(body event.Body) {
		c.Looks = c.hunter.Looks
		c.emit(body)
		c.watchForStrays(ctx)
	}
	find, err := c.hunter.Next(ctx)
	c.Looks = c.hunter.Looks
	return find, err
}

func (c *controller) take(ctx context.Context, find hunt.Find) error {
	if limits := c.limits(find.Price, find.GPUs); limits.Reason != nil && limits.Left < leastUsefulTime {
		return msg.LimitSpent.With("reason", limits.Reason)
	}
	if find.Running() {
		return c.borrow(find)
	}
	if find.Claim != nil && find.Claim.WithoutGPU {
		c.emit(find.Poll, &event.Notice{Message: msg.Restarting.With("instance", find.Claim.ID)})
		if _, err := c.powerOff(ctx, find.Claim.ID, true); err != nil {
			return err
		}
		find.Poll = nil
	}
	return c.claim(ctx, find)
}

// leaveIfPassing keeps a resumed run open through an outage, so that it can be resumed again.
func (c *controller) leaveIfPassing(err error) error {
	if _, passing := account.Passing(err); !passing {
		return err
	}
	c.warn(msg.From(err))
	return departure{msg.StatusFailed}
}

func (c *controller) avoided() (keys []string, machines int) {
	for _, a := range c.Attempts {
		if a.Rejected && a.Claim == 0 {
			// The user's own instance has no substitute, and a failed boot is often a lost race.
			if machines++; a.Ownership != ledger.PoweredOn || a.SSH != "" {
				keys = append(keys, a.Host, a.Instance)
			}
		}
	}
	return keys, machines
}

// claim makes the one call that spends money.
func (c *controller) claim(ctx context.Context, find hunt.Find) error {
	slot, err := c.account.Budget.Reserve(ctx, budget.Order)
	if err != nil {
		return err
	}
	var seen []event.Body
	if find.Poll != nil {
		seen = append(seen, find.Poll)
	}
	// The wait for the slot may have crossed into another period of the tariff.
	if !c.hunter.Limit.Allows(c.env.Now(), find.Price) {
		c.emit(seen...)
		c.hunter.Missed(find)
		return nil
	}

	previous := c.Intent
	c.Intent = &ledger.Intent{Number: 1, Created: c.env.Now(), Rental: rentalOf(find), State: ledger.Unsettled}
	if previous != nil {
		c.Intent.Number += previous.Number
	}
	if find.Claim == nil {
		c.Intent.Name, c.Intent.Existing = fmt.Sprintf("snipe-%s-%d", c.ID, c.Intent.Number), slices.Clone(c.existing)
	}
	if err := c.env.Ledger.Save(c.State); err != nil {
		c.Intent = previous
		return msg.LedgerWriteFailed.With("detail", err)
	}

	// Once it leaves, not even Ctrl-C gives up on the answer.
	slot, id := context.WithoutCancel(slot), c.Intent.Instance
	if find.Claim == nil {
		id, err = c.search.Acquire(slot, find.Offer, c.Intent.Name)
	} else {
		err = c.account.Provider.(provider.Starter).Start(slot, id) //nolint:forcetypeassert // checked in openInstances
	}
	c.emit(seen...)
	if err == nil {
		c.refusals = 0
		c.won(id, find.Claim != nil && find.Claim.StopsAt.After(c.env.Now()))
		return nil
	}
	return c.notWon(find, err)
}

func (c *controller) won(id string, ownTimer bool) {
	attempt := ledger.Attempt{Phase: ledger.Booting, Rental: c.Intent.Rental, Ownership: ledger.Created, Began: c.Intent.Created, OwnTimer: ownTimer}
	if attempt.Instance != "" {
		attempt.Ownership = ledger.PoweredOn
	}
	c.Intent.State, attempt.Instance = ledger.Won, id
	c.existing = append(c.existing, id)
	c.begin(attempt, &event.Ordered{Machine: c.machineOf(attempt.Rental), Image: attempt.Image})
}

func (c *controller) begin(attempt ledger.Attempt, body event.Body) {
	attempt.Number, attempt.Account = c.nextAttempt(), c.Account
	c.Attempts = append(c.Attempts, attempt)
	c.login, c.heard, c.watched = nil, time.Time{}, c.hunter != nil
	c.emit(body)
}

func (c *controller) notWon(find hunt.Find, err error) error {
	if !provider.Undone(err) {
		c.refusals++
		c.hunter.Missed(find)
		c.warn(msg.OutcomeUnknown.With("detail", err, "duration", settleTime))
		return nil
	}
	c.Intent.State = ledger.Refused
	retryAfter, passing := account.Passing(err)
	switch {
	case passing:
		c.hunter.Failed(err, retryAfter)
		return nil
	case errors.Is(err, provider.ErrNoCapacity):
		c.refusals = 0
	case errors.Is(err, provider.ErrCredentials), errors.Is(err, provider.ErrNoFunds):
		return err
	default:
		// A full host may refuse in generic words. If the next look finds it full, it was a race.
		if find.Poll != nil && find.Poll.Look != c.refusedAt+1 {
			c.refusals = 0
		}
		if c.refusals, c.refusedAt = c.refusals+1, c.Looks; c.refusals >= mostRefusals {
			return err
		}
	}
	c.hunter.Missed(find)
	c.notice(msg.LostRace.With("host", find.Host, "detail", err))
	return nil
}

// borrow uses an instance that was already on. It is snipe's to stop only if an earlier run is still holding it.
func (c *controller) borrow(find hunt.Find) error {
	attempt := ledger.Attempt{Phase: ledger.Booting, Rental: rentalOf(find), Ownership: ledger.Borrowed, Began: c.env.Now()}
	others, err := c.runsOn(attempt.Instance)
	if err != nil {
		return err
	}
	for _, other := range others {
		if held := handOn(c.env, other.ID, *find.Claim); held {
			attempt.Ownership = ledger.Inherited
		}
	}
	c.emit(find.Poll)
	c.begin(attempt, &event.Notice{Message: msg.AlreadyOn.With("instance", attempt.Instance)})
	return nil
}

// handOn closes an earlier run that left the instance on, so that stopping it cannot end this one's job.
// It reports whether that run was only holding the instance.
func handOn(env *Env, run string, claim provider.Claim) (held bool) {
	lock, _ := env.Ledger.TryLock(run) // without it the instance is merely borrowed
	if lock == nil {
		return false
	}
	defer lock.Close()
	state, err := env.Ledger.Find(run)
	if err != nil {
		return false
	}
	a, now := state.Live(), env.Now()
	if a == nil || a.Phase != ledger.Kept {
		return false
	}
	held = now.Before(a.HoldUntil) && !rebooted(a, claim, now)
	a.Phase, a.Ended, a.LeftOn, state.Closed = ledger.Closed, now, true, now
	return errors.Join(env.Ledger.Save(state), env.Ledger.DropPrivate(run)) == nil && held
}
