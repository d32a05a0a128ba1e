package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (s *saver) interval() time.Duration { return cmp.Or(s.every, s.spec.Every) }

// tuneInterval follows the measured time of a save, where the interval is not the user's. A small change is ignored.
func (s *saver) tuneInterval(took time.Duration) {
	if s.spec.MeanLife == 0 {
		return
	}
	if s.saveTime > 0 {
		took = (s.saveTime + took) / 2
	}
	s.saveTime = took
	if best := protocol.BestInterval(took, s.spec.MeanLife); (best - s.interval()).Abs() > s.interval()/5 {
		s.every = best
		s.events.Notice(msg.IntervalChosen.With("interval", best, "save", took, "life", s.spec.MeanLife))
	}
}

// countSafe adds the job's time up to a save that began then to what the attempt's checkpoints hold, and returns the sum.
// That is kept on the disk for a machine that wakes, and in the store for a controller that finds it gone.
func (s *saver) countSafe(ctx context.Context, began time.Time, progressed bool) time.Duration {
	if !s.spec.CountsWork {
		return 0
	}
	path := s.folder.Path("safe")
	if !progressed {
		return timeUsed(path)
	}
	safe := timeUsed(path) + began.Sub(s.unsavedSince)
	s.unsavedSince = began
	// Best effort: if this is not recorded, the run assumes that less work is done, which is the safe side of its deadline.
	_ = atomicfile.Write(path, []byte(safe.String()))
	if notes := s.notes(); notes != nil {
		_ = notes.Put(ctx, "safe", safe)
	}
	return safe
}
