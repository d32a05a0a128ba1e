package market

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// wakeTimeout is how long a machine gets to come back after its bid was raised.
const wakeTimeout = 3 * time.Minute

// Outbid reports whether the market shows a higher bid for an instance's cards.
func Outbid(instance provider.Claim) bool {
	return instance.Spot && instance.MinBid.Amount > instance.Price.Amount
}

// Bid is the bid that holds a spot rental.
type Bid struct{ r *Rental }

// Bid returns the rental's bid.
func (r *Rental) Bid() Bid { return Bid{r} }

// Raise returns the bid that wins an outbid machine back, or zero if that would be too dear.
func (b Bid) Raise(instance provider.Claim) bidding.Money {
	l, as := b.r.Lease, b.r.as
	limit, err := b.r.limit()
	// With a budget, the bid is raised only while this process is attached: otherwise the agent would go on counting at the old price.
	agentUnaware := as.hasBudget() && l.Boot != "" && !b.r.contact.Attached(as.Env.Now())
	if err != nil || !l.MayStop() || !l.Wakes || agentUnaware {
		return bidding.Money{}
	}
	raised := l.Rental
	raised.Price = limit.At(as.Env.Now(), instance.MinBid)
	raised.Price.Amount = min(raised.Price.Amount, l.Ceiling.Amount)
	wins := raised.Price.Amount >= instance.MinBid.Amount
	if !wins || as.Pool.Plan.DearerThanOnDemand(raised.Price, as.Config.Rates()) || as.Meter().CheckAffordable(raised) != nil {
		return bidding.Money{}
	}
	return raised.Price
}

// WinBack raises the bid, and reports whether the machine has come back on.
func (b Bid) WinBack(ctx context.Context, instance provider.Claim) bool {
	l, bid := b.r.Lease, b.Raise(instance)
	if bid.IsZero() {
		return false
	}
	back, misses := false, 0
	b.set(ctx, instance, bid)
	err := b.r.as.awaitListing(ctx, b.r.Market, ratelimit.Reconcile, wakeTimeout, func(instances []provider.Claim, _ time.Time) (bool, error) {
		instance, listed := findInstance(instances, l.Instance)
		misses++
		if listed {
			misses = 0
		}
		back = instance.State == provider.Running && instance.Login.Port != 0
		// While the machine is coming back, the market may list a minimum just above our own bid.
		// That means outbid only if the machine is off.
		outbidAgain := !IsOn(instance) && instance.MinBid.Amount > l.Price.Amount
		if back || misses >= 2 || outbidAgain {
			return true, nil
		}
		raiseLost := instance.State.Off() && !instance.Price.IsZero() && instance.Price.Amount < instance.MinBid.Amount
		if raiseLost && b.allowed(instance, bid) {
			b.set(ctx, instance, bid)
		}
		return false, nil
	})
	if !back || err != nil {
		return false
	}
	b.r.login, l.OffSince = nil, time.Time{}
	return true
}

// allowed reports whether a bid is within the limit of this moment.
func (b Bid) allowed(instance provider.Claim, bid bidding.Money) bool {
	limit, err := b.r.limit()
	return err == nil && bid.Amount <= limit.At(b.r.as.Env.Now(), instance.MinBid).Amount
}

// set changes the bid, and reports whether the market accepted it.
// So that the cost is never underestimated, a higher bid is recorded before it is sent, and a lower one only once it is accepted.
func (b Bid) set(ctx context.Context, instance provider.Claim, bid bidding.Money) bool {
	l, m, as := b.r.Lease, b.r.Market, b.r.as
	change := &event.Bid{Instance: l.Instance, Price: event.Price(bid), Before: instance.Price.Or(l.Price).Amount, MinBid: instance.MinBid.Amount}
	if bid.Amount > l.Price.Amount {
		l.Reprice(as.Env.Now(), bid)
		as.Log.Commit()
	}
	slot, err := m.Limiter.Reserve(ctx, ratelimit.Order)
	if err != nil || bid.Amount > change.Before && !b.allowed(instance, bid) { // the wait may have crossed into a cheaper hour
		return false
	}
	if err := m.setBid(slot, instance, bid); err != nil {
		if ctx.Err() == nil {
			as.Log.Warn(msg.BidNotChanged.With("instance", l.Instance, "detail", err))
		}
		return false
	}
	l.MinBid = instance.MinBid
	if bid != l.Price {
		l.Reprice(as.Env.Now(), bid)
	}
	as.Log.Emit(change)
	return true
}

func (m *Market) setBid(ctx context.Context, instance provider.Claim, bid bidding.Money) error {
	return m.Provider.(provider.Bidder).SetBid(ctx, instance, bid) //nolint:forcetypeassert // it has taken a bid before
}

// followTariff changes a running machine's bid when the tariff enters another period.
func (b Bid) followTariff(ctx context.Context, client agent.Client) {
	const retryAfter = 30 * time.Second
	l, as := b.r.Lease, b.r.as
	if !l.Spot() || as.Owner.Stopping() || !l.MayStop() || time.Since(b.r.bidTried) < retryAfter {
		return
	}
	limit, err := b.r.limit()
	if err != nil || limit.Tariff == nil || limit.Tariff.At(as.Env.Now()) == limit.Tariff.At(l.BidAt) {
		return
	}
	b.r.bidTried = time.Now()
	instance, fresh := b.standing(ctx)
	now := as.Env.Now()
	next := *l
	next.Price = b.forPeriod(limit, instance, fresh, now)
	next.Ceiling = as.ceiling(b.r.Market, next.Price)
	// Tell the agent of a higher price before raising the bid, so that it never counts the budget at too low a price.
	if next.Price.Amount > l.Price.Amount && b.sendLimits(ctx, client, &next) != nil {
		return
	}
	if next.Price != l.Price && !b.set(ctx, instance, next.Price) {
		return
	}
	l.BidAt, l.Ceiling = now, next.Ceiling
	as.Log.Commit()
	b.SendLimits(ctx, client)
}

// standing returns the instance with its present bid and the lowest winning bid. fresh is set if that minimum has just come from the market.
func (b Bid) standing(ctx context.Context) (instance provider.Claim, fresh bool) {
	l := b.r.Lease
	instance = provider.Claim{ID: l.Instance, GPUs: l.GPUs, Spot: true, Price: l.Price, MinBid: l.MinBid}
	instances, _ := b.r.list(ratelimit.For(ctx, ratelimit.Reconcile)) // if this fails, the last known minimum serves
	// While we hold the machine, the market may list our own bid, or just above it, as the minimum. Only a lower minimum is believed.
	listed, _ := findInstance(instances, l.Instance)
	fresh = !listed.MinBid.IsZero() && listed.MinBid.Amount < l.Price.Amount
	if fresh {
		instance.MinBid = listed.MinBid
	}
	return instance, fresh
}

// forPeriod returns a running machine's bid for a new period of the tariff. A learned bid depends on the market's minimum.
// If that is out of date, the bid is lowered no further than the price history expects for this hour.
func (b Bid) forPeriod(limit bidding.Limit, instance provider.Claim, freshMinimum bool, now time.Time) bidding.Money {
	bid := limit.At(now, instance.MinBid)
	if b.r.as.Request.Tariff == job.Learned && !freshMinimum {
		expected := limit.Tariff.At(now).Price(bidding.Money{})
		bid.Amount = max(bid.Amount, min(expected.Amount, instance.Price.Amount))
	}
	return bid
}

// SendLimits tells the agent what the budget leaves at the present bid. If that fails, it stops a little early.
func (b Bid) SendLimits(ctx context.Context, client agent.Client) {
	_ = b.sendLimits(ctx, client, b.r.Lease)
}

func (b Bid) sendLimits(ctx context.Context, client agent.Client, l *model.Lease) error {
	if !l.Spot() || !b.r.as.hasBudget() {
		return nil
	}
	return client.SetLimits(ctx, b.r.as.Meter().Of(l))
}

// drop lowers a stopped spot machine's bid, so that it cannot win its host back and bill again.
// It is not known whether the stop alone prevents that.
func (b Bid) drop(ctx context.Context, instance provider.Claim) error {
	const maxRefusals = 4 // one may be a transient fault
	m := b.r.Market
	for began, refusals := time.Now(), 0; ; {
		err := m.setBid(ratelimit.For(ctx, ratelimit.Stop), instance, bidding.Money{})
		if errors.Is(err, provider.ErrRefused) {
			refusals++
		}
		// If the market keeps refusing so low a bid, give up: the machine has been stopped in any case.
		if err == nil || errors.Is(err, provider.ErrNotFound) || refusals == maxRefusals {
			return nil
		}
		if errors.Is(err, provider.ErrCredentials) || time.Since(began) > outageTimeout || clock.Sleep(ctx, 2*m.PollInterval()) != nil {
			return m.Explain(err)
		}
	}
}

// HostOnOffer reports whether a newcomer could bid for the cards that a stopped spot instance had.
func (b Bid) HostOnOffer(ctx context.Context, instance provider.Claim) (bool, error) {
	const anyDisk = 1 << 30
	ctx = ratelimit.For(ctx, ratelimit.Reconcile)
	l := b.r.Lease
	request := provider.Request{Models: []string{l.GPU}, GPUs: l.GPUs, Image: l.Image, DiskBytes: anyDisk, Spot: true}
	if l.Region != "" {
		request.Regions = []string{l.Region}
	}
	search, err := b.r.Market.Provider.Search(ctx, request)
	if err != nil {
		return false, err
	}
	page, err := search.Look(ctx, 1)
	return slices.ContainsFunc(page.Offers, func(offer provider.Offer) bool {
		return offer.Host == instance.Host && offer.Idle >= l.GPUs && offer.Obstacle != provider.Closed
	}), err
}
