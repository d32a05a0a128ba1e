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
func (a *agent) keeps(last event.Body) bool {
	finished, isFinished := last.(*event.Finished)
	if !isFinished {
		return a.spec.KeepIfUnfit
	}
	overruled := finished.Limit != nil || finished.Ending == event.Moved
	return a.spec.Foreign || a.spec.Keep && !overruled
}

// holdIfInUse notes in a job's result that its machine will not be stopped at once, because something else is using it.
func (a *agent) holdIfInUse(ctx context.Context, result *event.Finished) {
	toldToStop := a.folder.Asked(protocol.Stop) || result.Ending == event.Moved
	if !a.spec.Stoppable || a.keeps(result) || toldToStop || !result.HoldUntil.IsZero() {
		return
	}
	report, _ := a.guard().OtherUses(ctx, false) // the guard checks again before it stops the machine
	if report.InUse() {
		a.spared, result.HoldUntil = true, report.StopsAt(a.Now())
		a.events.Notice(report.Message(a.spec.Instance, a.spec.Origin.RunID, a.Now()))
	}
}

// conclude tells the chat of the last event, unless the controller does, and returns what the guard is to do.
func (a *agent) conclude(ctx context.Context, last event.Event) guard.End {
	keep, holdUntil := a.keeps(last.Body), time.Time{}
	finished, isFinished := last.Body.(*event.Finished)
	if isFinished {
		holdUntil = finished.HoldUntil
	}
	delay := guard.HandoverGrace
	if a.awaitHandover(ctx) {
		notes := a.whereResultsAre(ctx, finished)
		if !isFinished { // nobody is there to hunt on, so this is the end
			last.Body = &event.Error{Message: msg.RejectedAlone.With("detail", last.Body.Text(a.spec.Lang))}
		}
		notes = append(notes, protocol.Fate(a.spec.Instance, holdUntil, keep || !a.spec.Stoppable))
		a.events.Tell(last, append(notes, protocol.DiskBill(a.spec.Instance, a.spec.Origin.RunID, a.spec.DiskPrice))...)
		delay = linger
	}

	switch {
	case keep && !isFinished:
		return guard.End{Fate: guard.Leave}
	case !holdUntil.IsZero() && !a.spared:
		return guard.End{Fate: guard.Hold}
	}
	return guard.End{Fate: guard.Stop, At: a.Now().Add(delay), Final: !keep, Unfit: !isFinished}
}

// whereResultsAre stores what nobody is there to collect, and says how to get it and by when. finished may be nil.
func (a *agent) whereResultsAre(ctx context.Context, finished *event.Finished) (notes []*msg.Message) {
	if finished == nil || finished.Ending == event.NotStarted {
		return nil
	}
	if finished.Ending == event.Moved {
		return []*msg.Message{msg.DeadlineAlone.With("run", a.spec.Origin.RunID)}
	}
	onDisk := ""
	if a.spec.Checkpoint != "" && (a.store == nil || !finished.Saved()) {
		onDisk = a.spec.Checkpoint
	}
	if a.spec.Output != "" && a.storeAllResults(ctx) {
		notes = append(notes, msg.OutputInStore.With("run", a.spec.Origin.RunID, "name", protocol.OutputName(a.spec.Origin.Name), "store", a.spec.StoreName))
	} else if a.spec.Output != "" {
		onDisk = a.spec.Output
	}
	if onDisk == "" {
		return notes
	}
	return append(notes, msg.OutputOnDisk.With("path", protocol.Resolve(a.Home, a.spec.Dir, onDisk), "instance", a.spec.Instance, "run", a.spec.Origin.RunID),
		protocol.DiskWipe(a.Now(), a.spec.DiskLasts))
}

// awaitHandover waits while the controller collects results, and reports whether the rest is left to the runner.
func (a *agent) awaitHandover(ctx context.Context) (alone bool) {
	for pace := poll.NewPace(); !a.events.Mute() && a.attended(); {
		if a.folder.Asked(a.handover()) || pace.Wait(ctx) != nil {
			return false
		}
	}
	if ctx.Err() != nil {
		return false
	}
	first, err := a.folder.Ask(a.handover())
	return first || err != nil
}
