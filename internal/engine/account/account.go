// Package account joins a configured account to its driver and its rate limit.
package account

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/redact"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/tracefile"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// Opener holds what all accounts share.
type Opener struct {
	Drivers   provider.Registry
	Ledger    *ledger.Ledger
	Now       clock.Clock
	Transport http.RoundTripper
	// Trace and Sent may be nil.
	Trace *tracefile.File
	Sent  *ratelimit.Memory
	// Notify is told when a request has to wait long because of the rate limit.
	Notify func(*msg.Message)
}

// Account is ready for use.
type Account struct {
	Name     string
	Config   config.Account
	Provider provider.Provider
	Limiter  *ratelimit.Limiter
	// Clock is the market's.
	Clock *Clock

	// stuckTurns has the keys of the questions for which this process no longer waits its turn, because another process kept the turn too long.
	stuckTurns sync.Map
}

// Open makes no request.
func (o Opener) Open(cfg *config.Config, name string) (*Account, error) {
	entry, err := cfg.Account(name)
	if err != nil {
		return nil, err
	}
	driver, ok := o.Drivers.Find(entry.Provider)
	if !ok && !IsServer(cfg, name) { // a plug-in may have gone since the run began
		return nil, unknownProvider(cfg, o.Drivers, name)
	} else if driver.Open == nil {
		return nil, msg.NotAMarket.With("account", name)
	}
	if entry.Rate != 0 && entry.Rate < ratelimit.MinRate {
		return nil, msg.BadRate.With("account", name, "min", ratelimit.MinRate)
	}
	if u, err := url.Parse(entry.BaseURL); entry.BaseURL != "" &&
		(err != nil || u.Host == "" || u.User != nil || !strings.HasPrefix(u.Scheme, "http") || strings.Trim(u.Path, "/") != "") {
		return nil, msg.BadBaseURL.With("account", name)
	}

	options, err := cfg.Options(name, driver)
	if err != nil {
		return nil, err
	}

	identity := sha256.Sum256([]byte(entry.Provider + "\n" + entry.BaseURL + "\n" + strings.TrimSpace(entry.Token)))
	marketClock := &Clock{now: o.Now, next: o.Transport}
	a := &Account{Name: name, Config: entry, Clock: marketClock, Limiter: &ratelimit.Limiter{
		Ledger: o.Ledger, Process: o.Sent, Account: hex.EncodeToString(identity[:8]), Rate: cmp.Or(entry.Rate, ratelimit.DefaultRate), Now: o.Now, Next: marketClock,
	}}
	a.Limiter.Waiting = func(wait time.Duration) {
		o.Notify(msg.WaitingForRateLimit.With("wait", wait, "account", name, "rate", a.Limiter.Rate))
	}
	handed := provider.Config{
		Token: provider.Secret(entry.Token), BaseURL: entry.BaseURL, HTTP: &http.Client{Transport: a.Limiter}, Charge: a.Limiter.Charge, Options: options,
		Cache: ledger.Cache{Ledger: o.Ledger, Account: a.Limiter.Account, Now: o.Now},
	}
	if o.Trace != nil {
		tracer := tracefile.Account{File: o.Trace, Name: name, Secrets: []string{redact.Bare(entry.Token)}, Next: marketClock}
		a.Limiter.Next, handed.Trace = tracer, tracer.Record
	}
	a.Provider, err = driver.Open(handed)
	if entry.Token == "" && errors.Is(err, provider.ErrCredentials) {
		return a, msg.NoToken.With("account", name)
	}
	return a, a.Explain(err)
}

// Expires returns when the token does, or the zero time if that is not known.
func (a *Account) Expires() time.Time {
	if expirer, ok := provider.As[provider.Expirer](a.Provider); ok {
		return expirer.Expires()
	}
	return time.Time{}
}

// Explain turns a driver's error into a message with its remedy.
func (a *Account) Explain(err error) error {
	if _, explained := errors.AsType[*msg.Message](err); explained || err == nil {
		return err
	}
	if name, ok := errors.AsType[*provider.NameError](err); ok {
		return msg.UnknownName.With("flag", "--"+name.Field, "name", name.Name, "account", a.Name, "near", suggest.Near(name.Name, name.Known))
	}
	switch {
	case errors.Is(err, plugin.ErrBroken):
		return msg.PluginBroken.With("account", a.Name, "detail", err)
	case errors.Is(err, provider.ErrSecondFactor):
		return msg.NeedsSecondFactor.With("account", a.Name, "detail", err)
	case errors.Is(err, provider.ErrCredentials):
		return msg.BadToken.With("account", a.Name, "detail", err)
	case errors.Is(err, provider.ErrNoFunds):
		return msg.OutOfFunds.With("account", a.Name, "detail", err)
	case errors.Is(err, provider.ErrRefused):
		return msg.MarketRefused.With("account", a.Name, "detail", err)
	}
	return msg.MarketFailed.With("account", a.Name, "detail", err)
}

// Transient reports whether the same call may succeed later, and how long the market asked to be left alone.
func Transient(err error) (retryAfter time.Duration, ok bool) {
	if failure, ok := errors.AsType[*provider.Error](err); ok {
		retryAfter = failure.RetryAfter
	}
	return retryAfter, errors.Is(err, provider.ErrUnavailable) || errors.Is(err, provider.ErrThrottled)
}

// Ask makes a call that only reads, for a user who is waiting. It retries a transient failure twice, and does not wait out an outage.
func Ask[T any](ctx context.Context, a *Account, call func(context.Context) (T, error)) (T, error) {
	const tries, longestWait = 3, 2 * time.Minute
	for try := 1; ; try++ {
		result, err := call(ctx)
		wait, transient := Transient(err)
		if !transient || try == tries || wait > longestWait || clock.Sleep(ctx, max(wait, time.Duration(try)*time.Second)) != nil {
			return result, cmp.Or(ctx.Err(), a.Explain(err))
		}
	}
}

// FindInstance returns the one instance with that id or name.
func (a *Account) FindInstance(instances []provider.Claim, ref string) (provider.Claim, error) {
	var named []provider.Claim
	var known, ids []string
	for _, instance := range instances {
		if instance.ID == ref {
			return instance, nil
		}
		known = append(known, cmp.Or(instance.Name, instance.ID))
		if instance.Name == ref {
			named, ids = append(named, instance), append(ids, instance.ID)
		}
	}
	switch len(named) {
	case 0:
		return provider.Claim{}, msg.UnknownName.With("flag", "--instance", "name", ref, "account", a.Name, "near", suggest.Near(ref, known))
	case 1:
		return named[0], nil
	}
	return provider.Claim{}, msg.AmbiguousInstance.With("name", ref, "ids", ids)
}
