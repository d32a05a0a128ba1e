package hunt

import (
	"time"

	"github.com/cenkalti/backoff/v4"
	"golang.org/x/time/rate"
)

const (
	firstWait   = time.Second
	longestWait = time.Minute
	// jitter shortens a wait by up to this share, so that many hunters drift apart.
	// The library's own jitter would lengthen it too, past the cap.
	jitter = 0.05
)

func newBackoff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstWait), backoff.WithMultiplier(2), backoff.WithMaxInterval(longestWait),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0))
}

// pace decides when to look next.
type pace struct {
	eager         bool
	random        func() float64
	bucket        *rate.Limiter
	empty, errors *backoff.ExponentialBackOff
	lastLook      time.Time
}

func newPace(spacing time.Duration, eager bool, random func() float64) *pace {
	return &pace{eager: eager, random: random, bucket: rate.NewLimiter(rate.Every(spacing), 1), empty: newBackoff(), errors: newBackoff()}
}

// looking takes the token for a look that leaves now.
func (p *pace) looking(now time.Time) {
	p.lastLook = now
	p.bucket.ReserveN(now, 1)
}

// afterEmpty returns the wait after a look that brought nothing.
func (p *pace) afterEmpty(now time.Time) time.Duration {
	p.errors.Reset()
	if p.eager {
		return max(p.untilToken(now), time.Millisecond)
	}
	// Counted from when the look left, so that the cap holds however slow the reply.
	return max(p.jittered(p.empty.NextBackOff())-now.Sub(p.lastLook), p.untilToken(now), time.Millisecond)
}

// afterError returns the wait after a failed request, which is longer each time even when eager.
func (p *pace) afterError(now time.Time, retryAfter time.Duration) time.Duration {
	return max(p.jittered(p.errors.NextBackOff()), retryAfter, p.untilToken(now))
}

// sawCard starts the backoff over: where one card came free, more tend to follow.
func (p *pace) sawCard() { p.empty.Reset() }

func (p *pace) untilToken(now time.Time) time.Duration {
	missing := max(1-p.bucket.TokensAt(now), 0)
	return time.Duration(missing / float64(p.bucket.Limit()) * float64(time.Second))
}

func (p *pace) jittered(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (1 - jitter*p.random()))
}

// Lasts estimates the time from the first of that many empty looks to the last.
func Lasts(looks int, spacing time.Duration, eager bool) time.Duration {
	const untilSteady = 16
	p, start := newPace(spacing, eager, func() float64 { return 0.5 }), time.Unix(0, 0)
	now, wait := start, time.Duration(0)
	for range min(looks-1, untilSteady) {
		p.looking(now)
		wait = p.afterEmpty(now)
		now = now.Add(wait)
	}
	const century = 100 * 365 * 24 * time.Hour
	steady := min(float64(max(looks-1-untilSteady, 0))*float64(wait), float64(century))
	return now.Sub(start) + time.Duration(steady)
}
