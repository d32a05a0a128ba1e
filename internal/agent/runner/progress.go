package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (a *agent) interval() time.Duration { return cmp.Or(a.every, a.spec.Every) }

// tuneInterval follows the measured time of a save, where the interval is not the user's. A small change is not worth a word.
func (a *agent) tuneInterval(took time.Duration) {
	if a.spec.MeanLife == 0 {
		return
	}
	if a.saveTime > 0 {
		took = (a.saveTime + took) / 2
	}
	a.saveTime = took
	if best := protocol.BestInterval(took, a.spec.MeanLife); (best - a.interval()).Abs() > a.interval()/5 {
		a.every = best
		a.events.Notice(msg.IntervalChosen.With("interval", best, "save", took, "life", a.spec.MeanLife))
	}
}

// countSafe adds the job's time up to a save that began then to what the attempt's checkpoints hold, and returns the sum.
// That is kept on the disk for a machine that wakes, and in the store for a controller that finds it gone.
func (a *agent) countSafe(ctx context.Context, began time.Time, progressed bool) time.Duration {
	if !a.spec.CountsWork {
		return 0
	}
	path := a.folder.Path("safe")
	if !progressed {
		return timeUsed(path)
	}
	safe := timeUsed(path) + began.Sub(a.unsavedSince)
	a.unsavedSince = began
	// Work that goes uncounted only makes the run more careful.
	_ = atomicfile.Write(path, []byte(safe.String()))
	if notes := a.notes(); notes != nil {
		_ = notes.Put(ctx, "safe", safe)
	}
	return safe
}
