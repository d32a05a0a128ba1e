package agent

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// lastSaveTime bounds each save that delays the end of the bill.
	lastSaveTime  = time.Hour
	lastSaveTries = 3
	// glanceEvery is how often the folder is looked at for a new checkpoint, unless it is large.
	glanceEvery = 2 * time.Second
	// failuresWorthTelling is how many saves in a row must fail for the chat to hear of it.
	failuresWorthTelling = 3
)

// savePeriodically saves soon after a new checkpoint appears, and at least as often as the spec says.
// It returns when the context ends. Word on now brings the next save forward.
func (a *agent) savePeriodically(ctx context.Context, now <-chan struct{}) {
	const leastRest, retryAfter = 10 * time.Second, time.Minute
	due, rested, glance := time.Now().Add(a.interval()), time.Now(), glanceEvery
	for failures := 0; a.writer != nil; {
		select {
		case <-ctx.Done():
			return
		case <-now:
			due = time.Now()
		case <-time.After(min(time.Until(due), max(glance, time.Until(rested)))):
		}
		began := time.Now()
		if began.Before(due) && !a.writer.Due(a.sourceAt(a.spec.Checkpoint)) {
			glance = max(glanceEvery, 20*time.Since(began))
			continue
		}
		err := a.save(ctx, checkpoint.DuringJob, nil)
		// A trainer that saves all the time must not keep the link busy all the time.
		due, rested = time.Now().Add(a.interval()), time.Now().Add(max(leastRest, 3*time.Since(began)))
		if failures++; err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		due = time.Now().Add(min(a.interval(), time.Duration(failures)*retryAfter))
		if a.warn(msg.CheckpointFailed.With("detail", err)); failures == failuresWorthTelling {
			warning := &event.Warning{Message: msg.CheckpointsFailing.With("count", failures, "instance", a.spec.Instance, "detail", err)}
			a.announce(&a.background, warning, warning)
		}
	}
}

// saveLast saves what the job left.
func (a *agent) saveLast(ctx context.Context, moment checkpoint.Moment) (err error) {
	if a.writer == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	for try := 1; ; try++ {
		err = a.save(ctx, moment, a.progress(a.spec.Checkpoint, false))
		if err == nil || try == lastSaveTries || clock.Sleep(ctx, time.Duration(try)*5*time.Second) != nil {
			return err
		}
	}
}

func (a *agent) save(ctx context.Context, moment checkpoint.Moment, progress checkpoint.Progress) error {
	if a.givenUp(ctx) {
		return msg.MovedOn.With("instance", a.spec.Instance)
	}
	began := time.Now()
	saved, err := a.writer.Save(ctx, a.sourceAt(a.spec.Checkpoint), moment, a.Now(), progress)
	if err != nil {
		return err
	}
	// While the job runs, something is often half written. That is worth a word only if it stays so.
	lasting := slices.DeleteFunc(slices.Clone(saved.LeftOut), func(out checkpoint.LeftOut) bool {
		return moment == checkpoint.DuringJob && a.leftOut[out.Path] != 1
	})
	counts := map[string]int{}
	for _, out := range saved.LeftOut {
		counts[out.Path] = a.leftOut[out.Path] + 1
	}
	if a.leftOut = counts; len(lasting) > 0 {
		a.warn(NotSaved(lasting))
	}
	a.partial = slices.ContainsFunc(saved.LeftOut, func(out checkpoint.LeftOut) bool { return out.Vital })
	if m := saved.Manifest; m != nil {
		took, final := time.Since(began), moment != checkpoint.DuringJob
		a.emit(&event.Checkpoint{
			Generation: m.Generation, Files: m.Files, Bytes: m.Bytes, Sent: saved.Sent, Final: final,
			Seconds: event.SecondsOf(took), Safe: event.SecondsOf(a.countSafe(ctx, began)),
		})
		if !final {
			a.tuneInterval(took)
		}
	} else if moment == checkpoint.AfterSuccess && len(saved.LeftOut) == 0 {
		a.warn(msg.NoCheckpointFiles.With("path", a.spec.Checkpoint))
	}
	if saved.PruneErr != nil && ctx.Err() == nil {
		a.warn(msg.NotPruned.With("detail", saved.PruneErr))
	}
	return nil
}

// NotSaved words what a save has left out.
func NotSaved(left []checkpoint.LeftOut) *msg.Message {
	return msg.NotSaved.With("count", len(left), "files", describe(left))
}

func describe(left []checkpoint.LeftOut) (lines []string) {
	const most = 8
	for _, out := range left[:min(len(left), most)] {
		lines = append(lines, out.Path+" ("+out.Why+")")
	}
	return lines
}

// progress reports a transfer that the user is waiting for, unless it is quick.
func (a *agent) progress(what string, down bool) checkpoint.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 2*time.Second {
			last = time.Now()
			a.emit(&event.Progress{What: what, Down: down, Bytes: done, Total: total})
		}
	}
}

// storeOutput puts results that nobody is there to collect somewhere safer, and reports whether it could.
func (a *agent) storeOutput(ctx context.Context) bool {
	if a.store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	origin, source := a.spec.Origin, a.sourceAt(a.spec.Output)
	origin.Name, source.AsIs = OutputName(origin.Name), true
	writer, err := checkpoint.NewWriter(ctx, a.store, checkpoint.WriterOptions{Origin: origin})
	if err != nil {
		return false
	}
	saved, _ := writer.Save(ctx, source, checkpoint.AfterSuccess, a.Now(), nil) // then they are on the disk
	return saved.Manifest != nil && len(saved.LeftOut) == 0
}
