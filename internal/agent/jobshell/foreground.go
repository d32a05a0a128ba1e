package jobshell

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Foreground makes a job on this computer behave like any command: it has this process's
// input, terminal and signals.
type Foreground struct {
	// Stdout and Stderr may be nil, for output that goes to the log alone.
	Stdin, Stdout, Stderr *os.File
	// job is the running job's processes, and signalled is set once they were sent a signal.
	mu        sync.Mutex
	job       *proc.Tree
	signalled bool
	// interrupts is nudged at a signal. Work in the background ignores Ctrl-C, so the wait for it has to end it.
	interrupts chan struct{}

	// verified and started are nudged once the controller has shown that event.
	verified, started chan struct{}
	first             sync.Once
}

// NewForeground returns a foreground whose jobs read stdin.
func NewForeground(stdin *os.File) *Foreground {
	return &Foreground{Stdin: stdin, interrupts: make(chan struct{}, 1), verified: make(chan struct{}, 1), started: make(chan struct{}, 1)}
}

// Shown must be called for each event once the user has seen it.
// The job's output waits for the events that precede it, or it would be printed in the middle of the status line.
func (f *Foreground) Shown(e event.Event) {
	switch e.Body.(type) {
	case *event.Verified:
		poll.Nudge(f.verified)
	case *event.Started:
		poll.Nudge(f.started)
	}
}

// awaitShown waits for a nudge, but not long: tidy output is not worth idle cards.
func awaitShown(shown <-chan struct{}) {
	select {
	case <-shown:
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
	poll.Nudge(f.interrupts)
	return true
}

func (f *Foreground) begin(job *proc.Tree) (interrupts <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.interrupts: // discard an interrupt that was meant for an earlier job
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
		return ErrSignalled
	}
	return nil
}

// ErrSignalled comes with the status of a foreground job that was sent a signal.
var ErrSignalled = errors.New("the job was signalled")

// Run is [Run] for a job in the foreground.
func (f *Foreground) Run(ctx context.Context, self string, job Job) (int, error) {
	if job.Setup != "" {
		f.first.Do(func() { awaitShown(f.verified) })
	}
	started := job.Started
	job.Started = func() {
		started()
		awaitShown(f.started)
	}
	return runRelayed(ctx, self, job, f)
}
