package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// logCopy is this computer's copy of an attempt's log.
type logCopy struct {
	writer *joblog.Writer
	// read is how far the machine's log has been read. It is past the copy's end if this computer's disk is full.
	read int64
}

func logOf(env *engine.Env, run string, a *model.Attempt) joblog.Log {
	return joblog.Log(env.Ledger.LogPath(run, a.Folder(run)))
}

func openLogCopy(env *engine.Env, run string, a *model.Attempt) *logCopy {
	writer := logOf(env, run, a).NewWriter(joblog.Limit)
	return &logCopy{writer, writer.End()}
}

// add writes an update's output, and returns how many bytes the machine has dropped before it.
func (l *logCopy) add(update agent.Update) (cut int64, err error) {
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

// noteLogCut is for a machine that can no longer be asked. Its job's output comes before the events of its end.
func (c *controller) noteLogCut() {
	if a := c.Live(); a.Go && a.Result == nil && a.Exit == nil {
		a.LogCut = true
	}
}

// recoverLog completes a log that was cut from the store, as far as that has it.
func (c *controller) recoverLog(ctx context.Context, a *model.Attempt) {
	if a.LogCut && c.absorbStoredLog(ctx, a) {
		a.LogCut = false
		c.commit()
	}
}

// absorbStoredLog reports whether the copy now has the end of the job's output.
func (c *controller) absorbStoredLog(ctx context.Context, a *model.Attempt) bool {
	store, _ := c.reachableStore() // then the copy stays as it is
	if store == nil {
		return false
	}
	excerpt, err := agent.Notes{Store: store, Origin: c.origin(a.Number)}.Log(ctx)
	if err != nil {
		return false
	}
	log := openLogCopy(c.env, c.ID, a)
	defer log.close()
	final, _ := log.writer.Absorb(excerpt) // one that cannot be written is not final
	return final
}
