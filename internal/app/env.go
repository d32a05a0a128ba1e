package app

import (
	"context"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/awake"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/tracefile"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

type ledgerOpener func(home string) (*ledger.Ledger, error)

// Env opens the real world for the engine. It is for this package and those below its folder: a front end uses [App.Runs].
func (a *App) Env() (*engine.Env, error) { return a.openEnv(ledger.Open) }

func (a *App) openEnv(openLedger ledgerOpener) (*engine.Env, error) {
	home, err := a.StateDir()
	if err != nil {
		return nil, err
	}
	book, err := openLedger(home)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, func() { _ = book.Close() }) // every write was committed
	a.tellOfUpgrade(book)
	trace, err := a.openTrace()
	if err != nil {
		return nil, err
	}

	agents := a.agentFinder(home)
	env := &engine.Env{
		Ledger: book, Drivers: a.options.Drivers, Config: a.runConfig, Trace: trace, Sent: &ratelimit.Memory{},
		Now: clock.System, Random: rand.Float64, Transport: http.DefaultTransport,
		PrepareAgent: agents.Prepare, PrepareAgentFor: agents.PrepareFor, KeepAwake: awake.Hold,
		Lang: a.options.Lang, Show: a.options.Show, Confirm: a.options.Confirm,
		Connect: func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
			conn, err := dialRental(ctx, target)
			if err != nil {
				return nil, err
			}
			return remote.Link(ctx, conn, agents, progress)
		},
		Reach: func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
			return a.reach(ctx, agents, shared, progress)
		},
	}
	if a.options.Simulated {
		env.PrepareAgent = func(context.Context) (*msg.Message, error) { return nil, nil } // this executable is the agent
		env.StopOnInterrupt = true
	}
	if a.foreground != nil {
		a.adaptToForeground(env)
	}
	return env, nil
}

// openTrace returns nil if no trace is wanted.
func (a *App) openTrace() (*tracefile.File, error) {
	if a.options.TracePath == "" {
		return nil, nil
	}
	file, err := tracefile.Open(a.options.TracePath)
	if err != nil {
		return nil, msg.TraceUnwritable.With("detail", err)
	}
	a.closers = append(a.closers, func() {
		if err := file.Close(); err != nil {
			a.options.Say(msg.TraceUnwritable.With("detail", err))
		}
	})
	return file, nil
}

func (a *App) agentFinder(home string) *agentbin.Finder {
	self, _ := os.Executable() // without it, the finder looks for an agent elsewhere
	// The agents are beside the file, not beside a link to it on the PATH.
	if target, err := filepath.EvalSymlinks(self); err == nil {
		self = target
	}
	return &agentbin.Finder{
		Named: a.options.Getenv("SNIPE_AGENT"), Self: self, Source: snipe.Source(), CacheDir: filepath.Join(home, "agents"), Building: a.options.Say,
	}
}
