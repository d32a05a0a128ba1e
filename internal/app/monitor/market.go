package monitor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	checkEvery = 10 * time.Minute
	// maxFailures in a row take some hours, and are reported even if each is transient.
	maxFailures = 24
)

// market is one account that rents machines out. Its chores run side by side.
type market struct {
	*Monitor
	*account.Account
	failures atomic.Int32
}

func (k *Monitor) openMarket(name string) (*market, error) {
	opened, err := k.env.OpenAccount(k.options.Config(), name, func(*msg.Message) {}) // no remarks: nobody is waiting for this account
	return &market{Monitor: k, Account: opened}, err
}

func (m *market) checkToken(context.Context) time.Duration {
	end := m.Expires()
	step, reached := stepOf(end.Sub(m.Clock.Now()), 7*day, day, 0)
	switch told := key("token", m.Limiter.Account, step); {
	case end.IsZero() || !reached:
	case step > 0:
		m.announcer.once(m.Name, msg.TokenExpires.With("account", m.Name, "time", end.Local()), told)
	default:
		m.announcer.once(m.Name, msg.TokenExpired.With("account", m.Name, "time", end.Local()), told)
	}
	return checkEvery
}

// ask makes a call that only reads, and tells of a permanent failure. It makes no call with a token that has expired.
func ask[T any](ctx context.Context, m *market, call func(context.Context) (T, error)) (result T, ok bool) {
	if end := m.Expires(); !end.IsZero() && !m.Clock.Now().Before(end) {
		return result, false
	}
	result, err := call(ratelimit.For(ctx, ratelimit.Poll)) // so that busy hunts do not starve it
	if err == nil {
		m.failures.Store(0)
	} else if ctx.Err() == nil && (m.failures.Add(1) >= maxFailures || errors.Is(err, provider.ErrCredentials)) {
		m.unwatched(m.Name, m.Explain(err))
	}
	return result, err == nil
}
