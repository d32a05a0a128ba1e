// Package lease holds a machine: it keeps the connection to its agent, and counts its cost against the user's limits.
// It knows nothing of commands, checkpoints or results.
package lease

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// Backend is where a lease's machine is. A market, a shared server and a cluster each implement it.
type Backend interface {
	// Connect tries once to reach the machine's agent.
	Connect(ctx context.Context, out *Outage) (agent.Client, error)
	// Pause waits before the next try. It returns an error if the place knows that the machine is gone.
	Pause(ctx context.Context, out *Outage, justBroke bool) error
	// Tend sees each of the agent's updates, and does what is due while the machine is held.
	// It returns an error if the place knows that the agent no longer runs.
	Tend(ctx context.Context, client agent.Client, update protocol.Update) (gone error)
	// Release gives the cards back and closes the lease. It returns once that is confirmed.
	Release(ctx context.Context) error
}

// NotUpYet is a failure to connect to a machine that the place shows as running. The first is to be expected, and not worth a warning.
type NotUpYet struct{ Cause error }

func (e NotUpYet) Error() string { return e.Cause.Error() }
func (e NotUpYet) Unwrap() error { return e.Cause }

// Outage is a stretch of failing to reach a machine. Its times are monotonic.
type Outage struct {
	// Since is zero before the first failure. Resumed is when a connection that had worked for a while last broke.
	Since, Resumed time.Time
	// Pause is how long to wait before the next try.
	Pause    time.Duration
	restarts int
}

// note records a failure to connect, and reports whether it begins an outage.
// A failure after some progress begins a new outage, but only a few times, so that a flapping connection still times out.
func (o *Outage) note(afterProgress bool) (first bool) {
	const maxRestarts = 5
	if o.Since.IsZero() || afterProgress && o.restarts < maxRestarts {
		*o = Outage{Since: time.Now(), Pause: 100 * time.Millisecond, restarts: o.restarts + 1}
		return true
	}
	o.Pause = min(o.Pause*5/4, 5*time.Second)
	if afterProgress {
		o.Resumed = time.Now()
	}
	return false
}
