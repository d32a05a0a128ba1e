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
	// pollEvery is how often the folder is polled for a new checkpoint, unless it is large.
	pollEvery = 2 * time.Second
	// failuresWorthTelling is how many saves in a row must fail for the chat to hear of it.
	failuresWorthTelling = 3
)

// saver saves the job's checkpoints, and has its results saved in step with them.
type saver struct {
	*attempt
	outputs *outputs
	writer  *checkpoint.Writer
	// unopened is why an adopted job has no writer.
	unopened error
	// leftOut counts the saves in a row that each path has been left out of. lacking is what the latest lacks of the job's work.
	leftOut map[string]int
	lacking []checkpoint.LeftOut
	// saveTime is how long a save takes of late, and every the interval that follows from it, if any. unsavedSince is monotonic.
	saveTime, every time.Duration
	unsavedSince    time.Time
}

// savePeriodically saves soon after a new checkpoint or result appears, and at least as often as the spec says.
// It returns when the context ends. A nudge on now brings the next save forward.
func (s *saver) savePeriodically(ctx context.Context, now <-chan struct{}) {
	const minRest, retryAfter = 10 * time.Second, time.Minute
	if !s.hasLastSave() {
		return
	}
	due, rested, untilPoll := time.Now().Add(s.interval()), time.Now(), pollEvery
	_ = s.outputs.saveResults(ctx) // this notes in the store that no results are missing yet; the next save reports any error
	for failures := 0; ; {
		hurried := false
		select {
		case <-ctx.Done():
			return
		case <-now:
			hurried = true
		case <-time.After(min(time.Until(due), max(untilPoll, time.Until(rested)))):
		}
		began := time.Now()
		var err error
		switch {
		case hurried: // the checkpoint matters most
			err = errors.Join(s.saveCheckpoint(ctx), s.outputs.saveResults(ctx))
		case !began.Before(due), s.writer != nil && s.writer.Due(s.sourceAt(s.spec.Checkpoint)):
			// The results go first, so that no checkpoint is ahead of them: a job does not write again what came before its checkpoint.
			err = errors.Join(s.outputs.saveResults(ctx), s.saveCheckpoint(ctx))
			due = time.Now().Add(s.interval())
		case s.outputs.resultsAreDue(ctx):
			_ = s.outputs.saveResults(ctx) // the next checkpoint meets the same trouble, and reports it
			untilPoll = max(minRest, 3*time.Since(began))
			continue
		default:
			untilPoll = max(pollEvery, 20*time.Since(began))
			continue
		}
		// A trainer that saves all the time must not keep the link busy all the time.
		rested = time.Now().Add(max(minRest, 3*time.Since(began)))
		s.storeLog(ctx, false)
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		failures++
		due = time.Now().Add(min(s.interval(), time.Duration(failures)*retryAfter))
		s.events.Warn(msg.CheckpointFailed.With("detail", err))
		if failures == failuresWorthTelling {
			s.alert(msg.CheckpointsFailing.With("count", failures, "instance", s.spec.Instance, "detail", err))
		}
	}
}

// openWriter prepares to save checkpoints that follow base, which may be nil, and lack the foreign files.
func (s *saver) openWriter(ctx context.Context, base *checkpoint.Manifest, foreign *checkpoint.Foreign) (err error) {
	s.writer, err = checkpoint.NewWriter(ctx, s.store, checkpoint.WriterOptions{Origin: s.spec.Origin, Base: base, Foreign: foreign, Keep: s.spec.Generations})
	return err
}

// hasLastSave reports whether the job's end is followed by an upload.
func (s *saver) hasLastSave() bool { return s.writer != nil || s.outputs.savesResults() }

func (s *saver) saveCheckpoint(ctx context.Context) error {
	if s.writer == nil {
		return nil
	}
	return s.save(ctx, checkpoint.DuringJob, nil)
}

// saveWhatIsLeft saves the checkpoint and the results of a job that has ended, and notes in its result how that went.
func (s *saver) saveWhatIsLeft(ctx context.Context, result *event.Finished) {
	moment := checkpoint.AfterFailure
	if result.KnownToHaveSucceeded() {
		moment = checkpoint.AfterSuccess
	}
	err := s.saveLast(ctx, moment)
	whole := err == nil && len(s.lacking) == 0
	switch {
	case err != nil:
		result.Problem = msg.LastCheckpointFailed.With("instance", s.spec.Instance, "detail", err)
	case !whole && moment == checkpoint.AfterSuccess: // a job that is cut short may well leave a torn file
		result.Partial = true
		result.Problem = msg.LastCheckpointPartial.With("instance", s.spec.Instance, "files", protocol.DescribeLeftOut(s.lacking), "run", s.spec.Origin.RunID, "path", protocol.CheckpointSource(s.spec.Checkpoint).Dir)
	}
	result.OutputSaved = s.outputs.saveLastResults(ctx, whole)
}

// saveLast saves what the job left.
func (s *saver) saveLast(ctx context.Context, moment checkpoint.Moment) error {
	if s.writer == nil {
		return s.unopened
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	policy := retry.Policy{Tries: lastSaveTries, Pause: 5 * time.Second, MaxPause: time.Minute}
	return policy.Do(ctx, func() error { return s.save(ctx, moment, s.progress(s.spec.Checkpoint, false)) })
}

func (s *saver) save(ctx context.Context, moment checkpoint.Moment, progress checkpoint.Progress) error {
	if s.givenUp(ctx) {
		return msg.MovedOn.With("instance", s.spec.Instance)
	}
	began := time.Now()
	saved, err := s.writer.Save(ctx, s.sourceAt(s.spec.Checkpoint), moment, s.Now(), progress)
	if err != nil {
		return err
	}
	s.reportLeftOut(saved.LeftOut, moment)
	if m := saved.Manifest; m != nil {
		took, final := time.Since(began), moment != checkpoint.DuringJob
		s.noteSaves(ctx, protocol.Saves{Progress: s.saves.Progress || saved.Progressed, Output: s.saves.Output})
		s.events.Emit(&event.Checkpoint{
			Generation: m.Generation, Files: m.Files, Bytes: m.Bytes, Sent: saved.Sent, Final: final, Repeat: !saved.Progressed,
			Seconds: event.SecondsOf(took), Safe: event.SecondsOf(s.countSafe(ctx, began, saved.Progressed)),
		})
		if !final {
			s.tuneInterval(took)
		}
	} else if moment == checkpoint.AfterSuccess && len(saved.LeftOut) == 0 {
		s.events.Warn(msg.NoCheckpointFiles.With("path", s.spec.Checkpoint))
	}
	if saved.PruneErr != nil && ctx.Err() == nil {
		s.events.Warn(msg.NotPruned.With("detail", saved.PruneErr))
	}
	return nil
}

// reportLeftOut warns of what a save has left out.
// While the job runs, a file is often half written, so it is reported only when it is left out twice in a row. The chat is then told too.
func (s *saver) reportLeftOut(left []checkpoint.LeftOut, moment checkpoint.Moment) {
	var twice []checkpoint.LeftOut
	counts := map[string]int{}
	s.lacking = nil
	for _, out := range left {
		counts[out.Path] = s.leftOut[out.Path] + 1
		if out.Vital && counts[out.Path] == 2 {
			twice = append(twice, out)
		}
		if out.Vital {
			s.lacking = append(s.lacking, out)
		}
	}
	s.leftOut = counts
	switch {
	case moment != checkpoint.DuringJob && len(left) > 0:
		s.events.Warn(protocol.NotSaved(left))
	case len(twice) > 0:
		s.alert(msg.LeftOutAgain.With("instance", s.spec.Instance, "reason", protocol.NotSaved(twice)))
	}
}
