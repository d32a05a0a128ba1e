package simulated

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// Role is what one of the agent's processes is there for. A simulated job writes its own log, so it has no relay.
type Role string

// The roles.
const (
	Guard   Role = "guard"
	Standby Role = "standby"
	Runner  Role = "runner"
)

// Roles lists them all.
var Roles = []Role{Guard, Standby, Runner}

// process is one of the agent's.
type process struct {
	verb   protocol.Verb
	power  context.Context
	kill   context.CancelFunc
	signal context.CancelFunc // sends it SIGTERM
	nudges chan os.Signal
	frozen atomic.Bool
}

// now is where a frozen process stops: each of its loops reads the clock.
func (p *process) now() time.Time {
	if p.frozen.Load() {
		<-p.power.Done()
	}
	return clock.System()
}

// withProcesses gives a process its ways to act on the machine, which do nothing once it is dead.
func (m *Machines) withProcesses(b *boot, system host.System) host.System {
	power := system.Power
	to := func(act func(*process)) func(host.Process) {
		return func(id host.Process) {
			if p := m.find(b, id); p != nil && power.Err() == nil {
				act(p)
			}
		}
	}
	system.Alive = func(id host.Process) bool { return m.find(b, id) != nil }
	system.Kill = to(func(p *process) { p.kill() })
	system.Nudge = to(func(p *process) {
		select {
		case p.nudges <- proc.Warning:
		default:
		}
	})
	system.Detach = func(launch host.Launch) (host.Process, error) {
		if power.Err() != nil {
			return host.Process{}, power.Err()
		}
		return m.start(b, launch), nil
	}
	system.Shell = func(_ context.Context, line string) error {
		if line == sandbox.ShutdownCommand && power.Err() == nil {
			b.shutDown()
		}
		return nil
	}
	system.RunJob = func(ctx context.Context, spec jobshell.Job) (int, error) {
		return m.startJob(power, b, spec).await(ctx, power)
	}
	system.AdoptJob = func(ctx context.Context, spec jobshell.Job) (int, error) {
		spec.Started()
		return m.jobIn(b, spec.Folder).await(ctx, power)
	}
	return system
}

func (m *Machines) find(b *boot, id host.Process) *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := b.processes[id.PID]; p != nil && p.power.Err() == nil {
		return p
	}
	return nil
}

func (m *Machines) start(b *boot, launch host.Launch) host.Process {
	p := &process{verb: launch.Call.Verb, nudges: make(chan os.Signal, 1)}
	p.frozen.Store(p.verb == protocol.VerbRun && m.NextRunnerFreezes.Swap(false))
	p.power, p.kill = context.WithCancel(b.power)
	var signals context.Context
	signals, p.signal = context.WithCancel(p.power)

	m.mu.Lock()
	defer m.mu.Unlock()
	id := host.Process{PID: len(b.processes) + 1}
	b.processes[id.PID] = p
	m.firstGuarded.LoadOrStore(b.id, time.Now())
	m.countUnguarded(b)
	system := b.system
	system.Power, system.Process, system.Nudged, system.Now = p.power, id, p.nudges, p.now
	m.running.Go(func() {
		defer p.kill()
		_ = helper.Main(signals, m.withProcesses(b, system), launch.Call.Args(), bytes.NewReader(launch.Key), io.Discard, io.Discard)
	})
	return id
}

// inRole returns a machine's live processes that have that role.
func (m *Machines) inRole(id string, role Role) (found []*process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.boots[id]
	if b == nil {
		return nil
	}
	// Of two guards the older is on duty, since it has started the other.
	next := Guard
	for pid := 1; pid <= len(b.processes); pid++ {
		p, its := b.processes[pid], Runner
		if p.power.Err() != nil {
			continue
		}
		if p.verb == protocol.VerbGuard {
			its, next = next, Standby
		}
		if its == role {
			found = append(found, p)
		}
	}
	return found
}

// Kill sends SIGKILL to a machine's processes of that role, and reports whether it has any.
func (m *Machines) Kill(id string, role Role) bool {
	found := m.inRole(id, role)
	for _, p := range found {
		p.kill()
	}
	return len(found) > 0
}

// Freeze makes a machine's processes of that role hang until they are killed, and reports whether it has any.
func (m *Machines) Freeze(id string, role Role) bool {
	found := m.inRole(id, role)
	for _, p := range found {
		p.frozen.Store(true)
	}
	return len(found) > 0
}

// Terminate sends SIGTERM to all of the agent's processes on a machine.
func (m *Machines) Terminate(id string) {
	for _, role := range Roles {
		for _, p := range m.inRole(id, role) {
			p.signal()
		}
	}
}
