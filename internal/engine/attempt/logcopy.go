package attempt

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// logCopy is this computer's copy of an attempt's log.
type logCopy struct {
	writer *joblog.Writer
	// read is how far the machine's log has been read. It is past the copy's end if this computer's disk is full.
	read int64
}

func logOf(book *ledger.Ledger, run *model.State, a *model.Attempt) joblog.Log {
	return joblog.Log(book.Files().LogPath(run.ID, run.Folder(a)))
}

func openLogCopy(book *ledger.Ledger, run *model.State, a *model.Attempt) *logCopy {
	writer := logOf(book, run, a).NewWriter(joblog.Limit)
	return &logCopy{writer, writer.End()}
}

// add writes an update's output, and returns how many bytes the machine has dropped before it.
func (l *logCopy) add(update protocol.Update) (cut int64, err error) {
	if len(update.Log) == 0 {
		return 0, nil
	}
	cut, l.read = update.LogOffset()-l.read, update.Next.Log
	_, err = l.writer.WriteAt(update.Log, update.LogOffset())
	return cut, err
}

func (l *logCopy) close() { _ = l.writer.Close() } // every write was checked

func logCut(bytes int64) *event.Warning {
	return &event.Warning{Message: msg.LogCut.With("size", event.Bytes(bytes))}
}

// NoteLogCut records that this computer may lack the end of the log, for an attempt whose machine can no longer be asked.
// The log is complete if the events of the job's end have arrived, because the job's output comes before those.
func NoteLogCut(a *model.Attempt) {
	if a.Go && a.Result == nil && a.Exit == nil {
		a.LogCut = true
	}
}

// RecoverLog fills in this computer's copies of an attempt's log and metrics from the store, if the end of the log is missing.
func (w *Work) RecoverLog(ctx context.Context, a *model.Attempt) {
	notes := w.Store.Notes(a)
	if !a.LogCut || notes == nil {
		return
	}
	if data, err := notes.Metrics(ctx); err == nil {
		w.log.CheckWrite(saveMetrics(w.ledger, w.run, a, data))
	}
	excerpt, err := notes.Log(ctx)
	if err != nil {
		return
	}
	log := openLogCopy(w.ledger, w.run, a)
	defer log.close()
	if final, _ := log.writer.Absorb(excerpt); final { // if the excerpt cannot be written, the log stays marked as cut
		a.LogCut = false
		w.log.Commit()
	}
}

// ReadRest copies the rest of the log of a run's last attempt from its machine, which another run has started.
// It returns the job's result with its time, or nil if the job had not ended.
func ReadRest(ctx context.Context, host Host, book *ledger.Ledger, run *model.State) (result *event.Finished, at time.Time) {
	a := run.Attempt()
	log := openLogCopy(book, run, a)
	defer log.close()
	err := host.Call(ctx, 0, func(client agent.Client) error {
		client.Folder = run.Folder(a)
		return client.Peek(ctx, protocol.Offsets{Log: log.read, Events: a.EventsRead}, func(update protocol.Update) (bool, error) {
			if found := resultIn(update); found != nil {
				result, at = found, update.Event.Time
			}
			_, err := log.add(update)
			return false, cmp.Or(err, saveMetrics(book, run, a, update.Metrics))
		})
	})
	a.LogCut = a.LogCut && err != nil
	return result, at
}

// resultIn returns the job's result if the update has it, or else nil.
func resultIn(update protocol.Update) *event.Finished {
	if update.Event == nil {
		return nil
	}
	switch body := update.Event.Body.(type) {
	case *event.Saving:
		return body.Result
	case *event.Finished:
		return body
	}
	return nil
}

// ShowLogs shows what this computer's copies of a run's logs have beyond the offsets in shown, and moves those on.
func ShowLogs(book *ledger.Ledger, run *model.State, shown map[string]int64, show func(*model.Attempt, event.Body)) error {
	for _, a := range run.Attempts {
		folder := run.Folder(a)
		err := logOf(book, run, a).Read(shown[folder], math.MaxInt64, func(offset int64, data []byte) error {
			if offset > shown[folder] {
				show(a, logCut(offset-shown[folder]))
			}
			shown[folder] = offset + int64(len(data))
			show(a, &event.Log{Output: string(data)})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
