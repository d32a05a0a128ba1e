package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// settleTime is how long a new instance may stay out of the listings.
	settleTime = 2 * time.Minute
	// outagePatience is how long the market may fail to answer while a machine may be billing.
	outagePatience = 10 * time.Minute
)

// settle finds out what an unanswered call did. Only a complete listing, asked for after
// settleTime, shows that it did nothing; until then nothing else is ordered.
func (c *controller) settle(ctx context.Context) error {
	intent, m := c.Intent, c.market()
	var doubts []string
	err := c.watchClaims(ctx, m, ratelimit.Reconcile, outagePatience, func(claims []provider.Claim, asked time.Time) (bool, error) {
		doubts = nil
		for _, claim := range claims {
			if intent.Name != "" && claim.Name == intent.Name {
				c.notice(msg.OrderFound.With("instance", claim.ID))
				c.won(claim.ID, false)
				return true, nil
			} else if c.mayComeFrom(intent, claim) {
				doubts = append(doubts, claim.ID)
			}
		}
		// An instance of doubtful origin does not rule out that ours is still to come.
		return len(doubts) > 0 && intent.Name == "" || c.settledBy(asked), nil
	})
	switch {
	case err != nil && ctx.Err() == nil:
		c.warnOfBill(err)
		return departure{msg.StatusFailed}
	case err != nil || !c.Unsettled():
		return err
	case len(doubts) == 0 && intent.Name == "" && m.traits().Wakes:
		if err := c.withdrawStart(ctx, m); err != nil {
			return err
		}
	}
	c.settled(m, doubts)
	return nil
}

func (c *controller) mayComeFrom(intent *model.Intent, claim provider.Claim) bool {
	if intent.Name == "" {
		return claim.ID == intent.Instance && !claim.State.Off() && claim.WithoutGPU == (intent.GPUs == 0)
	}
	if c.market().traits().Pooled { // it would have had its name
		return false
	}
	// Whether the market stores an order's name is not known, and the user may have ordered too.
	return claim.Host == intent.Host && !slices.Contains(intent.Existing, claim.ID) && !c.namedByAnotherRun(claim)
}

// settledBy reports whether a listing that was asked for then must show what the latest order made.
// The wall clock has no say: one that is put forward would cut the wait short.
func (c *controller) settledBy(asked time.Time) bool { return asked.Sub(c.orderedAt) >= settleTime }

func (c *controller) settled(m *market, doubts []string) {
	switch c.Intent.State = model.Void; {
	case len(doubts) > 0:
		c.Intent.State, c.Intent.Doubts = model.Doubtful, doubts
		c.Outcome = &model.Outcome{Status: msg.StatusFailed, Reason: msg.MayBeOurs.With("instance", doubts)}
		c.reportDoubts()
	case m.refusals >= mostRefusals:
		c.fail(msg.OrdersUnanswered.With("count", m.refusals))
	default:
		m.voidAt = time.Now()
		c.notice(msg.OrderVoid.With())
	}
}

func (c *controller) reportDoubts() {
	var reports []event.Body
	for _, id := range c.Intent.Doubts {
		reports = append(reports, &event.Billing{Instance: id, Reason: msg.MayBeOurs.With("instance", id)})
	}
	c.emit(reports...)
}

// namedByAnotherRun reports whether a claim is provably the order of a snipe on this computer, other than the unsettled one.
func (c *controller) namedByAnotherRun(claim provider.Claim) bool {
	runs, _ := c.env.Ledger.Recent(50) // without them it stays doubtful
	return slices.ContainsFunc(runs, func(run model.State) bool { return made(&run, claim) })
}

// watchClaims lists the account until check is satisfied, or patience has run out.
// check is told when each listing was asked for, by the monotonic clock.
func (c *controller) watchClaims(ctx context.Context, m *market, rank ratelimit.Rank, patience time.Duration, check func([]provider.Claim, time.Time) (bool, error)) error {
	deadline, failures := time.Now().Add(patience), 0
	for {
		asked, wait := time.Now(), m.pollEvery()
		if rank == ratelimit.Poll {
			wait = m.bootPollEvery()
		}
		claims, err := c.listClaims(ratelimit.For(ctx, rank), m)
		if retryAfter, passing := account.Transient(err); ctx.Err() != nil {
			return ctx.Err()
		} else if passing {
			failures++
			wait = max(retryAfter, min(wait<<min(failures, 8), time.Minute))
			c.warn(msg.MarketHiccup.With("account", m.Name, "detail", err, "wait", wait))
		} else if err != nil {
			return m.Explain(err)
		} else if done, err := check(claims, asked); done || err != nil {
			return err
		} else {
			failures = 0
		}
		if asked.After(deadline) {
			return msg.WaitedInVain.With("duration", patience)
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func findClaim(claims []provider.Claim, id string) (provider.Claim, bool) {
	if i := slices.IndexFunc(claims, func(c provider.Claim) bool { return c.ID == id }); i >= 0 {
		return claims[i], true
	}
	return provider.Claim{}, false
}
