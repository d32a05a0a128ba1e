package vast

import (
	"sync"
	"time"
)

// restartTime is how long an instance that has been started may still be listed as exited. Clients have seen 90 seconds.
const restartTime = 2 * time.Minute

// restarts tells an instance that is starting from one whose container has crashed. Both are listed as exited and meant to run,
// and only the time tells them apart. The zero value is ready for use.
type restarts struct {
	exitedSince sync.Map // id → time.Time
}

// mayBeStarting takes each listing of an instance, and reports whether it has only lately come to look like that.
func (r *restarts) mayBeStarting(id string, row instanceRow) bool {
	if row.Status != "exited" || row.Intended != "running" || row.Contract == "stopped" {
		r.forget(id)
		return false
	}
	stored, _ := r.exitedSince.LoadOrStore(id, time.Now())
	since, _ := stored.(time.Time)
	return time.Since(since) < restartTime
}

func (r *restarts) forget(id string) { r.exitedSince.Delete(id) }
