package cli

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/awake"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/tracefile"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// env builds the real world. Signals keep their usual effect until catchSignals.
func (a *app) env() (*engine.Env, error) {
	home, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	book, err := a.openLedger(home)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, func() { _ = book.Close() }) // every write was committed

	agents, err := a.agentFinder()
	if err != nil {
		return nil, err
	}
	env := &engine.Env{
		Ledger: book, Drivers: a.drivers, Config: a.loadConfig,
		Now: clock.System, Random: rand.Float64, Transport: http.DefaultTransport,
		PrepareAgent: agents.Prepare, PrepareAgentFor: agents.PrepareFor, KeepAwake: awake.Hold, Lang: a.printer.Lang, Show: a.printer.Event,
		Connect: func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
			conn, err := remote.Dial(ctx, new(net.Dialer).DialContext, target)
			if err != nil {
				return nil, err
			}
			return linkOver(ctx, conn, agents, progress)
		},
		Reach: func(ctx context.Context, site account.Site, progress func(sent, total int64)) (agent.Link, error) {
			return a.reach(ctx, agents, site, progress)
		},
	}
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) {
		env.Confirm = a.confirm
	}
	env.Trace, err = a.openTrace()
	return env, err
}

// openLedger falls back on reading alone for a command that has to work on a full disk.
func (a *app) openLedger(home string) (*ledger.Ledger, error) {
	book, err := ledger.Open(home)
	if err == nil || !a.readingWillDo {
		return book, err
	}
	book, readErr := ledger.OpenToRead(home)
	if readErr != nil {
		return nil, err
	}
	return book, nil
}

// openTrace returns nil without --trace.
func (a *app) openTrace() (file *tracefile.File, err error) {
	if a.tracePath != "" {
		if file, err = tracefile.Open(a.tracePath); err != nil {
			return nil, msg.TraceUnwritable.With("detail", err)
		}
		a.closers = append(a.closers, func() {
			if err := file.Close(); err != nil {
				a.printer.Say(msg.TraceUnwritable.With("detail", err))
			}
		})
	}
	return file, nil
}

func (a *app) agentFinder() (*agentbin.Finder, error) {
	home, err := a.stateDir()
	self, _ := os.Executable()                                  // then another agent has to be found
	if target, err := filepath.EvalSymlinks(self); err == nil { // the agents are beside the file, not the link on the PATH
		self = target
	}
	return &agentbin.Finder{
		Named: a.getenv("SNIPE_AGENT"), Self: self, Source: snipe.Source(), CacheDir: filepath.Join(home, "agents"), Building: a.printer.Say,
	}, err
}

// drivingEnv is env for a command that may have to clean up after a signal.
func (a *app) drivingEnv() (*engine.Env, error) {
	env, err := a.env()
	if err == nil {
		env.Commands = a.catchSignals()
	}
	return env, err
}
