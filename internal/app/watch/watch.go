// Package watch records the markets' stock and prices, and says when cards come. It never orders.
package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// slowdown is how many times slower than an eager hunt it polls, which leaves most of the rate limit to hunts.
	slowdown = 4
	// longestBackoff is half a slot, so that little goes unrecorded after an outage.
	longestBackoff = 5 * time.Minute
	chatTimeout    = 10 * time.Second
)

type watcher struct {
	env      *engine.Env
	job      *job.Job
	chat     *chat.Sender
	accounts []*accountWatch
	// deadline is zero for none.
	deadline time.Time
}

// accountWatch is the watch on one account. Its Source is nil until the market has answered.
type accountWatch struct {
	hunt.Watch
	unknown account.Unknown
	spells  *spells
}

// Run watches the markets that the job would hunt on, until ctx ends, its timeout passes or every account has failed for good.
// Only the channels that the job names are told.
func Run(ctx context.Context, env *engine.Env, j *job.Job) error {
	cfg, err := env.Config("")
	if err != nil {
		return err
	}
	w := &watcher{env: env, job: j}
	if err := w.openAccounts(cfg); err != nil {
		return err
	}
	var channels []chat.Channel
	if len(j.Notify) > 0 {
		if channels, err = cfg.Channels(j.Notify); err != nil {
			return err
		}
	}
	w.chat = env.OpenChat(channels, "watch", w.warn)
	defer w.chat.Close(chatTimeout)

	watching := ctx
	if j.Timeout > 0 {
		var cancel context.CancelFunc
		w.deadline = env.Now().Add(j.Timeout)
		watching, cancel = context.WithTimeout(ctx, j.Timeout)
		defer cancel()
	}
	if err = w.checkNames(watching); err == nil {
		err = w.keepAll(watching)
	}
	return cmp.Or(ctx.Err(), err)
}

func (w *watcher) openAccounts(cfg *config.Config) error {
	places, err := account.Choose(cfg, w.env.Drivers, w.job.On)
	if err != nil {
		return err
	} else if len(places.SharedAccounts) > 0 {
		return msg.NotAMarket.With("account", places.SharedAccounts[0].Account)
	}
	var currencies []string
	for at, name := range places.Markets {
		p := &accountWatch{spells: newSpells()}
		if p.Account, err = w.env.OpenAccount(cfg, name, func(m *msg.Message) { w.show(&event.Notice{Message: m}) }); err != nil {
			return err
		}
		if blind := msg.NoOfferSearch.With("account", name); p.Account.Provider.Traits().Blind {
			if len(w.accounts) == 0 && at == len(places.Markets)-1 {
				return blind
			}
			w.warn(blind)
			continue
		}
		if p.Limit, err = w.job.Limit(p.Account.Provider, cfg.Rates()); err != nil {
			return err
		}
		w.accounts, currencies = append(w.accounts, p), append(currencies, p.Account.Provider.Traits().Currency)
	}
	slices.Sort(currencies)
	currencies = slices.Compact(currencies)
	if len(currencies) > 1 && !w.job.MaxPrice.IsZero() && w.job.MaxPrice.Currency == "" {
		return msg.WhichCurrency.With("flag", "--max-price", "currencies", currencies)
	}
	return nil
}

// checkNames refuses a model or a region that no market has. One that does not answer yet may have it.
func (w *watcher) checkNames(ctx context.Context) error {
	var opening sync.WaitGroup
	for _, p := range w.accounts {
		opening.Go(func() { _ = w.open(ctx, p) }) // its first poll tries again, and says why not
	}
	opening.Wait()
	var unknown []account.Unknown
	for _, p := range w.accounts {
		unknown = append(unknown, p.unknown)
	}
	return market.KnownNowhere(unknown)
}

func (w *watcher) open(ctx context.Context, p *accountWatch) error {
	search, err := market.OpenSearch(ctx, p.Account, &w.job.Request)
	if err == nil {
		p.Source, p.unknown = search.Market, search.Unknown
	}
	return err
}

// keepAll goes on without an account that fails for good, unless it is the last.
func (w *watcher) keepAll(ctx context.Context) (last error) {
	type ending struct {
		*accountWatch
		err error
	}
	endings := make(chan ending)
	for _, p := range w.accounts {
		go func() { endings <- ending{p, w.keep(ctx, p)} }()
	}
	for left := range slices.Backward(w.accounts) {
		if e := <-endings; e.err != nil && left > 0 {
			w.warn(msg.SharedDropped.With("place", e.Account.Name, "detail", e.err))
		} else {
			last = e.err
		}
	}
	polls := 0
	for _, p := range w.accounts {
		polls += p.Polls
	}
	switch {
	case last == nil && polls == 0:
		return msg.WatchSawNothing.With()
	case last == nil:
		w.show(&event.Notice{Message: msg.WatchOver.With("looks", polls)})
	case polls > 0: // whoever waits for a message must hear that none will come
		w.chat.Tell(event.Event{Time: w.env.Now(), Body: &event.Error{Message: msg.From(last)}})
	}
	return last
}

// keep polls one account at an even pace. It returns nil when the watch is over.
func (w *watcher) keep(ctx context.Context, p *accountWatch) error {
	every := slowdown * p.Account.Limiter.Spacing()
	failures := retry.Policy{Pause: every, MaxPause: longestBackoff}.Pauses()
	for !w.over(ctx) {
		began := time.Now()
		err := w.poll(ctx, p, every)
		wait := every - time.Since(began)
		switch {
		case w.over(ctx):
			return nil
		case err == nil:
			failures.Reset()
		case isPermanent(err, p.Polls > 0):
			return err
		default:
			retryAfter, _ := account.Transient(err)
			wait = max(failures.NextBackOff(), retryAfter)
			w.warn(msg.MarketHiccup.With("account", p.Account.Name, "detail", cmp.Or(errors.Unwrap(err), err), "wait", wait))
		}
		_ = clock.Sleep(ctx, wait) // the loop's condition notices an ended context
	}
	return nil
}

// isPermanent reports whether only the user can fix an error. A market that refuses what it has answered before may recover.
func isPermanent(err error, answeredBefore bool) bool {
	return msg.From(err).Status() == msg.StatusUsage && (!answeredBefore || errors.Is(err, provider.ErrCredentials))
}

// over goes by the wall clock too: timers stand still while a laptop sleeps.
func (w *watcher) over(ctx context.Context) bool {
	return ctx.Err() != nil || !w.deadline.IsZero() && !w.env.Now().Before(w.deadline)
}

func (w *watcher) poll(ctx context.Context, p *accountWatch, every time.Duration) error {
	if p.Source == nil {
		if err := w.open(ctx, p); err != nil {
			return err
		}
	}
	stock, err := p.Observe(ctx, w.env.Now)
	if err != nil {
		return p.Account.Explain(err)
	}
	if p.Polls == 1 {
		w.show(&event.Notice{Message: msg.Watching.With("account", p.Account.Name, "every", every)})
		if w.job.Spot && !w.job.BidsAt(p.Account.Provider) {
			w.show(&event.Notice{Message: msg.NoSpotThere.With("account", p.Account.Name)})
		}
	}
	for _, warning := range p.Warnings() {
		w.show(&event.Warning{Message: warning})
	}
	if news := p.spells.news(stock, time.Now()); len(news) > 0 {
		w.chat.Tell(w.show(&event.InStock{Account: p.Account.Name, Stock: news}))
	}
	w.show(&event.Poll{Account: p.Account.Name, Look: p.Polls, NextIn: event.SecondsOf(every), Stock: stock, OneOfMany: len(w.accounts) > 1})
	return nil
}

func (w *watcher) show(body event.Body) event.Event {
	e := event.Event{Time: w.env.Now(), Body: body}
	w.env.Show(e)
	return e
}

func (w *watcher) warn(m *msg.Message) { w.show(&event.Warning{Message: m}) }
