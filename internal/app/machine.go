package app

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// usedMachine is a machine that a person logs in to, forwards ports to or copies files from. None of that starts one.
type usedMachine struct {
	app *App
	env *engine.Env
	// name is a named machine's, or a run's as it was typed. definition is nil for a run.
	name       string
	definition *job.Definition
	pool.Whereabouts
}

// findMachine finds a named machine, or a run's. For a name that is neither, its error lists the named machines.
func (a *App) findMachine(name string) (*usedMachine, error) {
	env, err := a.openEnv(ledger.OpenBestEffort)
	if err != nil {
		return nil, err
	}
	m := &usedMachine{app: a, env: env, name: name}
	return m, m.locate()
}

// locate may be called again, since `snipe up` may have moved the machine.
func (m *usedMachine) locate() error {
	definition, unknown := m.env.Ledger.Definitions().Get(m.name)
	where, err := pool.Locate(m.env, m.name)
	if msg.UnknownRun.Is(err) && unknown != nil {
		return unknown
	}
	m.definition, m.Whereabouts = definition, where
	return err
}

func (m *usedMachine) logIn(ctx context.Context) (conn remote.Host, err error) {
	if m.SharedAccount != nil {
		return m.app.openServer(ctx, *m.SharedAccount)
	}
	err = m.dial(ctx, func(ctx context.Context, target remote.Target) (err error) {
		conn, err = dialRental(ctx, target)
		return err
	})
	return conn, err
}

// dial is [pool.Whereabouts.LogIn] with errors that say what to do.
func (m *usedMachine) dial(ctx context.Context, dial func(context.Context, remote.Target) error) error {
	err := m.LogIn(ctx, func(ctx context.Context, target remote.Target) error {
		return explainDial(m.Instance, dial(ctx, target))
	})
	if m.definition != nil && msg.MachineNotOn.Is(err) {
		return msg.MachineIsOff.With("name", m.name)
	}
	return err
}

// linker is [remote.Link] or [remote.Tunnel].
type linker func(context.Context, remote.Host, *agentbin.Finder, func(sent, total int64)) (agent.Link, error)

// connect logs in, and starts the agent's helper.
func (m *usedMachine) connect(ctx context.Context, link linker) (agent.Client, error) {
	conn, err := m.logIn(ctx)
	if err != nil {
		return agent.Client{}, err
	}
	linked, err := link(ctx, conn, m.app.agentFinder(m.env.Ledger.Home()), m.progress("snipe", false))
	if ctx.Err() == nil {
		err = explainDial(m.Instance, err)
	}
	return agent.Client{Link: linked}, err
}

// progress shows how far a transfer has come, twice a second.
func (m *usedMachine) progress(what string, down bool) func(done, total int64) {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 500*time.Millisecond {
			last = time.Now()
			m.env.Show(event.Event{Time: m.env.Now(), Body: &event.Progress{What: what, Down: down, Bytes: done, Total: total}})
		}
	}
}
