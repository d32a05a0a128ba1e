// Package poll waits for another process to change a file.
package poll

import (
	"context"
	"time"
)

// Pace polls a file: quickly after something has happened, and ever more slowly while nothing does.
type Pace struct{ next time.Duration }

// NewPace returns a pace at its quickest.
func NewPace() *Pace { return &Pace{next: 5 * time.Millisecond} }

// Wait pauses until the next poll, and returns the context's error.
func (p *Pace) Wait(ctx context.Context) error { return p.WaitOr(ctx, nil) }

// WaitOr is Wait, cut short by a nudge.
func (p *Pace) WaitOr(ctx context.Context, nudged <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-nudged:
	case <-p.Next():
	}
	return ctx.Err()
}

// Next returns a channel that is ready at the next poll.
func (p *Pace) Next() <-chan time.Time {
	defer func() { p.next = min(p.next*5/4, 250*time.Millisecond) }()
	return time.After(p.next)
}

// Nudge sends on a channel without waiting. It does nothing if that is nil or full.
func Nudge(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
