// Package doctor tries everything that a run will need, side by side. It orders nothing and starts nothing.
package doctor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

const (
	// checkTimeout is for a store, a chat service or a proxy.
	checkTimeout = 20 * time.Second
	// longCheckTimeout allows for the rate limit, or for sending a host the agent.
	longCheckTimeout = 3 * time.Minute
)

// Options say what to examine, and how.
type Options struct {
	Env    engine.Env
	Config *config.Config
	// Send has each channel get a test message.
	Send bool
}

type doctor struct {
	Env  engine.Env
	send bool
	validate.Subject
	serverClocks *serverClocks
}

// check examines one thing.
type check func(context.Context) validate.Finding

// Examine returns the findings in a fixed order. Only what passed validation is tried.
func Examine(ctx context.Context, options Options) []validate.Finding {
	d := &doctor{Env: options.Env, send: options.Send, serverClocks: &serverClocks{next: options.Env.Transport, now: options.Env.Now}}
	d.Env.Transport = d.serverClocks
	d.Subject = validate.Subject{Config: options.Config, Drivers: d.Env.Drivers, Open: func(name string) (*account.Account, error) {
		return d.Env.OpenAccount(options.Config, name, func(*msg.Message) {}) // no remarks beside the findings
	}}

	var checks []check
	for _, finding := range d.All() {
		checks = append(checks, d.following(finding)...)
	}
	checks = slices.Concat(checks, []check{d.agent}, d.proxies())
	findings := make([]validate.Finding, len(checks))
	var checking sync.WaitGroup
	for i, check := range checks {
		checking.Go(func() { findings[i] = check(ctx) })
	}
	checking.Wait()
	return append(findings, d.serverClocks.clock())
}

// following returns the live checks for something that passed validation.
func (d *doctor) following(f validate.Finding) (checks []check) {
	switch {
	case f.Verdict != drivercheck.Pass:
	case f.Check == validate.Channel:
		return []check{timed(f, checkTimeout, d.channel)}
	case f.Check == validate.Store:
		return []check{timed(f, checkTimeout, d.store)}
	case f.Check == validate.Account:
		places, _ := account.Choose(d.Config, d.Drivers, []string{f.Name}) // validation has accepted the account
		if len(places.Markets) > 0 {
			return []check{timed(f, longCheckTimeout, d.market)}
		}
		for _, shared := range places.SharedAccounts {
			checks = append(checks, timed(validate.Finding{Check: "host", Name: shared.String()}, longCheckTimeout,
				func(ctx context.Context, _ string) (drivercheck.Verdict, *msg.Message) { return d.shared(ctx, shared) }))
		}
		return checks
	}
	return []check{settled(f)}
}

func settled(f validate.Finding) check { return func(context.Context) validate.Finding { return f } }

// timed returns a check that runs try with a timeout, and reports its verdict under the finding's name.
func timed(f validate.Finding, limit time.Duration, try func(ctx context.Context, name string) (drivercheck.Verdict, *msg.Message)) check {
	return func(ctx context.Context) validate.Finding {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		f.Verdict, f.Detail = try(ctx, f.Name)
		return f
	}
}

func failed(err error) (drivercheck.Verdict, *msg.Message) { return drivercheck.Fail, msg.From(err) }

func (d *doctor) store(ctx context.Context, name string) (drivercheck.Verdict, *msg.Message) {
	config, err := d.Store(name)
	if err != nil {
		return failed(err)
	} else if config.Dir() != "" {
		return drivercheck.Skip, msg.StoreOnMachine.With()
	}
	config.Transport = d.Env.StoreTransport
	store, err := checkpoint.OpenStore(config)
	if err == nil {
		defer store.Close()
		err = checkpoint.Probe(ctx, store)
	}
	if err != nil {
		return failed(msg.StoreUnusable.With("store", name, "detail", err))
	}
	return drivercheck.Pass, msg.StoreWorks.With()
}

func (d *doctor) agent(ctx context.Context) validate.Finding {
	ctx, cancel := context.WithCancel(ctx)
	cancel() // only the answer is wanted, not a build in the background
	warning, err := d.Env.PrepareAgent(ctx)
	finding := validate.Judge("agent", "", err)
	if warning != nil {
		finding.Verdict, finding.Detail = validate.Warn, warning
	} else if err == nil {
		finding.Detail = msg.AgentAtHand.With()
	}
	return finding
}
