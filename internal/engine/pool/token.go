package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// tokenPoll is how often the files are read for a new token. The market is not asked meanwhile.
	tokenPoll = 15 * time.Second
	// tokenRest lets the old token's requests leave the minute: the budget counts by token, and the market by account.
	tokenRest = 61 * time.Second
)

// errNewToken ends a hunt so that an account that has dropped out can join the next.
var errNewToken = errors.New("there is a new token")

// awaitsToken reports whether a new token would mend err, and nothing is lost by waiting for one.
func (c *controller) awaitsToken(err error) bool {
	return errors.Is(err, provider.ErrCredentials) && !c.peeking && !c.isErrand() && c.Live() == nil && !c.Unsettled() && c.Outcome == nil && !c.StopRequested
}

// awaitToken returns once any market has a new token, or else when the hunt would have ended.
func (c *controller) awaitToken(ctx context.Context, refusal error) error {
	c.tellRefusal(msg.From(refusal))
	patience := c.Job.Timeout // which, in a run with a deadline, checkInTime may not go by
	if j := &c.Job; j.MaxRetries > 0 && !j.HasDeadline() {
		patience = tokenRest + hunt.Lasts(j.MaxRetries, c.markets[0].Limiter.Spacing(), j.Eager)
	}
	for {
		if err := clock.Sleep(ctx, tokenPoll); err != nil {
			return err
		} else if err := c.checkInTime(); err != nil {
			return err
		} else if c.renewTokens(c.markets) {
			return nil
		} else if patience > 0 && time.Since(c.tokenRefusedAt) > patience {
			return msg.NoNewToken.With()
		}
	}
}

func (c *controller) tellRefusal(refusal *msg.Message) {
	c.tokenRefusedAt = time.Now()
	c.warn(msg.TokenAwaited.With("detail", refusal))
}

// mindTokens follows a hunt on several markets, and reports whether one that has dropped out has a new token.
func (c *controller) mindTokens(body event.Body) (renewed bool) {
	if warning, ok := body.(*event.Warning); ok && warning.Cause != nil && errors.Is(warning.Message, provider.ErrCredentials) {
		c.tellRefusal(warning.Cause)
	}
	return c.renewTokens(slices.DeleteFunc(slices.Clone(c.markets), func(m *market) bool {
		return slices.ContainsFunc(c.hunter.Watches, func(w *hunt.Watch) bool { return w.Account.Name == m.Name })
	}))
}

// renewTokens reports whether it has given any of the markets a new token.
func (c *controller) renewTokens(markets []*market) (renewed bool) {
	if time.Since(c.tokenRefusedAt) < tokenRest {
		return false
	}
	for _, m := range markets {
		if fresh := c.withNewToken(m); fresh != nil {
			c.adopt(m, fresh)
			renewed = true
		}
	}
	return renewed
}

// withNewToken opens a market's account anew, if the user has given it another token. Otherwise it returns nil.
func (c *controller) withNewToken(m *market) *account.Account {
	cfg, err := c.env.Config(c.config.Path)
	if err != nil { // it may be half edited
		return nil
	}
	entry, err := cfg.Account(m.Name)
	if err != nil || entry.Token == m.Config.Token || entry.Provider != m.Config.Provider || entry.BaseURL != m.Config.BaseURL {
		return nil
	}
	fresh, err := c.env.OpenAccount(cfg, m.Name, c.aside)
	if err != nil {
		return nil
	}
	return fresh
}

func (c *controller) adopt(m *market, fresh *account.Account) {
	m.Account, c.huntsOutdated = fresh, true
	c.notice(msg.TokenRenewed.With("account", m.Name))
}

// claimsOn lists an account's instances. A run with a machine there takes a new token up, so that it can still end the bill,
// but only one that sees the machine: to another account's it would seem gone.
func (c *controller) claimsOn(ctx context.Context, m *market) ([]provider.Claim, error) {
	claims, refusal := m.Provider.Claims(ctx)
	a := c.Live()
	if !errors.Is(refusal, provider.ErrCredentials) || a == nil || a.Account != m.Name || c.peeking {
		return claims, refusal
	}
	fresh := c.withNewToken(m)
	if fresh == nil || fresh.Limiter.Account == m.uselessToken {
		return nil, refusal
	}
	if err := clock.Sleep(ctx, tokenRest); err != nil {
		return nil, err
	}
	claims, err := fresh.Provider.Claims(ctx)
	if _, listed := findClaim(claims, a.Instance); err == nil && listed {
		c.adopt(m, fresh)
		return claims, nil
	} else if passing(err) {
		return nil, err
	}
	m.uselessToken = fresh.Limiter.Account
	return nil, refusal
}

// CheckSeen refuses a new token whose listing lacks the machine of an open run on that account.
// It may be another account's, and the run would take its machine for gone and rent again.
func CheckSeen(book *ledger.Ledger, account string, listed []provider.Claim) error {
	open, err := book.Recent(0)
	if err != nil {
		return err
	}
	for _, state := range open {
		if a := state.Live(); a != nil && a.Account == account && a.Instance != "" {
			if _, seen := findClaim(listed, a.Instance); !seen {
				return msg.LoginBlind.With("instance", a.Instance, "run", state.ID)
			}
		}
	}
	return nil
}
