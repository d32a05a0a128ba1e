package runner

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/model/event"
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

// savePeriodically saves soon after a new checkpoint or result appears, and at least as often as the spec says.
// It returns when the context ends. Word on now brings the next save forward.
func (a *agent) savePeriodically(ctx context.Context, now <-chan struct{}) {
	const leastRest, retryAfter = 10 * time.Second, time.Minute
	if !a.hasLastSave() {
		return
	}
	due, rested, glance := time.Now().Add(a.interval()), time.Now(), glanceEvery
	_ = a.saveResults(ctx) // this tells the store that it lacks nothing yet; the next save meets any trouble again
	for failures := 0; ; {
		hurried := false
		select {
		case <-ctx.Done():
			return
		case <-now:
			hurried = true
		case <-time.After(min(time.Until(due), max(glance, time.Until(rested)))):
		}
		began := time.Now()
		var err error
		switch {
		case hurried: // the checkpoint matters most
			err = errors.Join(a.saveCheckpoint(ctx), a.saveResults(ctx))
		case !began.Before(due), a.writer != nil && a.writer.Due(a.sourceAt(a.spec.Checkpoint)):
			// The results go first, so that no checkpoint is ahead of them: a job does not write again what came before its checkpoint.
			err = errors.Join(a.saveResults(ctx), a.saveCheckpoint(ctx))
			due = time.Now().Add(a.interval())
		case a.resultsAreDue(ctx):
			_ = a.saveResults(ctx) // the next checkpoint meets the same trouble, and reports it
			glance = max(leastRest, 3*time.Since(began))
			continue
		default:
			glance = max(glanceEvery, 20*time.Since(began))
			continue
		}
		// A trainer that saves all the time must not keep the link busy all the time.
		rested = time.Now().Add(max(leastRest, 3*time.Since(began)))
		a.storeLog(ctx, false)
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		failures++
		due = time.Now().Add(min(a.interval(), time.Duration(failures)*retryAfter))
		a.events.Warn(msg.CheckpointFailed.With("detail", err))
		if failures == failuresWorthTelling {
			a.alert(msg.CheckpointsFailing.With("count", failures, "instance", a.spec.Instance, "detail", err))
		}
	}
}

// openWriter prepares to save checkpoints that follow base, which may be nil, and lack the foreign files.
func (a *agent) openWriter(ctx context.Context, base *checkpoint.Manifest, foreign *checkpoint.Foreign) (err error) {
	a.writer, err = checkpoint.NewWriter(ctx, a.store, checkpoint.WriterOptions{Origin: a.spec.Origin, Base: base, Foreign: foreign, Keep: a.spec.Generations})
	return err
}

// hasLastSave reports whether the job's end is followed by an upload.
func (a *agent) hasLastSave() bool { return a.writer != nil || a.savesResults() }

func (a *agent) saveCheckpoint(ctx context.Context) error {
	if a.writer == nil {
		return nil
	}
	return a.save(ctx, checkpoint.DuringJob, nil)
}

// saveWhatIsLeft saves the checkpoint and the results of a job that has ended, and notes in its result how that went.
func (a *agent) saveWhatIsLeft(ctx context.Context, result *event.Finished) {
	moment := checkpoint.AfterFailure
	if result.KnownToHaveSucceeded() {
		moment = checkpoint.AfterSuccess
	}
	err := a.saveLast(ctx, moment)
	whole := err == nil && len(a.lacking) == 0
	switch {
	case err != nil:
		result.Problem = msg.LastCheckpointFailed.With("instance", a.spec.Instance, "detail", err)
	case !whole && moment == checkpoint.AfterSuccess: // a job that is cut short may well leave a torn file
		result.Partial = true
		result.Problem = msg.LastCheckpointPartial.With("instance", a.spec.Instance, "files", protocol.DescribeLeftOut(a.lacking), "run", a.spec.Origin.RunID, "path", protocol.CheckpointSource(a.spec.Checkpoint).Dir)
	}
	result.OutputSaved = a.saveLastResults(ctx, whole)
}

// saveLast saves what the job left.
func (a *agent) saveLast(ctx context.Context, moment checkpoint.Moment) error {
	if a.writer == nil {
		return a.unopened
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	policy := retry.Policy{Tries: lastSaveTries, Pause: 5 * time.Second, MaxPause: time.Minute}
	return policy.Do(ctx, func() error { return a.save(ctx, moment, a.progress(a.spec.Checkpoint, false)) })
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
	a.reportLeftOut(saved.LeftOut, moment)
	if m := saved.Manifest; m != nil {
		took, final := time.Since(began), moment != checkpoint.DuringJob
		a.noteSaves(ctx, protocol.Saves{Progress: a.saves.Progress || saved.Progressed, Output: a.saves.Output})
		a.events.Emit(&event.Checkpoint{
			Generation: m.Generation, Files: m.Files, Bytes: m.Bytes, Sent: saved.Sent, Final: final, Repeat: !saved.Progressed,
			Seconds: event.SecondsOf(took), Safe: event.SecondsOf(a.countSafe(ctx, began, saved.Progressed)),
		})
		if !final {
			a.tuneInterval(took)
		}
	} else if moment == checkpoint.AfterSuccess && len(saved.LeftOut) == 0 {
		a.events.Warn(msg.NoCheckpointFiles.With("path", a.spec.Checkpoint))
	}
	if saved.PruneErr != nil && ctx.Err() == nil {
		a.events.Warn(msg.NotPruned.With("detail", saved.PruneErr))
	}
	return nil
}

// reportLeftOut speaks of what a save has left out. While the job runs something is often half written,
// so it is worth a word only the second time in a row. The chat then hears of it too.
func (a *agent) reportLeftOut(left []checkpoint.LeftOut, moment checkpoint.Moment) {
	var twice []checkpoint.LeftOut
	counts := map[string]int{}
	a.lacking = nil
	for _, out := range left {
		counts[out.Path] = a.leftOut[out.Path] + 1
		if out.Vital && counts[out.Path] == 2 {
			twice = append(twice, out)
		}
		if out.Vital {
			a.lacking = append(a.lacking, out)
		}
	}
	a.leftOut = counts
	switch {
	case moment != checkpoint.DuringJob && len(left) > 0:
		a.events.Warn(protocol.NotSaved(left))
	case len(twice) > 0:
		a.alert(msg.LeftOutAgain.With("instance", a.spec.Instance, "reason", protocol.NotSaved(twice)))
	}
}

// progress reports a transfer that the user is waiting for, unless it is quick.
func (a *agent) progress(what string, down bool) checkpoint.Progress {
	last := time.Now()
	return func(done, total int64) {
		if time.Since(last) >= 2*time.Second {
			last = time.Now()
			a.events.Emit(&event.Progress{What: what, Down: down, Bytes: done, Total: total})
		}
	}
}
