// Package simulated has GPU machines for tests on a virtual clock. They run the real agent in this process,
// with simulated cards and a simulated job.
package simulated

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// Password logs in to a machine, with its port after it.
const Password = "root-password"

const sshDelay = 9 * time.Second

// Machines implements [sandbox.Machines].
type Machines struct {
	// Transport carries the agents' requests.
	Transport http.RoundTripper
	// RunJob runs each job. It is Train unless a test replaces it.
	RunJob func(context.Context, jobshell.Job) (int, error)
	// Cut breaks every connection while it is set; Visited is a person who is logged in and types.
	Cut, Visited atomic.Bool
	// NextRunnerFreezes has the next runner hang before its first sign of life.
	NextRunnerFreezes atomic.Bool
	// BlackHole makes a machine that cannot be reached hang, where it would refuse.
	BlackHole atomic.Bool
	SamePort  bool
	// Load is that of every card, which then also has a program's memory.
	Load atomic.Pointer[int]
	// Silent is a login in which nobody types, Working a program left under nohup, and Stalled a job that does nothing.
	Silent, Working, Stalled atomic.Bool
	// Unreadable makes the cards fail to answer.
	Unreadable atomic.Bool

	dir          string
	running      sync.WaitGroup
	firstGuarded sync.Map // id → time.Time

	mu               sync.Mutex
	boots            map[string]*boot
	count            int
	unguarded        time.Duration
	ended, lastStart time.Time
	warnings         []string
}

type boot struct {
	id       string
	shutDown func()
	system   host.System
	port     int
	sshFrom  time.Time
	power    context.Context // the boot's lifetime
	powerOff context.CancelFunc
	// processes are the agent's, by their ids, and jobs the jobs that have been started. The machines' lock guards both.
	processes map[int]*process
	jobs      map[protocol.Folder]*job
	admits    func(key string) bool
	// bareSince is zero once an agent runs.
	bareSince time.Time
}

// NewMachines returns machines whose home folders are in dir.
func NewMachines(dir string) *Machines {
	return &Machines{RunJob: Train, dir: dir, boots: map[string]*boot{}}
}

// Go runs an agent that belongs to no rented machine.
func (m *Machines) Go(agent func()) { m.running.Go(agent) }

// Wait returns when all agents have ended.
func (m *Machines) Wait() { m.running.Wait() }

// JobTimes returns when a job first came to its own end, and when one last began.
func (m *Machines) JobTimes() (ended, lastStart time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ended, m.lastStart
}

// Boot implements [sandbox.Machines].
func (m *Machines) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	b := m.newBoot(spec)
	err := errors.Join(spec.LayOut(b.system.Home), os.MkdirAll(filepath.Join(b.system.Home, "autodl-tmp"), 0o700))
	if spec.OnStart != "" {
		err = errors.Join(err, b.onStart(spec.Env))
	}
	return sandbox.Login{Port: b.port, Password: Password + strconv.Itoa(b.port)}, err
}

func (m *Machines) newBoot(spec sandbox.MachineSpec) *boot {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count++
	b := &boot{port: 30000 + m.count, sshFrom: time.Now().Add(sshDelay), admits: spec.Authorized, bareSince: time.Now()}
	if m.SamePort {
		b.port = 30000
	}
	b.power, b.powerOff = context.WithCancel(context.Background())
	b.id, b.processes, b.jobs, b.shutDown = spec.ID, map[int]*process{}, map[protocol.Folder]*job{}, spec.ShutDown
	b.system = m.withProcesses(b, host.System{
		Power: b.power, Self: "snipe", Getenv: func(string) string { return "" },
		Home: filepath.Join(m.dir, spec.ID), RootDir: filepath.Join(m.dir, spec.ID), Boot: strconv.Itoa(m.count), Now: clock.System, Transport: m.Transport,
		Lab:       lab.Machine{Read: func(context.Context, bool) (gpu.Reading, error) { return m.readCards(spec) }},
		NewSensor: func() activity.Sensor { return sensor{m, b} },
	})
	m.boots[spec.ID] = b
	return b
}

var bootCall = regexp.MustCompile(`agent (\w+) '(\{.*\})'`)

// onStart does what the Vast driver's script does, which a shell runs in its own tests and end to end.
func (b *boot) onStart(env []string) error {
	dir := filepath.Join(b.system.Home, ".snipe")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, entry := range env {
		if key, ok := strings.CutPrefix(entry, "CONTAINER_API_KEY="); ok {
			if err := os.WriteFile(filepath.Join(dir, "vast-key"), []byte(key), 0o600); err != nil {
				return err
			}
		}
	}
	script, _ := os.ReadFile(filepath.Join(dir, "on-boot"))
	words := bootCall.FindStringSubmatch(string(script))
	if words == nil {
		return nil
	}
	call := protocol.Call{Verb: protocol.Verb(words[1])}
	if err := json.Unmarshal([]byte(words[2]), &call); err != nil {
		return err
	}
	_, err := b.system.Detach(host.Launch{Call: call})
	return err
}

func (m *Machines) countUnguarded(b *boot) {
	if !b.bareSince.IsZero() {
		m.unguarded, b.bareSince = m.unguarded+time.Since(b.bareSince), time.Time{}
	}
}

// TimeUnguarded adds up the time that machines were on before an agent ran there.
func (m *Machines) TimeUnguarded() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unguarded
}

// Guarded reports whether an agent was ever started there.
func (m *Machines) Guarded(id string) bool {
	_, err := os.Stat(filepath.Join(m.dir, id, ".snipe", "attempts"))
	onVolume, _ := filepath.Glob(filepath.Join(m.dir, id, "*", ".snipe", "attempts"))
	return err == nil || len(onVolume) > 0
}

// FirstGuarded returns when that was.
func (m *Machines) FirstGuarded(id string) time.Time {
	stored, _ := m.firstGuarded.Load(id)
	at, _ := stored.(time.Time)
	return at
}

// Halt implements [sandbox.Machines].
func (m *Machines) Halt(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boots[id]; b != nil {
		m.countUnguarded(b)
		b.powerOff()
		delete(m.boots, id)
	}
}

// Home returns a machine's home folder.
func (m *Machines) Home(id string) string { return filepath.Join(m.dir, id) }

// Erase implements [sandbox.Machines].
func (m *Machines) Erase(string) {}
