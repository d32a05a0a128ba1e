package agent

import (
	"context"
	"sync"
	"time"
)

const (
	// logTime bounds the transfer of a log's excerpt.
	logTime = 2 * time.Minute
	// logEvery is the least time between two uploads of a running job's log.
	logEvery = time.Minute
)

// storedLog is how much of the job's log the store has.
type storedLog struct {
	sync.Mutex
	end   int64
	at    time.Time
	final bool
}

// storeLog puts the log in the store, where `snipe logs` finds it once the machine is off. final says that the job has ended.
// A failure is passed over: the log is still on the disk, and the controller says that its copy is incomplete.
func (a *agent) storeLog(ctx context.Context, final bool) {
	notes, stored := a.notes(), &a.storedLog
	if notes == nil {
		return
	}
	stored.Lock()
	defer stored.Unlock()
	end := a.folder.log().End()
	if stored.final || !final && (end == stored.end || time.Since(stored.at) < logEvery) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, logTime)
	defer cancel()
	excerpt, err := a.folder.log().Excerpt(final)
	if err == nil && notes.Store.Put(ctx, notes.key(logNote), excerpt) == nil {
		stored.end, stored.at, stored.final = end, time.Now(), final
	}
}
