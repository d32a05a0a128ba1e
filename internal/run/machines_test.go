package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/lab"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

const (
	machinePassword = "root-password"
	sshDelay        = 9 * time.Second
)

// machines run the real agent in this process, with simulated cards and jobs.
type machines struct {
	dir       string
	transport http.RoundTripper
	// cut breaks every connection while it is set; visited is a person logged in.
	cut, visited atomic.Bool
	// blackHole makes a machine that cannot be reached hang, where it would refuse.
	blackHole atomic.Bool
	samePort  bool
	load      atomic.Pointer[int] // of every card
	running   sync.WaitGroup

	mu    sync.Mutex
	boots map[string]*boot
	count int
	// unguarded adds up the time that machines were on before an agent ran there.
	unguarded time.Duration
	// ended is when a job first came to its own end, and lastStart when one last began.
	ended, lastStart time.Time
}

type boot struct {
	system   agent.System
	port     int
	sshFrom  time.Time
	power    context.Context // the boot's lifetime
	powerOff context.CancelFunc
	// terminate sends its agents SIGTERM.
	terminate context.CancelFunc
	admits    func(key string) bool
	// bareSince is zero once an agent runs.
	bareSince time.Time
}

func (m *machines) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count++
	b := &boot{port: 30000 + m.count, sshFrom: time.Now().Add(sshDelay), admits: spec.Authorized, bareSince: time.Now()}
	if m.samePort {
		b.port = 30000
	}
	b.power, b.powerOff = context.WithCancel(context.Background())
	agents, terminate := context.WithCancel(b.power)
	b.terminate = terminate
	b.system = agent.System{
		Power: b.power, Self: "snipe", Getenv: func(string) string { return "" },
		Home: filepath.Join(m.dir, spec.ID), Boot: strconv.Itoa(m.count), Now: clock.System, Transport: m.transport,
		Lab: lab.Machine{Read: func(context.Context, bool) (gpu.Reading, error) {
			reading := spec.Reading()
			for i := range reading.Cards {
				reading.Cards[i].LoadPercent = m.load.Load()
			}
			return reading, nil
		}},
		RunJob:        m.train,
		WatchForOwner: func() func() bool { return m.visited.Load },
		Shell: func(_ context.Context, line string) error {
			if line == sandbox.ShutdownCommand {
				spec.ShutDown()
			}
			return nil
		},
		Detach: func(args []string, _ *os.File) error {
			m.running.Go(func() {
				m.guard(b)
				_ = agent.Main(agents, b.system, args, nil, io.Discard, io.Discard)
			})
			return nil
		},
	}
	m.boots[spec.ID] = b
	err := os.MkdirAll(filepath.Join(b.system.Home, "autodl-tmp"), 0o700)
	if spec.OnStart != "" {
		err = errors.Join(err, b.onStart(spec.Env))
	}
	return sandbox.Login{Port: b.port, Password: machinePassword + strconv.Itoa(b.port)}, err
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
	if call := bootCall.FindStringSubmatch(string(script)); call != nil {
		return b.system.Detach(call[1:], nil)
	}
	return nil
}

func (m *machines) guard(b *boot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countUnguarded(b)
}

func (m *machines) countUnguarded(b *boot) {
	if !b.bareSince.IsZero() {
		m.unguarded, b.bareSince = m.unguarded+time.Since(b.bareSince), time.Time{}
	}
}

func (m *machines) timeUnguarded() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.unguarded
}

// guarded reports whether an agent was ever started there.
func (m *machines) guarded(id string) bool {
	_, err := os.Stat(filepath.Join(m.dir, id, ".snipe", "attempts"))
	return err == nil
}

func (m *machines) terminate(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boots[id]; b != nil {
		b.terminate()
	}
}

func (m *machines) Halt(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boots[id]; b != nil {
		m.countUnguarded(b)
		b.powerOff()
		delete(m.boots, id)
	}
}

func (m *machines) Erase(string) {}

func (m *machines) connect(ctx context.Context, target remote.Target, _ func(sent, total int64)) (agent.Link, error) {
	m.mu.Lock()
	boots := slices.Collect(maps.Values(m.boots))
	m.mu.Unlock()
	for _, b := range boots {
		if b.port == target.Port && time.Now().After(b.sshFrom) && !m.cut.Load() && b.accepts(target) {
			return link{m, b}, nil
		}
	}
	if m.blackHole.Load() {
		_ = clock.Sleep(ctx, 20*time.Second)
	}
	return nil, errors.New("connection refused")
}

func (b *boot) accepts(target remote.Target) bool {
	if b.admits != nil {
		return target.Key != nil && b.admits(remote.PublicKey(target.Key.PublicKey()))
	}
	return string(target.Password) == machinePassword+strconv.Itoa(b.port)
}

type link struct {
	*machines
	*boot
}

func (l link) Close() error { return nil }

func (l link) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	caller := ctx
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(l.power, hangUp)()
	go func() {
		for !l.cut.Load() && clock.Sleep(ctx, time.Second) == nil {
			continue
		}
		hangUp()
	}()
	err := errHungUp
	if !l.cut.Load() && l.power.Err() == nil {
		err = errOr(ctx, agent.Main(ctx, l.system, args, stdin, untilDone{ctx, stdout}, io.Discard))
	}
	if errors.Is(err, errHungUp) && l.blackHole.Load() {
		<-caller.Done()
	}
	return err
}

// untilDone keeps a helper that has lost its power from having a last word.
type untilDone struct {
	context.Context
	io.Writer
}

func (w untilDone) Write(p []byte) (int, error) {
	if w.Err() != nil {
		return 0, io.ErrClosedPipe
	}
	return w.Writer.Write(p)
}

func (m *machines) train(ctx context.Context, job agent.Job) (int, error) {
	m.mu.Lock()
	m.lastStart = time.Now()
	m.mu.Unlock()
	status, err := train(ctx, job)
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil && m.ended.IsZero() {
		m.ended = time.Now()
	}
	return status, err
}

// train is the job `train EPOCHS [STATUS]`. An epoch takes a minute, and is saved and resumed from.
func train(ctx context.Context, job agent.Job) (int, error) {
	env := map[string]string{}
	for _, entry := range job.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	var epoch, epochs, status int
	_, _ = fmt.Sscan(strings.Join(job.Command[1:], " "), &epochs, &status)
	if from := env["SNIPE_RESUME_FROM"]; from != "" {
		saved, err := os.ReadFile(filepath.Join(from, "epoch"))
		if err != nil {
			return 0, err
		}
		epoch = len(saved)
	}

	job.Started()
	for epoch < epochs {
		if clock.Sleep(ctx, time.Minute) != nil {
			return 143, nil //nolint:nilerr // ended by SIGTERM
		}
		epoch++
		fmt.Fprintf(job.Log, "%d ", epoch)
		if dir := env["SNIPE_CHECKPOINT_DIR"]; dir != "" {
			// Its size is the epoch: the file system's clock is real, and all but stands still here.
			if err := os.WriteFile(filepath.Join(dir, "epoch"), make([]byte, epoch), 0o600); err != nil {
				return 0, err
			}
		}
	}
	if status != 0 {
		fmt.Fprintln(job.Log, "CUDA out of memory")
	}
	results := filepath.Join(job.Dir, "results")
	return status, errors.Join(os.MkdirAll(results, 0o700), os.WriteFile(filepath.Join(results, "summary"), []byte("done"), 0o600))
}
