package market

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// maxCloneFailures end the cloning. The wait for the instance's own host goes on.
const maxCloneFailures = 3

// Orders takes what a hunter has found. It has the only calls that spend money.
type Orders struct {
	as     *Accounts
	hunter *Hunter
}

// Orders returns the orders for what this hunter finds.
func (h *Hunter) Orders() Orders { return Orders{h.as, h} }

// Take tries to get the machine that the hunt has found.
// If it returns nil, the pool has a lease or a pending order, or someone else was quicker.
func (o Orders) Take(ctx context.Context, find hunt.Find) error {
	defer find.Watch.Record()
	m := o.as.Named(find.Watch.Account.Name)
	o.as.Pool.Allowance = model.Allowance{} // drop the last lease's allowance, which has gone back to the other pools
	if err := o.as.Meter().CheckAffordable(o.as.RentalOf(find)); err != nil {
		return err
	}
	if find.Running() {
		_, err := o.unlessTaken(ctx, m, find, func() error { return o.borrow(m, find) })
		return err
	}
	if find.Claim != nil && find.Claim.WithoutGPU {
		o.as.Log.Emit(find.Poll, &event.Notice{Message: msg.Restarting.With("instance", find.Claim.ID)})
		if _, err := o.as.newStop(m, find.Claim.ID, true).run(ctx); err != nil {
			return err
		}
		find.Poll = nil
	}
	return o.order(ctx, m, find)
}

func (o Orders) order(ctx context.Context, m *Market, find hunt.Find) error {
	var seen []event.Body
	if find.Poll != nil && !find.Blind {
		seen = append(seen, find.Poll)
	}
	waiting, cancel := context.WithTimeout(ctx, o.maxWait())
	defer cancel()
	slot, err := o.reserve(waiting, m, find)
	if err != nil { // unless it is interrupted, the hunt polls again or gives up
		o.as.Log.Emit(seen...)
		return ctx.Err()
	}
	defer func() {
		if !find.Blind && o.as.Pool.MayOrder() {
			m.Limiter.OrderFailed()
		}
	}()

	// The wait for the slot may have crossed into another period of the tariff, or out of the window.
	now, limit := o.as.Env.Now(), find.Watch.Limit.For(find.Model.Name)
	if scope := o.as.Owner.Scope(); scope.Why != nil && now.After(scope.Ends) {
		return scope.Why
	}
	if find.GPUs > 0 && !find.Unpriced() && !limit.Allows(now, find.Price) {
		o.as.Log.Emit(seen...)
		o.hunter.huntOf(find).Missed(find)
		return nil
	}
	if find.Claim == nil && slices.Contains(o.as.hostsOfOwnBids(), find.Host) { // another of the user's runs has just bid for this host
		return nil
	}
	if find.Spot {
		find.Bid = limit.At(now, find.Price)
	}
	written, err := o.unlessTaken(ctx, m, find, func() error { return o.writeDown(m, find, now) })
	if !written {
		return err
	}

	// Once the order is sent, its answer is awaited even after Ctrl-C, because it may have made an instance.
	id, err := o.send(context.WithoutCancel(slot), m, find)
	o.as.Log.Emit(seen...)
	if err != nil {
		return o.notWon(ctx, m, find, id, err)
	}
	o.hunter.huntOf(find).Answered(find)
	o.won(id, find.Claim != nil && find.Claim.StopsAt.After(m.Clock.Now()))
	return nil
}

// maxWait is how long an order may wait for the rate limit: until its offer is stale, or the hunt's time is over.
func (o Orders) maxWait() time.Duration {
	const offerLasts = 2 * time.Minute
	if ends := o.as.Owner.Scope().Ends; !ends.IsZero() {
		return min(offerLasts, max(ends.Sub(o.as.Env.Now()), 0)+2*time.Second) // a find of the last moment is still ordered
	}
	return offerLasts
}

// reserve waits until the rate limit lets an order be sent. Where only an order reveals the stock, it gets the low rank of a poll.
func (o Orders) reserve(ctx context.Context, m *Market, find hunt.Find) (context.Context, error) {
	reserve := func(ctx context.Context) (context.Context, error) {
		return m.Limiter.ReserveOrder(ctx, o.as.SharesListings)
	}
	if find.Blind {
		reserve = func(ctx context.Context) (context.Context, error) { return m.Limiter.Reserve(ctx, ratelimit.Hunt) }
	}
	if m.Traits().OrderGap == 0 {
		return reserve(ctx)
	}
	// A market that wants a gap between orders also refuses two requests within a second, and the poll has only just been answered.
	if err := clock.Sleep(ctx, time.Second); err != nil {
		return nil, err
	}
	// The extra second allows for uneven delays on the way. Two processes may still order at once, and the market then throttles one.
	env, gap, key := o.as.Env, m.Traits().OrderGap+time.Second, "order "+m.Limiter.Account
	for env.Now().Sub(env.Ledger.Marked(key)).Abs() < gap {
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
	slot, err := reserve(ctx)
	o.as.Log.CheckWrite(env.Ledger.Mark(key, env.Now()))
	return slot, err
}

// writeDown records the order as pending. If that fails, the call is not made.
func (o Orders) writeDown(m *Market, find hunt.Find, now time.Time) error {
	pool := o.as.Pool
	if !pool.MayOrder() {
		return msg.ForbiddenMove.With("detail", "a pool that is "+string(pool.State)+" and may hold a machine cannot order another")
	}
	previous := pool.Order
	order := &model.Order{Number: 1, Created: now, Account: m.Name, Identity: m.identity(), Rental: o.as.RentalOf(find), State: model.OrderPending}
	if previous != nil {
		order.Number += previous.Number
	}
	if clones, ok := find.Watch.Source.(*hunt.Clones); ok {
		m.remember(clones.Listing)
	}
	if find.Claim == nil {
		order.Name, order.Existing = pool.OrderName(order.Number), slices.Clone(m.existing)
	}
	pool.Order = order
	if err := o.as.Log.Save(); err != nil {
		pool.Order = previous
		return err
	}
	o.as.orderedAt, o.hunter.unanswered = time.Now(), nil
	return nil
}

//nolint:forcetypeassert // the hunt was opened only with the abilities that its finds need
func (o Orders) send(ctx context.Context, m *Market, find hunt.Find) (id string, err error) {
	switch {
	case find.Original != nil:
		return o.sendClone(ctx, find)
	case find.Claim == nil:
		return find.Watch.Source.(*hunt.Market).Search.Acquire(ctx, find.Offer, o.as.Pool.Order.Name)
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

func (o Orders) sendClone(ctx context.Context, find hunt.Find) (string, error) {
	clones, _ := find.Watch.Source.(*hunt.Clones)
	id, err := clones.Hosts.Search.Acquire(ctx, find.Offer, o.as.Pool.Order.Name)
	if err == nil || errors.Is(err, provider.ErrNoCapacity) || provider.Undone(err) && transient(err) {
		return id, err
	}
	clones.Failures++
	if clones.Failures >= maxCloneFailures {
		clones.Over = true
		o.as.Log.Warn(msg.CloningGivenUp.With("instance", find.Original.ID, "detail", err))
	}
	return id, err
}

// won opens the lease of an order that has made, or started, that instance.
func (o Orders) won(id string, usersTimer bool) {
	l := o.leaseFor(id)
	l.Timer.UsersOwn = usersTimer
	o.open(l, &event.Ordered{Machine: l.Describe(l.Account), Image: l.Image})
}

func (o Orders) leaseFor(id string) *model.Lease {
	order := o.as.Pool.Order
	m := o.as.Named(order.Account)
	l := &model.Lease{
		State: model.Booting, Account: order.Account, Rental: order.Rental, Ownership: model.Created, Began: order.Created, Wakes: m.Traits().BootScript != "",
	}
	if order.Instance != "" {
		l.Ownership, l.Reused = model.PoweredOn, o.as.mayOwn()
	} else if order.Clone.Of != "" {
		l.Ownership, l.State = model.Cloned, model.Copying
	}
	order.State, l.Instance, m.existing = model.OrderWon, id, append(m.existing, id)
	return l
}

// mayOwn reports whether an existing instance that this pool takes is one that snipe has made, and not one that the user has named.
func (as *Accounts) mayOwn() bool { return len(as.Request.Instances) == 0 || as.Request.MadeBySnipe }

func (o Orders) open(l *model.Lease, news ...event.Body) {
	if l.Spot() {
		l.BidAt, l.Ceiling = l.Began, o.as.ceiling(o.as.Named(l.Account), l.Price)
	}
	l.Identity = o.as.Named(l.Account).identity()
	o.as.Owner.Open(l)
	o.as.Log.Emit(news...)
}

func (o Orders) notWon(ctx context.Context, m *Market, find hunt.Find, id string, err error) error {
	mayStillWake := provider.Undone(err) && find.Claim != nil && find.Spot // a raised bid alone may start it
	switch {
	case find.Claim == nil && id != "": // the refusal has left an instance behind
		o.hunter.huntOf(find).Missed(find)
		left := o.leaseFor(id)
		left.State, left.OffSince, left.Delete = model.Stopping, left.Began, o.as.Owner.NeverUsed(id)
		o.open(left, &event.Notice{Message: msg.RefusalLeft.With("detail", err, "instance", id)})
		return nil
	case errors.Is(err, provider.ErrQueued), mayStillWake:
		if err := o.withdrawStart(ctx, m); err != nil {
			return err
		}
		if errors.Is(err, provider.ErrQueued) {
			err = provider.ErrNoCapacity
		}
	case !provider.Undone(err):
		o.hunter.unanswered = &failedOrder{o.hunter.huntOf(find), find, err}
		o.hunter.huntOf(find).Missed(find)
		o.as.Log.Warn(msg.OutcomeUnknown.With("detail", err, "duration", reconcileTime))
		return nil
	}
	o.as.Pool.Order.State = model.OrderRefused
	return o.refused(find, err)
}

// refused decides whether an account that said no is worth asking again.
func (o Orders) refused(find hunt.Find, err error) error {
	hunted := o.hunter.huntOf(find)
	switch retryAfter, transient := account.Transient(err); {
	case transient:
		hunted.Unanswered(find, err, retryAfter)
		return nil
	case errors.Is(err, provider.ErrNoCapacity):
		hunted.Answered(find)
	case errors.Is(err, provider.ErrCredentials), errors.Is(err, provider.ErrNoFunds):
		return hunted.Drop(find.Watch, err)
	default:
		hunted.Missed(find)
		o.as.Log.Notice(msg.LostRace.With("host", find.Host, "detail", err))
		return o.count(failedOrder{hunted, find, err})
	}
	hunted.Missed(find)
	if find.Blind && errors.Is(err, provider.ErrNoCapacity) {
		o.as.Log.Emit(find.Poll)
	} else {
		o.as.Log.Notice(msg.LostRace.With("host", find.Host, "detail", err))
	}
	return nil
}

// failedOrder is an order that was neither won nor lost to a rival.
type failedOrder struct {
	hunt *hunt.Hunt
	find hunt.Find
	err  error
}

// count records an order that had no effect as a failure of its host. It returns an error once the hunt should give up.
func (o Orders) count(failed failedOrder) error {
	switch {
	case failed.find.Original != nil: // sendClone counts the failures of clones
		return nil
	// Only a job's hunt keeps trying, because a fetch or a keep-alive must come to an end.
	case provider.HasUnknownCode(failed.err) && o.as.Purpose == Work:
		failed.hunt.RefusedWithUnknownCode(failed.find, failed.err)
		return nil
	case provider.Undone(failed.err):
		return failed.hunt.Refused(failed.find, failed.err)
	}
	return failed.hunt.Void(failed.find, msg.OrdersUnanswered.With("count", hunt.MaxRefusals, "detail", failed.err))
}

// withdrawStart cancels a power-on that the market may still be holding in its queue.
// Until it has, the order stays pending, so that another process would see to it.
func (o Orders) withdrawStart(ctx context.Context, m *Market) error {
	id := o.as.Pool.Order.Instance
	if err := m.Provider.Stop(ratelimit.For(ctx, ratelimit.Stop), id); err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if _, err := o.as.newStop(m, id, true).run(ctx); err != nil && ctx.Err() == nil {
		o.as.Log.Emit(&event.Billing{Instance: id, Reason: msg.StartNotWithdrawn.With("instance", id, "detail", err)})
		return step.Detach{Status: msg.StatusFailed}
	}
	return ctx.Err()
}

// RentalOf describes what taking a find would rent.
func (as *Accounts) RentalOf(find hunt.Find) model.Rental {
	rental := model.Rental{
		Host: find.Host, Region: find.Region, GPU: find.Model.Name, GPUs: find.GPUs,
		MemoryMiB: int(find.Model.MemoryBytes >> 20), Image: find.Image, Price: find.Bid.Or(find.Price), Extra: find.DiskPrice,
		Discounted: find.Discounted, Erases: as.Named(find.Watch.Account.Name).StopErases(find.Discounted),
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
