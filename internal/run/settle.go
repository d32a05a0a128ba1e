package run

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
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
	intent := c.Intent
	err := c.watchClaims(ctx, budget.Reconcile, outagePatience, func(claims []provider.Claim, asked time.Time) (bool, error) {
		doubt := ""
		for _, claim := range claims {
			switch {
			case intent.Name != "" && claim.Name == intent.Name:
				c.notice(msg.OrderFound.With("instance", claim.ID))
				c.won(claim.ID, false)
				return true, nil
			// Whether the market stores an order's name is not known, and the user may have ordered too.
			case intent.Name != "" && claim.Host == intent.Host && !slices.Contains(intent.Existing, claim.ID) && !c.namedByAnotherRun(claim):
				doubt = claim.ID
			case claim.ID == intent.Instance && !claim.State.Off() && !claim.WithoutGPU:
				doubt = claim.ID
			}
		}
		if doubt == "" || intent.Name != "" {
			// An instance of doubtful origin does not rule out that ours is still to come.
			if asked.Sub(intent.Created) < settleTime {
				return false, nil
			}
		}
		c.settled(doubt)
		return true, nil
	})
	if err != nil && ctx.Err() == nil {
		c.warnOfBill(err)
		return departure{msg.StatusFailed}
	}
	return err
}

func (c *controller) settled(doubt string) {
	switch c.Intent.State = ledger.Void; {
	case doubt != "":
		c.Intent.State = ledger.Doubtful
		reason := msg.MayBeOurs.With("instance", doubt)
		c.Outcome = &ledger.Outcome{Status: msg.StatusFailed, Reason: reason}
		c.emit(&event.Billing{Instance: doubt, Reason: reason})
	case c.refusals >= mostRefusals:
		c.fail(msg.OrdersUnanswered.With("count", c.refusals))
	default:
		c.voidAt = c.env.Now()
		c.notice(msg.OrderVoid.With())
	}
}

// namedByAnotherRun reports whether a claim is provably the order of another snipe on this computer.
func (c *controller) namedByAnotherRun(claim provider.Claim) bool {
	runs, _ := c.env.Ledger.Recent(50) // without them it stays doubtful
	return slices.ContainsFunc(runs, func(run ledger.State) bool {
		return run.ID != c.ID && (run.Intent != nil && run.Intent.Name != "" && run.Intent.Name == claim.Name ||
			slices.ContainsFunc(run.Attempts, func(a ledger.Attempt) bool { return a.Instance == claim.ID }))
	})
}

// watchClaims lists the account until check is satisfied, or patience has run out.
// check is told when each listing was asked for.
func (c *controller) watchClaims(ctx context.Context, rank budget.Rank, patience time.Duration, check func([]provider.Claim, time.Time) (bool, error)) error {
	deadline, failures := c.env.Now().Add(patience), 0
	for {
		asked, wait := c.env.Now(), c.pollEvery()
		if rank == budget.Poll {
			wait = c.bootPollEvery()
		}
		claims, err := c.listClaims(budget.For(ctx, rank))
		if retryAfter, passing := account.Passing(err); ctx.Err() != nil {
			return ctx.Err()
		} else if passing {
			failures++
			wait = max(retryAfter, min(wait<<min(failures, 8), time.Minute))
			c.warn(msg.MarketHiccup.With("account", c.Account, "detail", err, "wait", wait))
		} else if err != nil {
			return c.account.Explain(err)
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

// pollEvery spaces the listings that wait for a machine to change.
func (c *controller) pollEvery() time.Duration {
	if c.account == nil {
		return time.Second
	}
	return max(c.account.Budget.Spacing(), 250*time.Millisecond)
}

// bootPollEvery is slower: after a quick win, the minute has only two or three requests left.
func (c *controller) bootPollEvery() time.Duration { return 2 * c.pollEvery() }

// listClaims lists the account, and stops any instance that a void order has made after all.
func (c *controller) listClaims(ctx context.Context) ([]provider.Claim, error) {
	claims, err := c.account.Provider.Claims(ctx)
	if err != nil {
		return nil, err
	}
	void := c.voidNames()
	c.listedAt = c.env.Now()
	c.existing = c.existing[:0]
	for _, claim := range claims {
		c.existing = append(c.existing, claim.ID)
		if !slices.Contains(void, claim.Name) || claim.State.Off() || claim.State == provider.Stopping {
			continue
		}
		if !c.strays[claim.ID] {
			c.strays[claim.ID] = true
			c.emit(&event.Billing{Instance: claim.ID, Reason: msg.LateInstance.With("instance", claim.ID)})
		}
		if claim.State == provider.Running {
			_ = c.account.Provider.Stop(budget.For(ctx, budget.Stop), claim.ID) // the next listing tries again
		}
	}
	return claims, nil
}

// watchForStrays lists the account now and then for an hour after a void order, at times when nothing else would.
func (c *controller) watchForStrays(ctx context.Context) {
	if now := c.env.Now(); now.Sub(c.voidAt) < time.Hour && now.Sub(c.listedAt) >= settleTime {
		c.listedAt = now
		_, _ = c.listClaims(budget.For(ctx, budget.Reconcile)) // tried again in a while
	}
}

func (c *controller) voidNames() []string {
	intents, _ := c.env.Ledger.Intents(c.ID) // this is a second line of defence
	var names []string
	for _, intent := range intents {
		if intent.State == ledger.Void && intent.Name != "" {
			names = append(names, intent.Name)
		}
	}
	return names
}

func findClaim(claims []provider.Claim, id string) (provider.Claim, bool) {
	if i := slices.IndexFunc(claims, func(c provider.Claim) bool { return c.ID == id }); i >= 0 {
		return claims[i], true
	}
	return provider.Claim{}, false
}
