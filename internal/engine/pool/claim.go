package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// mostRefusals in a row, none of them a lost race, mean that the account cannot order.
const mostRefusals = 5

func (c *controller) take(ctx context.Context, find hunt.Find) error {
	defer find.Watch.Record()
	m := c.marketNamed(find.Watch.Account.Name)
	if err := c.checkAffordable(rentalOf(find)); err != nil {
		return err
	}
	if find.Running() {
		return c.borrow(find)
	}
	if find.Claim != nil && find.Claim.WithoutGPU {
		c.emit(find.Poll, &event.Notice{Message: msg.Restarting.With("instance", find.Claim.ID)})
		if _, err := c.powerOff(ctx, m, find.Claim.ID, true); err != nil {
			return err
		}
		find.Poll = nil
	}
	return c.claim(ctx, m, find)
}

// claim makes the one call that spends money.
func (c *controller) claim(ctx context.Context, m *market, find hunt.Find) error {
	slot, err := c.reserveOrder(ctx, m, find)
	if err != nil {
		return err
	}
	var seen []event.Body
	if find.Poll != nil && !find.Blind {
		seen = append(seen, find.Poll)
	}
	// The wait for the slot may have crossed into another period of the tariff, or out of the window.
	if deadline, why := c.huntEnds(); why != nil && c.env.Now().After(deadline) {
		return why
	}
	now, limit := c.env.Now(), find.Watch.Limit.For(find.Model.Name)
	if find.GPUs > 0 && !find.Unpriced() && !limit.Allows(now, find.Price) {
		c.emit(seen...)
		c.hunterOf(find).Missed(find)
		return nil
	}
	if find.Spot {
		find.Bid = limit.At(now, find.Price)
	}
	if err := c.intend(m, find, now); err != nil {
		return err
	}
	// Once it leaves, not even Ctrl-C gives up on the answer.
	id, err := c.order(context.WithoutCancel(slot), m, find)
	c.emit(seen...)
	if err == nil {
		m.refusals = 0
		c.won(id, find.Claim != nil && find.Claim.StopsAt.After(c.env.Now()))
		return nil
	}
	return c.notWon(ctx, m, find, id, err)
}

// reserveOrder waits until an order may leave. One that is only a look ranks as one.
func (c *controller) reserveOrder(ctx context.Context, m *market, find hunt.Find) (context.Context, error) {
	rank := ratelimit.Order
	if find.Blind {
		rank = ratelimit.Hunt
	}
	gap, key := m.traits().OrderGap, "order "+m.Limiter.Account
	if gap == 0 {
		return m.Limiter.Reserve(ctx, rank)
	}
	// Such a market also minds two requests within a second, and the look has only just been answered.
	if err := clock.Sleep(ctx, time.Second); err != nil {
		return nil, err
	}
	// With a second to spare, as for the budget. Two processes may still meet, and one is then throttled.
	for gap += time.Second; c.env.Now().Sub(c.env.Ledger.Marked(key)).Abs() < gap; {
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
	slot, err := m.Limiter.Reserve(ctx, rank)
	c.checkWrite(c.env.Ledger.Mark(key, c.env.Now()))
	return slot, err
}

// intend writes the call down. If that fails, the call is not made.
func (c *controller) intend(m *market, find hunt.Find, now time.Time) error {
	previous := c.Intent
	c.Intent = &model.Intent{Number: 1, Created: now, Account: m.Name, Rental: rentalOf(find), State: model.Unsettled}
	if previous != nil {
		c.Intent.Number += previous.Number
	}
	if clones, ok := find.Watch.Source.(*hunt.Clones); ok {
		m.remember(clones.Listing)
	}
	if find.Claim == nil {
		c.Intent.Name, c.Intent.Existing = orderName(c.ID, c.Intent.Number), slices.Clone(m.existing)
	}
	if err := c.env.Ledger.Save(c.State); err != nil {
		c.Intent = previous
		return msg.LedgerWriteFailed.With("detail", err)
	}
	c.orderedAt = time.Now()
	return nil
}

func orderName(run string, intent int) string { return fmt.Sprintf("snipe-%s-%d", run, intent) }

//nolint:forcetypeassert // openInstances has seen to the abilities that a find needs
func (c *controller) order(ctx context.Context, m *market, find hunt.Find) (id string, err error) {
	switch {
	case find.Original != nil:
		return c.orderClone(ctx, m, find)
	case find.Claim == nil:
		return find.Watch.Source.(*hunt.Market).Search.Acquire(ctx, find.Offer, c.Intent.Name)
	case find.GPUs == 0 && !provider.Has[provider.CPUStarter](m.Provider):
		return "", provider.Errorf(provider.ErrRefused, "%s is now listed without GPUs", find.Claim.ID)
	case find.GPUs == 0:
		return find.Claim.ID, m.Provider.(provider.CPUStarter).StartWithoutGPU(ctx, find.Claim.ID)
	case find.Spot && find.Bid != find.Claim.Price:
		if err := m.Provider.(provider.Bidder).SetBid(ctx, *find.Claim, find.Bid); err != nil {
			return "", err
		}
	}
	return find.Claim.ID, m.Provider.(provider.Starter).Start(ctx, find.Claim.ID)
}

func (c *controller) won(id string, ownTimer bool) {
	attempt := c.attemptFor(id)
	attempt.OwnTimer = ownTimer
	c.begin(attempt, &event.Ordered{Machine: machineOf(attempt.Account, attempt.Rental), Image: attempt.Image})
}

// attemptFor settles the intent as having made, or started, that instance.
func (c *controller) attemptFor(id string) model.Attempt {
	intent := c.Intent
	attempt := model.Attempt{Phase: model.Booting, Account: intent.Account, Rental: intent.Rental, Ownership: model.Created, Began: intent.Created}
	if attempt.Instance != "" {
		attempt.Ownership = model.PoweredOn
	} else if attempt.Clone.Of != "" {
		attempt.Ownership = model.Cloned
	}
	m := c.marketNamed(intent.Account)
	attempt.Wakes = m.traits().BootScript != ""
	intent.State, attempt.Instance, m.existing = model.Won, id, append(m.existing, id)
	return attempt
}

func (c *controller) begin(attempt model.Attempt, body event.Body) {
	if attempt.Number = c.nextAttempt(); attempt.Spot() {
		attempt.BidAt, attempt.Ceiling = attempt.Began, c.ceiling(c.marketNamed(attempt.Account), attempt.Price)
	}
	c.Attempts = append(c.Attempts, attempt)
	c.contact = contact{watched: c.hunter != nil}
	c.emit(body)
}

func (c *controller) notWon(ctx context.Context, m *market, find hunt.Find, id string, err error) error {
	switch {
	case find.Claim == nil && id != "":
		c.hunterOf(find).Missed(find)
		left := c.attemptFor(id)
		left.Phase, left.OffSince = model.Stopping, left.Began
		left.Release, _ = c.mayDelete(ctx, id, neverUsed)
		c.begin(left, &event.Notice{Message: msg.RefusalLeft.With("detail", err, "instance", id)})
		return nil
	case errors.Is(err, provider.ErrQueued), provider.Undone(err) && find.Claim != nil && find.Spot: // a raised bid alone may wake it
		if err := c.withdrawStart(ctx, m); err != nil {
			return err
		}
		if errors.Is(err, provider.ErrQueued) {
			err = provider.ErrNoCapacity
		}
	case !provider.Undone(err):
		m.refusals++
		c.hunterOf(find).Missed(find)
		c.warn(msg.OutcomeUnknown.With("detail", err, "duration", settleTime))
		return nil
	}
	c.Intent.State = model.Refused
	return c.refused(m, find, err)
}

// refused decides whether an account that said no is worth asking again.
func (c *controller) refused(m *market, find hunt.Find, err error) error {
	retryAfter, passing := account.Transient(err)
	switch {
	case passing:
		c.hunterOf(find).Unanswered(find, err, retryAfter)
		return nil
	case errors.Is(err, provider.ErrNoCapacity):
		m.refusals = 0
	case errors.Is(err, provider.ErrCredentials), errors.Is(err, provider.ErrNoFunds):
		return c.hunterOf(find).Drop(find.Watch, err)
	default:
		// A full host may refuse in generic words. If the next look finds it full, it was a race.
		if find.Poll != nil && find.Poll.Look != m.refusedAt+1 {
			m.refusals = 0
		}
		if m.refusals, m.refusedAt = m.refusals+1, find.Watch.Looks; m.refusals >= mostRefusals {
			return c.hunterOf(find).Drop(find.Watch, err)
		}
	}
	if c.hunterOf(find).Missed(find); find.Blind && errors.Is(err, provider.ErrNoCapacity) {
		c.emit(find.Poll)
		return nil
	}
	c.notice(msg.LostRace.With("host", find.Host, "detail", err))
	return nil
}

// withdrawStart cancels a power-on that the market may still be holding in its queue.
// Until it has, the intent stays unsettled, so that another process would see to it.
func (c *controller) withdrawStart(ctx context.Context, m *market) error {
	id := c.Intent.Instance
	if err := m.Provider.Stop(ratelimit.For(ctx, ratelimit.Stop), id); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if _, err := c.powerOff(ctx, m, id, true); err != nil && ctx.Err() == nil {
		c.emit(&event.Billing{Instance: id, Reason: msg.StartNotWithdrawn.With("instance", id, "detail", err)})
		return departure{msg.StatusFailed}
	}
	return ctx.Err()
}

func rentalOf(find hunt.Find) model.Rental {
	rental := model.Rental{
		Host: find.Host, Region: find.Region, GPU: find.Model.Name, GPUs: find.GPUs,
		MemoryMiB: int(find.Model.MemoryBytes >> 20), Image: find.Image, Price: cmp.Or(find.Bid, find.Price), Extra: find.DiskPrice,
		Discounted: find.Discounted, Erases: stopErases(find.Watch.Account.Provider.Traits(), find.Discounted),
	}
	if find.Spot {
		rental.MinBid = find.Price
	}
	if find.Claim != nil {
		rental.Instance = find.Claim.ID
	}
	if original := find.Original; original != nil {
		rental.Clone = model.Clone{Of: original.ID, Price: original.Price, PaidDiskBytes: original.PaidDiskBytes}
	}
	return rental
}
