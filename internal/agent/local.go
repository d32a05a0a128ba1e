package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Local is the link to this computer: the helpers run in this process.
type Local struct{ System System }

// Call implements [Link].
func (l Local) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	err := Main(ctx, l.System, args, stdin, stdout, io.Discard)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &CallError{Detail: err.Error()}
}

// Close implements [Link].
func (Local) Close() error { return nil }

// Foreground makes a job on this computer behave like any command: it has this process's
// input, terminal and signals, and its agent lives in this process.
type Foreground struct {
	// Stdout and Stderr may be nil, for output that goes to the log alone.
	Stdin, Stdout, Stderr *os.File
	// job is the running job's processes, and signalled is set once they were sent a signal.
	mu        sync.Mutex
	job       *proc.Tree
	signalled bool
	// interrupts has word of a signal. Work in the background ignores Ctrl-C, so the wait for it has to end it.
	interrupts chan struct{}

	// verified and started carry word that the controller has shown that event.
	verified, started chan struct{}
	first             sync.Once

	agents sync.WaitGroup
}

// NewForeground returns a foreground whose jobs read stdin.
func NewForeground(stdin *os.File) *Foreground {
	return &Foreground{Stdin: stdin, interrupts: make(chan struct{}, 1), verified: make(chan struct{}, 1), started: make(chan struct{}, 1)}
}

// Shown is to be called for each event once the user has seen it. A job's output waits for
// what leads up to it, or it would land ahead of that, in the middle of the status line.
func (f *Foreground) Shown(e event.Event) {
	switch e.Body.(type) {
	case *event.Verified:
		nudge(f.verified)
	case *event.Started:
		nudge(f.started)
	}
}

// awaitShown waits for word, but not long: tidy output is not worth idle cards.
func awaitShown(word <-chan struct{}) {
	select {
	case <-word:
	case <-time.After(time.Second):
	}
}

// Signal passes a signal on to the job, and reports whether one is running.
func (f *Foreground) Signal(signal os.Signal) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.job == nil {
		return false
	}
	f.signalled = true
	// Ctrl-C on the terminal has reached the job already.
	if signal != os.Interrupt || !proc.InForeground() {
		f.job.Signal(signal)
	}
	nudge(f.interrupts)
	return true
}

func (f *Foreground) begin(job *proc.Tree) (interrupts <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.interrupts: // an earlier job's
	default:
	}
	f.job, f.signalled = job, false
	return f.interrupts
}

func (f *Foreground) end() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.job = nil
	if f.signalled {
		return errSignalled
	}
	return nil
}

// errSignalled comes with the status of a foreground job that was sent a signal.
var errSignalled = errors.New("the job was signalled")

// Adapt returns the system with its jobs in the foreground.
func (f *Foreground) Adapt(system System) System {
	run := withRelay(system.Self, func(ctx context.Context, job Job) (int, error) { return runJob(ctx, system.Self, job, f) })
	system.RunJob = func(ctx context.Context, job Job) (int, error) {
		if job.Setup != "" {
			f.first.Do(func() { awaitShown(f.verified) })
		}
		started := job.Started
		job.Started = func() {
			started()
			awaitShown(f.started)
		}
		return run(ctx, job)
	}
	system.recorded = make(chan struct{}, 1)
	inProcess := system
	system.Detach = func(args []string, _ *os.File) error {
		f.agents.Go(func() { _ = Main(context.Background(), inProcess, args, nil, io.Discard, io.Discard) }) // its folder shows how it ended
		return nil
	}
	return system
}

// Wait gives the agent a moment to give its cards back.
func (f *Foreground) Wait() {
	done := make(chan struct{})
	go func() {
		f.agents.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}
