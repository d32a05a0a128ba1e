package runner

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// noteSaves tells the store of a change. If that fails, the next save tries again.
func (a *agent) noteSaves(ctx context.Context, saves protocol.Saves) {
	if notes := a.notes(); notes != nil && saves != a.saves && notes.Put(ctx, "saves", saves) == nil {
		a.saves = saves
	}
}

// notes returns nil unless the machine is rented and its controller can see the store too.
func (a *agent) notes() *protocol.Notes {
	if a.store == nil || a.spec.Store.Dir() != "" || a.spec.Shared != nil {
		return nil
	}
	return &protocol.Notes{Store: a.store, Origin: a.spec.Origin}
}

// givenUp reports whether the run is known to have gone on without this attempt.
func (a *agent) givenUp(ctx context.Context) bool {
	notes := a.notes()
	if notes == nil {
		return false
	}
	lost, _ := notes.Lost(ctx) // a store that cannot be read takes no checkpoint either
	return lost
}

// keepInTouch shows in the store that the machine lives, and ends its bill if it has been given up all the same.
func (a *agent) keepInTouch(ctx context.Context) {
	for notes := a.notes(); notes != nil; {
		a.depositKey(ctx, notes)
		_ = notes.Put(ctx, "pulse", a.Now()) // the next may get through
		a.storeLog(ctx, false)
		if clock.Sleep(ctx, protocol.PulseEvery) != nil {
			return
		}
		if a.givenUp(ctx) {
			a.standDown(ctx, msg.MovedOn.With("instance", a.spec.Instance))
			return
		}
	}
}

// finish records the job's end: first in the store, so that whoever finds the machine off does not take it for lost.
func (a *agent) finish(ctx context.Context, result *event.Finished) event.Event {
	a.storeLog(ctx, true)
	if notes := a.notes(); notes != nil && result.Ending != event.Terminated && result.Ending != event.NotStarted {
		const tries = 5
		for try, e := 1, a.stamp(result); ; try++ {
			err := notes.Put(ctx, "result", e)
			if err == nil {
				break
			}
			if a.attended() || try == tries || clock.Sleep(ctx, protocol.NoteTime) != nil {
				a.log.Error("cannot store the result", "error", err)
				break
			}
		}
	}
	a.retire()
	return a.emit(result)
}
