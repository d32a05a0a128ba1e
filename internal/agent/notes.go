package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// PulseEvery is how often a rented machine shows in the store that it is alive.
	PulseEvery = 5 * time.Minute
	noteTime   = 20 * time.Second
)

// Notes are what one attempt's two sides leave for each other in the store, for when the machine cannot be asked:
//
//	_runs/v1/RUN/N.pulse    the machine's time at its latest sign of life
//	_runs/v1/RUN/N.result   the job's finished event; until the last save is over, one that says that it is not
//	_runs/v1/RUN/N.saves    what its saves have achieved
//	_runs/v1/RUN/N.log.zip  an excerpt of its log, as package joblog writes it
//	_runs/v1/RUN/N.key      the key to the secrets on a machine that may wake, until the attempt is over
//	_runs/v1/RUN/N.safe     how much of its running time is in checkpoints, in a run with a deadline
//	_runs/v1/RUN/N.lost     the run has gone on without this attempt
//
// No checkpoint's name is written like that folder's.
type Notes struct {
	Store  checkpoint.Store
	Origin checkpoint.Origin
}

func (n Notes) key(kind string) string {
	return fmt.Sprintf("_runs/v1/%s/%d.%s", n.Origin.RunID, n.Origin.Attempt, kind)
}

func (n Notes) put(ctx context.Context, kind string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.putBytes(ctx, kind, data)
}

func (n Notes) putBytes(ctx context.Context, kind string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, noteTime)
	defer cancel()
	return n.Store.Put(ctx, n.key(kind), data)
}

func (n Notes) get(ctx context.Context, kind string, value any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, noteTime)
	defer cancel()
	data, err := n.Store.Get(ctx, n.key(kind), nil)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(data, value)
}

// MarkLost bars the attempt from saving checkpoints, and from going on if its machine wakes.
func (n Notes) MarkLost(ctx context.Context) error { return n.put(ctx, "lost", true) }

func (n Notes) lost(ctx context.Context) (bool, error) { return n.get(ctx, "lost", new(bool)) }

// Pulse returns the time of the latest sign of life, or zero.
func (n Notes) Pulse(ctx context.Context) (at time.Time, err error) {
	_, err = n.get(ctx, "pulse", &at)
	return at, err
}

// Result returns how and when the job ended, or nil if it has not.
func (n Notes) Result(ctx context.Context) (*event.Finished, time.Time, error) {
	var e event.Event
	_, err := n.get(ctx, "result", &e)
	result, _ := e.Body.(*event.Finished)
	return result, e.Time, err
}

// Safe returns how much of the attempt's running time is in checkpoints, if its agent counts that.
func (n Notes) Safe(ctx context.Context) (safe time.Duration, err error) {
	_, err = n.get(ctx, "safe", &safe)
	return safe, err
}

const keyNote, logNote = "key", "log.zip"

// RevokeKey deletes the key to the secrets on the attempt's disk.
func (n Notes) RevokeKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, noteTime)
	defer cancel()
	return n.Store.Delete(ctx, n.key(keyNote))
}

// Log returns the excerpt of the attempt's log.
func (n Notes) Log(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, logTime)
	defer cancel()
	return n.Store.Get(ctx, n.key(logNote), nil)
}

// Saves is what an attempt's saves have achieved.
type Saves struct {
	// Progress is set once a checkpoint has held something new.
	Progress bool `json:"progress"`
	// Output is set if the latest save of --output left nothing out.
	Output bool `json:"output"`
}

// Saves returns the zero value if there has been none.
func (n Notes) Saves(ctx context.Context) (saves Saves, err error) {
	_, err = n.get(ctx, "saves", &saves)
	return saves, err
}

// noteSaves tells the store of a change. If that fails, the next save tries again.
func (a *agent) noteSaves(ctx context.Context, saves Saves) {
	if notes := a.notes(); notes != nil && saves != a.saves && notes.put(ctx, "saves", saves) == nil {
		a.saves = saves
	}
}

// notes returns nil unless the machine is rented and its controller can see the store too.
func (a *agent) notes() *Notes {
	if a.store == nil || a.spec.Store.Dir() != "" || a.spec.Shared != nil {
		return nil
	}
	return &Notes{a.store, a.spec.Origin}
}

// givenUp reports whether the run is known to have gone on without this attempt.
func (a *agent) givenUp(ctx context.Context) bool {
	notes := a.notes()
	if notes == nil {
		return false
	}
	lost, _ := notes.lost(ctx) // a store that cannot be read takes no checkpoint either
	return lost
}

// keepInTouch shows in the store that the machine lives, and ends its bill if it has been given up all the same.
func (a *agent) keepInTouch(ctx context.Context) {
	for notes := a.notes(); notes != nil; {
		a.depositKey(ctx, notes)
		_ = notes.put(ctx, "pulse", a.Now()) // the next may get through
		a.storeLog(ctx, false)
		if clock.Sleep(ctx, PulseEvery) != nil {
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
			err := notes.put(ctx, "result", e)
			if err == nil {
				break
			}
			if a.attended() || try == tries || clock.Sleep(ctx, noteTime) != nil {
				a.log.Error("cannot store the result", "error", err)
				break
			}
		}
	}
	a.retire()
	return a.emit(result)
}
