package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// wakePatience is how long a machine gets to come back after its bid was raised.
const wakePatience = 3 * time.Minute

func beaten(claim provider.Claim) bool { return claim.Spot && claim.MinBid.Amount > claim.Price.Amount }

// ceiling is how far a bid may be raised to win its machine back. Beyond that the market as a whole is the better buy,
// and a budget stays close to what the agent has been told.
func (c *controller) ceiling(m *market, bid bidding.Money) bidding.Money {
	limit, _ := c.limitOn(m) // without one nothing is raised
	if bid.Amount *= 2; !limit.Max.IsZero() && (c.Job.Budget.IsZero() || limit.Max.Amount < bid.Amount) {
		return limit.Max
	}
	return bid
}

// raiseFor returns the bid that wins the machine back, or zero if that would be too dear.
func (c *controller) raiseFor(claim provider.Claim) bidding.Money {
	a := c.Live()
	limit, err := c.liveLimit()
	bid := limit.At(c.env.Now(), claim.MinBid)
	bid.Amount = min(bid.Amount, a.Ceiling.Amount)
	// An agent that has not heard from this process reckons the budget at the old price.
	unaware := !c.Job.Budget.IsZero() && a.Boot != "" && !c.attached()
	if err != nil || !c.mayStop() || !a.Wakes || unaware || bid.Amount < claim.MinBid.Amount || c.dearerThanOnDemand(bid) {
		return bidding.Money{}
	}
	raised := a.Rental
	raised.Price = bid
	if c.checkAffordable(raised) != nil {
		return bidding.Money{}
	}
	return bid
}

// outbid wins the machine back if the limit allows, which keeps its disk and its setup. Otherwise it is lost.
func (c *controller) outbid(ctx context.Context, claim provider.Claim, proven bool) error {
	reason := msg.Outbid.With("instance", c.Live().Instance, "min", claim.MinBid)
	if c.Live().Result != nil { // its agent has given the job up, and would not run it again
		c.lose(ctx, reason, proven)
		return ctx.Err()
	}
	if !c.raiseFor(claim).IsZero() {
		c.emit(&event.Lost{Message: msg.LostRaising.With("reason", reason)})
	}
	if !c.winBack(ctx, claim) && ctx.Err() == nil {
		c.lose(ctx, reason, proven)
	}
	return ctx.Err()
}

// winBack raises the bid, and reports whether the machine has come back on.
func (c *controller) winBack(ctx context.Context, claim provider.Claim) bool {
	a, m, bid := c.Live(), c.market(), c.raiseFor(claim)
	if bid.IsZero() {
		return false
	}
	back, misses := false, 0
	c.setBid(ctx, claim, bid)
	err := c.watchClaims(ctx, m, ratelimit.Reconcile, wakePatience, func(claims []provider.Claim, _ time.Time) (bool, error) {
		claim, listed := findClaim(claims, a.Instance)
		if misses++; listed {
			misses = 0
		}
		if back = claim.State == provider.Running && claim.Login.Port != 0; back || misses >= 2 || claim.MinBid.Amount > a.Price.Amount {
			return true, nil
		}
		if claim.State.Off() && !claim.Price.IsZero() && claim.Price.Amount < claim.MinBid.Amount && c.allowed(claim, bid) { // the raise has not arrived
			c.setBid(ctx, claim, bid)
		}
		return false, nil
	})
	if back && err == nil {
		c.login, a.OffSince, a.LogCut = nil, time.Time{}, false
		c.commit()
	}
	return back && err == nil
}

// allowed reports whether a bid is within the limit of this moment.
func (c *controller) allowed(claim provider.Claim, bid bidding.Money) bool {
	limit, err := c.liveLimit()
	return err == nil && bid.Amount <= limit.At(c.env.Now(), claim.MinBid).Amount
}

// setBid reports whether the market took the bid. A higher one counts from before it is sent, a lower one from when it is taken.
func (c *controller) setBid(ctx context.Context, claim provider.Claim, bid bidding.Money) bool {
	a, m := c.Live(), c.market()
	change := &event.Bid{Instance: a.Instance, Price: event.Price(bid), Before: cmp.Or(claim.Price, a.Price).Amount, MinBid: claim.MinBid.Amount}
	if bid.Amount > a.Price.Amount {
		a.Reprice(c.env.Now(), bid)
		c.commit()
	}
	slot, err := m.Limiter.Reserve(ctx, ratelimit.Order)
	if err != nil || bid.Amount > change.Before && !c.allowed(claim, bid) { // the wait may have crossed into a cheaper hour
		return false
	}
	if err := m.Provider.(provider.Bidder).SetBid(slot, claim, bid); err != nil { //nolint:forcetypeassert // it has taken a bid
		if ctx.Err() == nil {
			c.warn(msg.BidNotChanged.With("instance", a.Instance, "detail", err))
		}
		return false
	}
	if a.MinBid = claim.MinBid; bid != a.Price {
		a.Reprice(c.env.Now(), bid)
	}
	c.emit(change)
	return true
}

// followTariff changes a running machine's bid when the tariff enters another period.
func (c *controller) followTariff(ctx context.Context) {
	const retry = 30 * time.Second
	a, m, now := c.Live(), c.market(), c.env.Now()
	if !a.Spot() || c.peeking || c.StopRequested || !c.mayStop() || time.Since(c.bidTried) < retry {
		return
	}
	limit, err := c.liveLimit()
	if err != nil || limit.Tariff == nil || limit.Tariff.At(now) == limit.Tariff.At(a.BidAt) {
		return
	}
	c.bidTried = time.Now()
	claim := provider.Claim{ID: a.Instance, GPUs: a.GPUs, Spot: true, Price: a.Price, MinBid: a.MinBid}
	claims, _ := c.listClaims(ratelimit.For(ctx, ratelimit.Reconcile), m) // then the last known minimum serves
	// While we hold the machine, a minimum at or above our bid may only be the echo of that.
	listed, _ := findClaim(claims, a.Instance)
	fresh := !listed.MinBid.IsZero() && listed.MinBid.Amount < a.Price.Amount
	if fresh {
		claim.MinBid = listed.MinBid
	}
	now = c.env.Now()
	bid := c.bidForPeriod(limit, claim, fresh, now)
	next := *a
	next.Price, next.Ceiling = bid, c.ceiling(m, bid)
	// The agent hears of a dearer hour before it begins.
	if bid.Amount > a.Price.Amount && c.sendLimits(ctx, c.client(), &next) != nil || bid != a.Price && !c.setBid(ctx, claim, bid) {
		return
	}
	a.BidAt, a.Ceiling = now, next.Ceiling
	c.commit()
	_ = c.sendLimits(ctx, c.client(), a) // else it stops a little early, or hears at the next connection
}

// sendLimits tells the agent what the budget leaves at that attempt's bid.
func (c *controller) sendLimits(ctx context.Context, client agent.Client, a *model.Attempt) error {
	if !a.Spot() || c.Job.Budget.IsZero() || c.peeking {
		return nil
	}
	return client.SetLimits(ctx, c.limitsOf(a))
}

// dropBid keeps a stopped spot machine from winning again. Whether the stop alone does that is not known.
func (m *market) dropBid(ctx context.Context, claim provider.Claim) error {
	const mostRefusals = 4 // one may be a passing fault
	for began, refusals := time.Now(), 0; ; {
		err := m.Provider.(provider.Bidder).SetBid(ratelimit.For(ctx, ratelimit.Stop), claim, bidding.Money{}) //nolint:forcetypeassert // it has taken a bid
		if errors.Is(err, provider.ErrRefused) {
			refusals++
		}
		// A market that takes no bid so low has done what it can: the stop stands.
		if err == nil || errors.Is(err, provider.ErrNotFound) || refusals == mostRefusals {
			return nil
		}
		if errors.Is(err, provider.ErrCredentials) || time.Since(began) > outagePatience || clock.Sleep(ctx, 2*m.pollEvery()) != nil {
			return m.Explain(err)
		}
	}
}
