package market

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
	// tokenRest lets the old token's requests leave the minute: the rate limit counts by token, and the market by account.
	tokenRest = 61 * time.Second
)

// errNewToken ends a hunt so that an account that has dropped out can join the next.
var errNewToken = errors.New("there is a new token")

// AwaitsToken reports whether a new token would mend err, and nothing is lost by waiting for one.
func (h *Hunter) AwaitsToken(err error) bool {
	return errors.Is(err, provider.ErrCredentials) && h.as.Purpose == Work && h.as.Pool.MayOrder() && !h.as.Owner.Stopping()
}

// AwaitToken returns once any market has a new token, or else when the hunt would have ended.
func (h *Hunter) AwaitToken(ctx context.Context, refusal error) error {
	h.tellRefusal(msg.From(refusal))
	request := h.as.Request
	timeout := request.Timeout // checkInTime does not always go by it in a run with a deadline
	if request.MaxRetries > 0 && !request.HasDeadline() {
		timeout = tokenRest + hunt.Lasts(request.MaxRetries, h.as.All[0].Limiter.Spacing(), request.Eager)
	}
	for {
		if err := clock.Sleep(ctx, tokenPoll); err != nil {
			return err
		}
		if err := h.checkInTime(); err != nil {
			return err
		}
		if h.renewTokens(h.as.All) {
			return nil
		}
		if timeout > 0 && time.Since(h.tokenRefusedAt) > timeout {
			return msg.NoNewToken.With()
		}
	}
}

func (h *Hunter) tellRefusal(refusal *msg.Message) {
	h.tokenRefusedAt = time.Now()
	h.as.Log.Warn(msg.TokenAwaited.With("detail", refusal))
}

// mindTokens takes an event of a hunt on several markets, and tells the user of a refused token.
// It reports whether a market that has dropped out of the hunt now has a new token.
func (h *Hunter) mindTokens(body event.Body) (renewed bool) {
	if warning, ok := body.(*event.Warning); ok && warning.Cause != nil && errors.Is(warning.Message, provider.ErrCredentials) {
		h.tellRefusal(warning.Cause)
	}
	return h.renewTokens(slices.DeleteFunc(slices.Clone(h.as.All), func(m *Market) bool {
		return slices.ContainsFunc(h.main.Watches, func(w *hunt.Watch) bool { return w.Account.Name == m.Name })
	}))
}

// renewTokens reports whether it has given any of the markets a new token.
func (h *Hunter) renewTokens(markets []*Market) (renewed bool) {
	if time.Since(h.tokenRefusedAt) < tokenRest {
		return false
	}
	for _, m := range markets {
		if fresh := h.as.withNewToken(m); fresh != nil {
			h.as.adopt(m, fresh)
			renewed = true
		}
	}
	return renewed
}

// withNewToken opens a market's account anew, if the user has given it another token. Otherwise it returns nil.
func (as *Accounts) withNewToken(m *Market) *account.Account {
	cfg, err := as.Env.Config(as.Config.Path)
	if err != nil { // it may be half edited
		return nil
	}
	entry, err := cfg.Account(m.Name)
	sameMarket := entry.Provider == m.Config.Provider && entry.BaseURL == m.Config.BaseURL
	if err != nil || entry.Token == m.Config.Token || !sameMarket {
		return nil
	}
	fresh, err := as.Env.OpenAccount(cfg, m.Name, as.Log.AppendNotice)
	if err != nil {
		return nil
	}
	return fresh
}

func (as *Accounts) adopt(m *Market, fresh *account.Account) {
	m.Account, as.tokenChanged = fresh, true
	as.Log.Notice(msg.TokenRenewed.With("account", m.Name))
}

// listWithAnyToken lists an account's instances. A pool with a machine there takes a new token up, so that it can still end the bill,
// but only one that sees the machine: to another account's token it would seem gone.
func (as *Accounts) listWithAnyToken(ctx context.Context, m *Market) ([]provider.Claim, error) {
	instances, refusal := m.Provider.Claims(ctx)
	l := as.Pool.Live()
	if !errors.Is(refusal, provider.ErrCredentials) || l == nil || l.Account != m.Name {
		return instances, refusal
	}
	fresh := as.withNewToken(m)
	if fresh == nil || fresh.Limiter.Account == m.uselessToken {
		return nil, refusal
	}
	if err := clock.Sleep(ctx, tokenRest); err != nil {
		return nil, err
	}
	instances, err := fresh.Provider.Claims(ctx)
	if _, listed := findInstance(instances, l.Instance); err == nil && listed {
		l.Identity = fresh.Limiter.Account
		as.adopt(m, fresh)
		return instances, nil
	}
	if transient(err) {
		return nil, err
	}
	m.uselessToken = fresh.Limiter.Account
	return nil, refusal
}

// CheckSeen refuses a new token whose listing lacks the machine of an open run on that account.
// It may be another account's, and the run would take its machine for gone.
func CheckSeen(book *ledger.Ledger, account string, listed []provider.Claim) error {
	open, err := book.Recent(0)
	if err != nil {
		return err
	}
	for _, run := range open {
		if l := run.Live(); l != nil && l.Account == account && l.Instance != "" {
			if _, seen := findInstance(listed, l.Instance); !seen {
				return msg.LoginBlind.With("instance", l.Instance, "run", run.ID)
			}
		}
	}
	return nil
}
