package daemon

import (
	"sync"
	"time"
)

const firstRetry, slowestRetry = time.Minute, 15 * time.Minute

// retrySchedule spaces the tries at one task, which are made in the background and never two at once.
type retrySchedule struct {
	mu        sync.Mutex
	busy      bool
	notBefore time.Time
	pause     time.Duration
	told      string
}

// begin reports whether a try may be made now. If so, end must follow.
func (b *retrySchedule) begin(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A wait longer than slowestRetry means that the clock was set back, and is ignored.
	if wait := b.notBefore.Sub(now); b.busy || wait > 0 && wait <= slowestRetry {
		return false
	}
	b.busy = true
	return true
}

// end lets the next try follow after that long, and forgets all failures.
func (b *retrySchedule) end(now time.Time, rest time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.busy, b.notBefore, b.pause, b.told = false, now.Add(rest), 0, ""
}

// fail ends a try that failed, and doubles the pause. It reports whether the failure differs in kind from the last one.
func (b *retrySchedule) fail(now time.Time, kind string) (news bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pause = min(max(2*b.pause, firstRetry), slowestRetry)
	news = b.told != kind
	b.busy, b.notBefore, b.told = false, now.Add(b.pause), kind
	return news
}

// hurry lets the next try be made at once.
func (b *retrySchedule) hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notBefore = time.Time{}
}

func (b *retrySchedule) idle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.busy
}
