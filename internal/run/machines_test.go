package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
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
	samePort     bool
	load         atomic.Pointer[int] // of every card
	running      sync.WaitGroup

	mu    sync.Mutex
	boots map[string]*boot
	count int
}

type boot struct {
	system   agent.System
	port     int
	sshFrom  time.Time
	power    context.Context // the boot's lifetime
	powerOff context.CancelCauseFunc
}

func (m *machines) Boot(spec sandbox.MachineSpec) (sandbox.Login, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count++
	b := &boot{port: 30000 + m.count, sshFrom: time.Now().Add(sshDelay)}
	if m.samePort {
		b.port = 30000
	}
	b.power, b.powerOff = context.WithCancelCause(context.Background())
	b.system = agent.System{
		Home: filepath.Join(m.dir, spec.ID), Boot: strconv.Itoa(m.count), Now: clock.System, Transport: m.transport,
		Lab: lab.Machine{Read: func(context.Context, bool) (gpu.Reading, error) {
			reading := spec.Reading()
			for i := range reading.Cards {
				reading.Cards[i].LoadPercent = m.load.Load()
			}
			return reading, nil
		}},
		RunJob:        train,
		WatchForOwner: func() func() bool { return m.visited.Load },
		Shell: func(_ context.Context, line string) error {
			if line == sandbox.ShutdownCommand {
				spec.ShutDown()
			}
			return nil
		},
		Detach: func(args []string, _ *os.File) error {
			m.running.Go(func() { _ = agent.Main(b.power, b.system, args, nil, io.Discard, io.Discard) })
			return nil
		},
	}
	m.boots[spec.ID] = b
	return sandbox.Login{Port: b.port, Password: machinePassword + strconv.Itoa(b.port)}, os.MkdirAll(filepath.Join(b.system.Home, "autodl-tmp"), 0o700)
}

func (m *machines) Halt(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if b := m.boots[id]; b != nil {
		b.powerOff(agent.ErrPowerLost)
		delete(m.boots, id)
	}
}

func (m *machines) Erase(string) {}

func (m *machines) connect(_ context.Context, target remote.Target, _ func(sent, total int64)) (agent.Link, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.boots {
		if b.port == target.Port && string(target.Password) == machinePassword+strconv.Itoa(b.port) && time.Now().After(b.sshFrom) && !m.cut.Load() {
			return link{m, b}, nil
		}
	}
	return nil, errors.New("connection refused")
}

type link struct {
	*machines
	*boot
}

func (l link) Close() error { return nil }

func (l link) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	go func() {
		for !l.cut.Load() && l.power.Err() == nil && clock.Sleep(ctx, time.Second) == nil {
			continue
		}
		hangUp()
	}()
	if l.cut.Load() || l.power.Err() != nil {
		return errHungUp
	}
	return errOr(ctx, agent.Main(ctx, l.system, args, stdin, stdout, io.Discard))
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
