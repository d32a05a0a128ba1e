package runner

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// keeps reports whether a rental stays on for good after that event, which has ended its attempt.
func (r *rental) keeps(last event.Body) bool {
	finished, isFinished := last.(*event.Finished)
	if !isFinished {
		return r.spec.KeepIfUnfit
	}
	overruled := finished.Limit != nil || finished.Ending == event.Moved
	return r.spec.Foreign || r.spec.Keep && !overruled
}

// holdIfAsked notes in a job's result that its machine stays on under the idle rule, if the user wants that.
func (r *rental) holdIfAsked(result *event.Finished) {
	overruled := result.Limit != nil || result.Ending == event.Moved
	if r.spec.Holds && r.spec.Stoppable && !r.spec.Foreign && !overruled {
		result.HoldUntil = r.Now().Add(r.spec.Hold)
	}
}

// holdIfInUse notes in a job's result that its machine will not be stopped at once, because something else is using it.
func (r *rental) holdIfInUse(ctx context.Context, result *event.Finished) {
	toldToStop := r.folder.Asked(protocol.Stop) || result.Ending == event.Moved
	if !r.spec.Stoppable || r.keeps(result) || toldToStop || !result.HoldUntil.IsZero() {
		return
	}
	report, _ := r.guard().OtherUses(ctx, false) // the guard checks again before it stops the machine
	if report.InUse() {
		r.spared, result.HoldUntil = true, report.StopsAt(r.Now())
		r.events.Notice(report.Message(r.spec.Instance, r.spec.Origin.RunID, r.Now()))
	}
}

// conclude tells the chat of the last event, unless the controller does, and returns what the guard is to do.
func (r *rental) conclude(ctx context.Context, last event.Event) guard.End {
	keep, holdUntil := r.keeps(last.Body), time.Time{}
	finished, isFinished := last.Body.(*event.Finished)
	if isFinished {
		holdUntil = finished.HoldUntil
	}
	delay, expendable := guard.HandoverGrace, false
	if r.awaitHandover(ctx) {
		notes, allStored := r.whereResultsAre(ctx, finished)
		expendable = r.spec.Fresh && r.spec.HasJob() && (!r.folder.Asked(protocol.Go) || allStored && r.leftOnlyWhatItDeclared(finished))
		if !isFinished { // no controller is there to hunt for another machine, so the rejection ends the run
			last.Body = &event.Error{Message: msg.RejectedAlone.With("detail", last.Body.Text(r.spec.Lang))}
		}
		if r.spec.Queue == nil { // a job on a named machine does not decide what becomes of the machine
			notes = append(notes, r.costSoFar(), protocol.Fate(r.spec.Instance, holdUntil, keep || !r.spec.Stoppable))
		}
		r.events.Tell(last, append(notes, protocol.DiskBill(r.spec.Instance, r.spec.Origin.RunID, r.spec.DiskPrice))...)
		delay = linger
	}

	switch {
	case keep && !isFinished:
		return guard.End{Fate: guard.Leave}
	case !holdUntil.IsZero() && !r.spared:
		return guard.End{Fate: guard.Hold}
	}
	return guard.End{Fate: guard.Stop, At: r.Now().Add(delay), Final: !keep, Unfit: !isFinished, Expendable: expendable}
}

// leftOnlyWhatItDeclared reports whether the job's work is known to be under --output and --checkpoint, and its log in the store.
// A job that declared neither, or that went wrong, may have left its only work anywhere.
func (r *rental) leftOnlyWhatItDeclared(finished *event.Finished) bool {
	declared := r.spec.Output != "" || r.spec.Checkpoint != ""
	endedWell := finished.KnownToHaveSucceeded() || finished.Ending == event.Limited && r.spec.Checkpoint != ""
	return declared && endedWell && r.storedLog.final.Load()
}

// whereResultsAre stores the results that no controller is there to collect, and returns notes on how to get them and by when.
// finished may be nil. allStored is set if the store has all that the job declared.
func (r *rental) whereResultsAre(ctx context.Context, finished *event.Finished) (notes []*msg.Message, allStored bool) {
	if finished == nil || finished.Ending == event.NotStarted {
		return nil, false
	}
	if finished.Ending == event.Moved {
		return []*msg.Message{msg.DeadlineAlone.With("run", r.spec.Origin.RunID)}, false
	}
	onDisk := ""
	if r.spec.Checkpoint != "" && (r.store == nil || !finished.Saved()) {
		onDisk = r.spec.Checkpoint
	}
	if r.spec.Output != "" && r.worker.outputs.storeAllResults(ctx) {
		notes = append(notes, msg.OutputInStore.With("run", r.spec.Origin.RunID, "name", protocol.OutputName(r.spec.Origin.Name), "store", r.spec.StoreName))
	} else if r.spec.Output != "" {
		onDisk = r.spec.Output
	}
	if onDisk == "" {
		return notes, true
	}
	return append(notes, msg.OutputOnDisk.With("path", protocol.Resolve(r.Home, r.spec.Dir, onDisk), "instance", r.spec.Instance, "run", r.spec.Origin.RunID),
		protocol.DiskWipe(r.Now(), r.spec.DiskLasts)), false
}

// awaitHandover waits while the controller collects results, and reports whether the rest is left to the runner.
func (r *rental) awaitHandover(ctx context.Context) (alone bool) {
	for pace := poll.NewPace(); !r.events.Mute() && r.attended(); {
		if r.folder.Asked(r.handover()) || pace.Wait(ctx) != nil {
			return false
		}
	}
	if ctx.Err() != nil {
		return false
	}
	first, err := r.folder.Ask(r.handover())
	return first || err != nil
}

// finish records the job's end: first in the store, so that whoever finds the machine off does not take it for lost.
func (r *rental) finish(ctx context.Context, result *event.Finished) event.Event {
	r.storeEnd(ctx, result)
	r.retire()
	r.guard().Dequeue()
	return r.events.Emit(result)
}
