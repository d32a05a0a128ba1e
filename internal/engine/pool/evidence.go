package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// judgePowerOff deals with a machine that went off before its job had ended, by what the market says of it.
// witnessed is set if this process saw it go. If it did not, the market's present state may have come about later.
func (c *controller) judgePowerOff(ctx context.Context, claim provider.Claim, witnessed bool) error {
	claim, off, err := c.awaitFinalState(ctx, claim)
	if err != nil || !off {
		return err
	}
	// A job that switches its own machine off leaves it looking like one that was taken away.
	suspect := c.PowerOff != "" && c.Live().Go
	switch a := c.Live(); {
	case beaten(claim) && (witnessed || !suspect):
		return c.outbid(ctx, claim, witnessed)
	case claim.State == provider.Failed:
		c.lose(ctx, msg.WentOff.With("instance", a.Instance, "status", cmp.Or(claim.Status, "?")), !suspect)
		return nil
	case claim.ID == "":
	case a.Discounted && claim.State == provider.Stopped && !suspect:
		// Its renter can only delete such a machine, so the market has stopped it, unless the job did so by means that preflight missed.
		c.lose(ctx, msg.Reclaimed.With("instance", a.Instance), false)
		return nil
	case a.Spot() && (witnessed || !suspect):
		return c.judgeStoppedBid(ctx, claim, witnessed && !suspect)
	}
	return c.endSwitchedOff(ctx, claim)
}

// awaitFinalState waits while a machine is going down, because only the state that it ends in tells a failure from a stop.
func (c *controller) awaitFinalState(ctx context.Context, claim provider.Claim) (_ provider.Claim, off bool, err error) {
	const patience = 2 * time.Minute
	off = true
	for deadline := time.Now().Add(patience); off && claim.State == provider.Stopping && time.Now().Before(deadline); {
		if c.peeking {
			c.commit()
			return claim, true, errCaughtUp
		}
		if err := clock.Sleep(ctx, c.market().pollEvery()); err != nil {
			return claim, true, err
		}
		claim, off = c.observeAgain(ctx, claim)
	}
	return claim, off, nil
}

// observeAgain asks about a machine that was found off. If the market no longer shows it so, the attempt goes on as before.
func (c *controller) observeAgain(ctx context.Context, before provider.Claim) (_ provider.Claim, off bool) {
	err := c.observe(ctx)
	if now, ok := errors.AsType[machineOff](err); ok {
		return now.claim, true
	}
	if err != nil && !errors.Is(err, errNotRunning) {
		return before, true
	}
	a := c.Live()
	a.OffSince, a.LogCut = time.Time{}, false
	c.commit()
	return before, false
}

// judgeStoppedBid tells a spot machine whose host went to an on-demand renter from one that was switched off.
// Both are listed alike, but only the second leaves its cards on offer. Offers may lag, so one poll proves nothing.
// proves is set if a host that is taken now shows that this is why the machine went off.
func (c *controller) judgeStoppedBid(ctx context.Context, claim provider.Claim, proves bool) error {
	const pollsNeeded, maxPolls, between = 2, 6, 15 * time.Second
	a := c.Live()
	for polls, taken := 1, 0; ; polls++ {
		offered, err := c.hostOnOffer(ctx, claim)
		if err == nil && !offered {
			taken++
		}
		if taken == pollsNeeded {
			c.lose(ctx, msg.Reclaimed.With("instance", a.Instance), proves)
			return nil
		}
		if err := clock.Sleep(ctx, between); err != nil {
			return err
		}
		// A rival may have come and gone, and the machine be on its way back.
		var off bool
		claim, off = c.observeAgain(ctx, claim)
		switch {
		case !off:
			return nil
		case beaten(claim):
			return c.outbid(ctx, claim, proves)
		case offered, claim.ID == "", polls == maxPolls:
			return c.endSwitchedOff(ctx, claim)
		}
	}
}

// hostOnOffer reports whether a newcomer could bid for the cards that the claim had.
func (c *controller) hostOnOffer(ctx context.Context, claim provider.Claim) (bool, error) {
	const anyDisk = 1 << 30
	ctx = ratelimit.For(ctx, ratelimit.Reconcile)
	a := c.Live()
	request := provider.Request{Models: []string{a.GPU}, GPUs: a.GPUs, Image: a.Image, DiskBytes: anyDisk, Spot: true}
	if a.Region != "" {
		request.Regions = []string{a.Region}
	}
	search, err := c.market().Provider.Search(ctx, request)
	if err != nil {
		return false, err
	}
	page, err := search.Look(ctx, 1)
	return slices.ContainsFunc(page.Offers, func(offer provider.Offer) bool {
		return offer.Host == claim.Host && offer.Idle >= a.GPUs && offer.Obstacle != provider.Closed
	}), err
}

// awaitVerdict gives the market time to show why the agent was told to end. It returns a machineOff, or nil if the machine stays on.
func (c *controller) awaitVerdict(ctx context.Context) error {
	const patience = 40 * time.Second
	// The agent of a machine that can be pre-empted has waited already.
	for deadline := time.Now().Add(patience); ; {
		err := c.observe(ctx)
		if machineGone(err) {
			return err
		}
		if err == nil && c.Live().Preemptible() || time.Now().After(deadline) {
			return nil
		}
		if err := clock.Sleep(ctx, max(c.market().pollEvery(), patience/8)); err != nil {
			return err
		}
	}
}
