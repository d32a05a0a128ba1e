package backtest

import "sync"

// Progress is told how many of a comparison's replays are done. It may be nil, and is not called concurrently.
type Progress func(done, total int)

// counter returns a function to call after each of that many replays, from any goroutine.
func (p Progress) counter(total int) func() {
	if p == nil {
		return func() {}
	}
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		p(done, total)
	}
}
