package runner

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// noteSaves tells the store of a change. If that fails, the next save tries again.
func (a *attempt) noteSaves(ctx context.Context, saves protocol.Saves) {
	notes := a.notes()
	if notes == nil || saves == a.saves {
		return
	}
	err := notes.Put(ctx, "saves", saves)
	if err == nil {
		a.saves = saves
	}
}

// storeEnd puts the log and the result of a job that has ended in the store.
func (a *attempt) storeEnd(ctx context.Context, result *event.Finished) {
	a.storeLog(ctx, true)
	notes, isOver := a.notes(), result.Ending != event.Terminated && (result.Ending != event.NotStarted || a.spec.Trial != nil)
	if notes == nil || !isOver {
		return
	}
	e := a.events.Stamp(result)
	// A controller that is there learns of the end from the events.
	whileAlone := retry.Policy{Tries: 5, Pause: protocol.NoteTime, If: func(error) bool { return !a.attended() }}
	if err := whileAlone.Do(ctx, func() error { return notes.Put(ctx, "result", e) }); err != nil {
		a.log.Error("cannot store the result", "error", err)
	}
}

// notes returns nil unless the machine is rented and its controller can see the store too.
func (a *attempt) notes() *protocol.Notes {
	if a.store == nil || a.spec.Store.Dir() != "" || a.spec.Shared != nil {
		return nil
	}
	return &protocol.Notes{Store: a.store, Origin: a.spec.Origin}
}

// givenUp reports whether the run is known to have gone on without this attempt.
func (a *attempt) givenUp(ctx context.Context) bool {
	notes := a.notes()
	if notes == nil {
		return false
	}
	lost, _ := notes.Lost(ctx) // a store that cannot be read takes no checkpoint either
	return lost
}

// keepInTouch shows in the store that the machine lives. It returns true if the run has given the machine up all the same.
func (r *rental) keepInTouch(ctx context.Context) (givenUp bool) {
	notes := r.notes()
	for notes != nil && !givenUp {
		r.depositKey(ctx, notes)
		_ = notes.Put(ctx, "pulse", r.Now()) // the next may get through
		r.storeLog(ctx, false)
		if clock.Sleep(ctx, protocol.PulseEvery) != nil {
			return false
		}
		givenUp = r.givenUp(ctx)
	}
	return givenUp
}
