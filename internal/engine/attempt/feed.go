package attempt

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Feed applies an agent's updates to its attempt.
type Feed struct {
	parts
	attempt *model.Attempt
	copy    *logCopy
	// onEvent is told of each event that is recorded, before the attempt is changed.
	onEvent func(event.Event)
	// Muted keeps the job's output from being shown, for a job that shows its own.
	Muted bool
}

// OpenFeed goes on where this computer's copy of an attempt's log ends. onEvent lets the holder of the machine see the events too.
func (w *Work) OpenFeed(a *model.Attempt, onEvent func(event.Event)) *Feed {
	return &Feed{parts: w.parts, attempt: a, copy: openLogCopy(w.ledger, w.run, a), onEvent: onEvent}
}

// Close closes the copy of the log.
func (f *Feed) Close() { f.copy.close() }

// Offsets is where to go on.
func (f *Feed) Offsets() protocol.Offsets {
	return protocol.Offsets{Log: f.copy.read, Events: f.attempt.EventsRead}
}

// Take takes an update's output, metrics or event, if it has any.
func (f *Feed) Take(update protocol.Update) {
	switch {
	case len(update.Log) > 0:
		f.takeOutput(update)
	case len(update.Metrics) > 0:
		f.log.CheckWrite(saveMetrics(f.ledger, f.run, f.attempt, update.Metrics))
	case update.Event == nil:
	case event.Ephemeral(update.Event.Body):
		f.attempt.EventsRead = update.Next.Events
		if f.log.Now().Sub(update.Event.Time) < time.Minute {
			f.log.Show(*update.Event)
		}
	default:
		f.attempt.EventsRead = update.Next.Events
		f.record(*update.Event)
		if _, warning := update.Event.Body.(*event.Warning); warning && !update.Told {
			f.log.Tell(*update.Event)
		}
	}
}

func (f *Feed) takeOutput(update protocol.Update) {
	cut, err := f.copy.add(update)
	f.log.CheckWrite(err)
	if f.Muted {
		return
	}
	if cut > 0 {
		f.log.Show(f.log.Stamp(logCut(cut)))
	}
	f.log.Show(f.log.Stamp(&event.Log{Output: string(update.Log)}))
}

// AcceptExit takes the job's recorded exit for its result, and reports whether there was one. It is for an agent that has died during the last save.
func (f *Feed) AcceptExit() bool {
	if f.attempt.Exit == nil {
		return false
	}
	f.record(f.log.Stamp(f.attempt.Exit))
	return true
}

func (f *Feed) record(e event.Event) {
	f.onEvent(e)
	a := f.attempt
	switch body := e.Body.(type) {
	case *event.Verified:
		a.Queued = false
		if a.State == model.Assigned { // a machine that wakes verifies its cards again, and its attempt must not go back to staging
			f.log.MoveAttempt(model.Staging)
		}
	case *event.Waiting:
		a.Queued = true
	case *event.Woke:
		a.UnsavedSince = time.Time{}
	case *event.Started:
		a.JobStarted, a.UnsavedSince = true, e.Time
	case *event.Warning:
		if msg.RestartingJob.Is(body.Message) {
			a.Restarts++
		}
	case *event.Checkpoint:
		a.Progressed = a.Progressed || !body.Repeat
		a.LastCheckpoint, a.SaveTime = e.Time, body.Seconds.Duration()
		a.Safe, a.Saves, a.UnsavedSince = body.Safe.Duration(), a.Saves+1, e.Time.Add(-a.SaveTime)
	case *event.Saving:
		a.Exit = body.Result
	case *event.Finished:
		a.Result, a.Exit, a.LogCut, a.Queued = body, nil, false, false
		f.log.MoveAttempt(model.Ended)
	}
	f.log.Commit(e)
}

// OutcomeOf returns what a job's result means for its run.
func OutcomeOf(result *event.Finished) model.Outcome {
	outcome := model.Outcome{Status: result.ExitCode, Reason: result.Problem}
	switch {
	case result.Problem != nil:
		outcome.Status = cmp.Or(outcome.Status, msg.StatusFailed)
	case result.Ending == event.Interrupted, result.Ending == event.Moved: // a job in the foreground keeps its own status
		outcome.Reason = msg.Interrupted.With()
	case result.Ending == event.Terminated:
		outcome.Reason = msg.CutShort.With()
	}
	return outcome
}
