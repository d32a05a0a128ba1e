package runner

import (
	"bytes"
	"context"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// logEvery is the least time between two uploads of a running job's log.
const logEvery = time.Minute

// storedLog is how much of the job's log the store has.
type storedLog struct {
	// turn is held during an upload.
	turn *semaphore.Weighted
	end  int64
	at   time.Time
	// metrics are those that the store has.
	metrics []byte
	// final is set once the store has the log of a job that has ended. It may be read without the turn.
	final atomic.Bool
}

func newStoredLog() *storedLog { return &storedLog{turn: semaphore.NewWeighted(1)} }

// storeLog puts the log and the metrics in the store, where snipe finds them once the machine is off. final says that the job has ended.
// A failure is passed over: the log is still on the disk, and the controller says that its copy is incomplete.
func (a *attempt) storeLog(ctx context.Context, final bool) {
	notes, stored := a.notes(), a.storedLog
	ctx, cancel := context.WithTimeout(ctx, protocol.LogTime)
	defer cancel()
	if notes == nil || stored.turn.Acquire(ctx, 1) != nil {
		return
	}
	defer stored.turn.Release(1)
	a.storeMetrics(ctx, notes)
	end := a.folder.Log().End()
	unchanged, tooSoon := end == stored.end, time.Since(stored.at) < logEvery
	due := final || !unchanged && !tooSoon
	if stored.final.Load() || !due {
		return
	}
	excerpt, err := a.folder.Log().Excerpt(final)
	if err == nil && notes.Store.Put(ctx, notes.Key(protocol.LogNote), excerpt) == nil {
		stored.end, stored.at = end, time.Now()
		stored.final.Store(final)
	}
}

func (a *attempt) storeMetrics(ctx context.Context, notes *protocol.Notes) {
	data, _ := os.ReadFile(a.folder.Path(protocol.MetricsFile)) // there may be none yet
	if !bytes.Equal(data, a.storedLog.metrics) && notes.PutBytes(ctx, protocol.MetricsNote, data) == nil {
		a.storedLog.metrics = data
	}
}
