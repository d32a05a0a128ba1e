package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

const (
	// PulseEvery is how often a rented machine shows in the store that it is alive.
	PulseEvery = 5 * time.Minute
	// NoteTime bounds the transfer of a note.
	NoteTime = 20 * time.Second
	// LogTime bounds that of a log's excerpt.
	LogTime = 2 * time.Minute
)

// Notes are what one attempt's two sides leave for each other in the store, for when the machine cannot be asked:
//
//	_runs/v1/RUN/N.pulse    the machine's time at its latest sign of life
//	_runs/v1/RUN/N.result   the job's finished event; until the last save is over, one that says that it is not
//	_runs/v1/RUN/N.saves    what its saves have achieved
//	_runs/v1/RUN/N.log.zip  an excerpt of its log, as package joblog writes it
//	_runs/v1/RUN/N.metrics  what its job has reported
//	_runs/v1/RUN/N.key      the key to the secrets on a machine that may wake, until the attempt is over
//	_runs/v1/RUN/N.safe     how much of its running time is in checkpoints, in a run with a deadline
//	_runs/v1/RUN/N.lost     the run has gone on without this attempt
//
// No checkpoint's name is written like that folder's.
type Notes struct {
	Store  checkpoint.Store
	Origin checkpoint.Origin
}

// Key returns where the store has a note of that kind.
func (n Notes) Key(kind string) string {
	return fmt.Sprintf("_runs/v1/%s/%d.%s", n.Origin.RunID, n.Origin.Attempt, kind)
}

// Put stores a note as JSON.
func (n Notes) Put(ctx context.Context, kind string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return n.PutBytes(ctx, kind, data)
}

// PutBytes stores a note as it is.
func (n Notes) PutBytes(ctx context.Context, kind string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, NoteTime)
	defer cancel()
	return n.Store.Put(ctx, n.Key(kind), data)
}

func (n Notes) get(ctx context.Context, kind string, value any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, NoteTime)
	defer cancel()
	data, err := n.Store.Get(ctx, n.Key(kind), nil)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, json.Unmarshal(data, value)
}

// MarkLost bars the attempt from saving checkpoints, and from going on if its machine wakes.
func (n Notes) MarkLost(ctx context.Context) error { return n.Put(ctx, "lost", true) }

// Lost reports whether the run has gone on without this attempt.
func (n Notes) Lost(ctx context.Context) (bool, error) { return n.get(ctx, "lost", new(bool)) }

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

// The kinds of note that are not JSON.
const (
	KeyNote = "key"
	LogNote = "log.zip"
	// MetricsNote is the file [MetricsFile], as it is.
	MetricsNote = "metrics"
)

// RevokeKey deletes the key to the secrets on the attempt's disk.
func (n Notes) RevokeKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, NoteTime)
	defer cancel()
	return n.Store.Delete(ctx, n.Key(KeyNote))
}

// Log returns the excerpt of the attempt's log.
func (n Notes) Log(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, LogTime)
	defer cancel()
	return n.Store.Get(ctx, n.Key(LogNote), nil)
}

// Metrics returns what the attempt's job has reported.
func (n Notes) Metrics(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, NoteTime)
	defer cancel()
	return n.Store.Get(ctx, n.Key(MetricsNote), nil)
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
