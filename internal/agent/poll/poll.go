// Package poll waits for another process to change a file.
package poll

import (
	"context"
	"time"
)

// Pace polls a file: quickly after something happened, and ever more idly while nothing does.
type Pace struct{ next time.Duration }

func NewPace() *Pace { return &Pace{next: 5 * time.Millisecond} }

func (p *Pace) Wait(ctx context.Context) error { return p.WaitOr(ctx, nil) }

func (p *Pace) WaitOr(ctx context.Context, word <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-word:
	case <-time.After(p.next):
	}
	p.next = min(p.next*5/4, 250*time.Millisecond)
	return ctx.Err()
}

// Nudge leaves word on a channel, unless it is nil or has word already.
func Nudge(word chan<- struct{}) {
	select {
	case word <- struct{}{}:
	default:
	}
}
