package agent

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
)

// Local is the link to this computer: the helpers run in this process.
type Local struct{ System host.System }

// Call implements [Link].
func (l Local) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	err := helper.Main(ctx, l.System, args, stdin, stdout, io.Discard)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &CallError{Detail: err.Error()}
}

// Close implements [Link].
func (Local) Close() error { return nil }

// Foreground has the agent of a job on this computer live in this process, and its job behave like any command.
type Foreground struct {
	*jobshell.Foreground
	agents sync.WaitGroup
}

// NewForeground returns a foreground whose jobs read stdin.
func NewForeground(stdin *os.File) *Foreground {
	return &Foreground{Foreground: jobshell.NewForeground(stdin)}
}

// Adapt returns the system with its jobs in the foreground.
func (f *Foreground) Adapt(system host.System) host.System {
	system.RunJob = func(ctx context.Context, job jobshell.Job) (int, error) { return f.Run(ctx, system.Self, job) }
	system.Recorded = make(chan struct{}, 1)
	inProcess := system
	system.Detach = func(launch host.Launch) (host.Process, error) {
		// The error is not needed, because the agent records its end in its folder.
		f.agents.Go(func() {
			_ = helper.Main(context.Background(), inProcess, launch.Call.Args(), nil, io.Discard, io.Discard)
		})
		return system.Process, nil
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
