package market

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// reconcileTime is how long a new instance may stay out of the listings.
	reconcileTime = 2 * time.Minute
	// outageTimeout is how long the market may fail to answer while a machine may be billing.
	outageTimeout = 10 * time.Minute
)

// List lists an account's instances, and stops those of the pool's that have leaked.
func (as *Accounts) List(ctx context.Context, m *Market) ([]provider.Claim, error) {
	instances, err := as.listWithAnyToken(ctx, m)
	if err != nil {
		return nil, err
	}
	m.remember(instances)
	as.Leaks().stopAll(ctx, m, instances)
	return instances, nil
}

// listWithOthers is [Accounts.List] for a wait that a listing of a moment ago serves as well.
func (as *Accounts) listWithOthers(ctx context.Context, m *Market) ([]provider.Claim, error) {
	instances, err := account.RecallWithin(ctx, as.Env.Cache, m.Account, "instances", m.PollInterval()/4, func(ctx context.Context) ([]provider.Claim, error) {
		return as.List(ctx, m)
	})
	if err == nil {
		m.remember(instances)
	}
	return instances, err
}

// listingCheck reports whether a wait is over. asked is when the listing was asked for, by the monotonic clock.
type listingCheck func(instances []provider.Claim, asked time.Time) (done bool, err error)

// awaitListing lists the account until check is satisfied, or the timeout has passed.
func (as *Accounts) awaitListing(ctx context.Context, m *Market, rank ratelimit.Rank, timeout time.Duration, check listingCheck) error {
	deadline, failures := time.Now().Add(timeout), 0
	for {
		asked, wait := time.Now(), m.PollInterval()
		if rank <= ratelimit.Paid {
			wait = m.bootPollInterval()
		}
		list := as.List
		if rank == ratelimit.Paid && as.SharesListings {
			list = as.listWithOthers
		}
		instances, err := list(ratelimit.For(ctx, rank), m)
		switch retryAfter, transient := account.Transient(err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case transient:
			failures++
			wait = max(retryAfter, min(wait<<min(failures, 8), time.Minute))
			as.Log.Warn(msg.MarketHiccup.With("account", m.Name, "detail", err, "wait", wait))
		case err != nil:
			return m.Explain(err)
		default:
			if done, err := check(instances, asked); done || err != nil {
				return err
			}
			failures = 0
		}
		if asked.After(deadline) {
			return msg.WaitedInVain.With("duration", timeout)
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// mustShowOrder reports whether a listing requested at that time is late enough that it must show any instance that the latest order made.
// It uses the monotonic clock, because a wall clock that is put forward would cut the wait short.
func (as *Accounts) mustShowOrder(asked time.Time) bool {
	return asked.Sub(as.orderedAt) >= reconcileTime
}

// sharedListing lists the instances without their passwords, unless any process has done so since maxAge before this call.
func (m *Market) sharedListing(ctx context.Context, maxAge time.Duration) ([]provider.Claim, error) {
	return account.Share(ctx, m.Question("listing"), maxAge, func(ctx context.Context) ([]provider.Claim, error) {
		instances, err := m.Provider.Claims(ctx)
		return account.WithoutPasswords(instances), err
	}, nil)
}
