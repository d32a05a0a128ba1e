// Package retry repeats a call that may fail for a moment.
// It is only for calls that are safe to repeat: never for one that spends money.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Policy says how often to try, and how long to pause in between.
type Policy struct {
	// Tries counts the first one too. 0 is no limit.
	Tries int
	// Pause follows the first failure. Each further pause is twice as long, up to MaxPause. Without MaxPause, all are the same.
	Pause, MaxPause time.Duration
	// If reports whether an error is worth another try. Without it, every error is.
	If func(error) bool
	// Failed, if set, is told of each error that is followed by a pause.
	Failed func(err error, pause time.Duration)
}

// Do calls try until it succeeds or the policy gives up, and returns its last error.
// If ctx ends before that, it returns the context's error. The first try is made in any case.
func (p Policy) Do(ctx context.Context, try func() error) error {
	pauses := p.Pauses()
	if p.Tries > 0 {
		pauses = backoff.WithMaxRetries(pauses, uint64(p.Tries-1))
	}
	return backoff.RetryNotify(func() error {
		err := try()
		if err != nil && p.If != nil && !p.If(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx), p.Failed)
}

// Pauses returns the policy's pauses, without end, for a loop that does its own waiting.
func (p Policy) Pauses() backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(p.Pause), backoff.WithMultiplier(2), backoff.WithMaxInterval(max(p.MaxPause, p.Pause)),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0))
}
