package checkpoint

import (
	"context"
	"sync"
	"sync/atomic"
)

// Progress is told how many of the files' bytes have been dealt with. Calls do not overlap.
type Progress func(done, total int64)

// tally feeds a Progress, which may be nil, from several goroutines.
type tally struct {
	report      Progress
	mu          sync.Mutex
	done, total int64
}

func (t *tally) add(n int64) {
	if t.report != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.done += n
		t.report(t.done, t.total)
	}
}

// share returns a context whose transfer counts towards that many bytes as it goes, and the function that counts the rest.
func (t *tally) share(ctx context.Context, size int) (context.Context, func()) {
	var left atomic.Int64
	left.Store(int64(size))
	count := func(n int) {
		if after := left.Add(-int64(n)); after > -int64(n) {
			t.add(int64(n) + min(after, 0))
		}
	}
	if t.report == nil {
		return ctx, func() {}
	}
	return context.WithValue(ctx, meterKey{}, count), func() { count(size) }
}
