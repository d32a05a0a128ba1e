// Package clock is the wall clock, passed in so that it can be made to jump.
package clock

import (
	"context"
	"time"
)

// Clock tells the wall-clock time. Deadlines are read from it, because Go's
// monotonic clock, like its timers, stands still while a laptop sleeps.
type Clock func() time.Time

// System is the computer's clock, without the monotonic reading.
func System() time.Time { return time.Now().Round(0) }

// Sleep waits for d, or returns the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
