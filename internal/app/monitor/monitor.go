// Package monitor is what the daemon does between runs: it warns of tokens, balances and disks that are
// about to run out, keeps stopped instances alive, and watches lab servers.
package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Options are what a Monitor needs of the daemon. The functions are called concurrently.
type Options struct {
	// Env also drives the runs that keep instances alive. One that a crash leaves open is the daemon's to resume.
	Env *engine.Env
	// Config returns the configuration as it is now: the same pointer until it changes.
	Config func() *config.Config
	// Tell logs an event and hands it to the chat, under a label that names the account or server.
	Tell func(label string, e event.Event)
}

// Lab is the latest that is known of one shared server.
type Lab struct {
	Account string `json:"account"`
	// Host is empty for this computer.
	Host string `json:"host"`
	// At is when it was last asked.
	At time.Time `json:"at"`
	// Survey is empty if Error is set.
	lab.Survey
	Error *msg.Message `json:"error,omitempty"`
}

// Monitor looks after the configured accounts.
type Monitor struct {
	options   Options
	env       *engine.Env
	announcer *announcer

	mu   sync.Mutex
	labs map[place]Lab
}

// place is a market's account, or one server of an account.
type place struct{ account, host string }

// New returns a Monitor, which does nothing until it is run.
func New(options Options) *Monitor {
	return &Monitor{options: options, env: options.Env, announcer: newAnnouncer(options), labs: map[place]Lab{}}
}

// Labs returns the servers that have been asked so far, by account and host. The caller must not change them.
func (k *Monitor) Labs() []Lab {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.SortedFunc(maps.Values(k.labs), func(a, b Lab) int {
		return cmp.Or(strings.Compare(a.Account, b.Account), strings.Compare(a.Host, b.Host))
	})
}

func (k *Monitor) forget(p place) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.labs, p)
}

// tick is how often the wall clock and the configuration are looked at. Timers stand still while a laptop sleeps.
const tick = 20 * time.Second

// Run works until ctx ends. An instance that it has switched on just then is first stopped, which takes under a minute.
func (k *Monitor) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	var known *config.Config
	watched := map[place]watch{}
	for err := ctx.Err(); err == nil; err = clock.Sleep(ctx, tick) {
		cfg := k.options.Config()
		if cfg == known {
			continue
		}
		known = cfg
		wanted := k.plan(cfg)
		for p, w := range watched {
			if entry, ok := wanted[p]; !ok || !entry.sameAs(w.duty) {
				w.stop()
				delete(watched, p)
				k.forget(p)
			}
		}
		for p, d := range wanted {
			if _, ok := watched[p]; !ok {
				watched[p] = k.begin(ctx, &watching, d)
			}
		}
	}
}

// watch is a duty that is being carried out. It starts afresh when its account's entry changes.
type watch struct {
	duty
	stop context.CancelFunc
}

// begin gives each task a goroutine, so that one that hangs delays no other.
func (k *Monitor) begin(ctx context.Context, watching *sync.WaitGroup, d duty) watch {
	ctx, stop := context.WithCancel(ctx)
	if d.server {
		watching.Go(func() { k.watchServer(ctx, d.SharedAccount) })
	} else if m, err := k.openMarket(d.Account); err != nil {
		k.unwatched(d.Account, err)
	} else {
		watching.Go(func() { k.repeat(ctx, m.checkToken) })
		watching.Go(func() { k.repeat(ctx, m.checkBalance) })
		watching.Go(func() { k.repeat(ctx, m.checkDisks) })
	}
	return watch{d, stop}
}

// repeat does a task until ctx ends, waiting in between for as long as it says, by the wall clock.
func (k *Monitor) repeat(ctx context.Context, task func(context.Context) time.Duration) {
	for ctx.Err() == nil {
		wait := task(ctx)
		done := k.env.Now()
		// A clock that is set back ends the wait too.
		for passed := time.Duration(0); passed >= 0 && passed < wait; passed = k.env.Now().Sub(done) {
			if clock.Sleep(ctx, min(tick, wait-passed)) != nil {
				return
			}
		}
	}
}

// unwatched tells of an account that cannot be looked after.
func (k *Monitor) unwatched(account string, cause error) {
	k.announcer.remind(account, msg.AccountUnwatched.With("account", account, "detail", cause), msg.From(cause).Code)
}

// ignored tells of a key that has no effect.
func (k *Monitor) ignored(account, key string, cause *msg.Message) {
	k.announcer.remind(account, msg.KeyIgnored.With("key", key, "account", account, "detail", cause), key, cause.Code, cause.Fields["name"])
}
