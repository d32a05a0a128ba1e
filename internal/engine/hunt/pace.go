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

// After a card the default pace stays fast for a while, since cards come in bursts. The extra polls come out of those that
// backing off has saved, so that on average they are at least averageGap apart. That is just under 1.5 times the requests
// of a script that backs off from 1 to 60 s. The figures were tuned in the model of race_test.go, on another seed.
const (
	averageGap = 32500 * time.Millisecond
	// For hotSpell after a card it polls every hotGap, and then every warmGap for as long as warmSpell and its savings last.
	hotSpell, hotGap   = 5 * time.Minute, 10 * time.Second
	warmSpell, warmGap = 6 * time.Hour, 30 * time.Second
	// hotReserve is the polls that a hunt starts with, and that only a hot spell may use.
	hotReserve, maxSaved = 40.0, 240.0
)

// FastStart is how long a hunt for a contested model keeps the eager pace. In the model of race_test.go, that wins most hunts their card.
const FastStart = 30 * time.Minute

func newBackoff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstWait), backoff.WithMultiplier(2), backoff.WithMaxInterval(longestWait),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0))
}

// pace decides when to poll next.
type pace struct {
	eager              bool
	random             func() float64
	bucket             *rate.Limiter
	empty, errors      *backoff.ExponentialBackOff
	lastPoll, lastCard time.Time
	// eagerUntil ends a fast start.
	eagerUntil time.Time
	// saved is how many fewer requests the hunt has made than one every averageGap.
	saved float64
}

func newPace(spacing time.Duration, eager bool, random func() float64) *pace {
	return &pace{eager: eager, random: random, bucket: rate.NewLimiter(rate.Every(spacing), 1), empty: newBackoff(), errors: newBackoff(), saved: hotReserve}
}

func (p *pace) isEager(now time.Time) bool { return p.eager || now.Before(p.eagerUntil) }

// polling takes the token for a poll that leaves now.
func (p *pace) polling(now time.Time) {
	if !p.lastPoll.IsZero() && !p.isEager(now) {
		p.saved = min(p.saved+float64(now.Sub(p.lastPoll))/float64(averageGap)-1, maxSaved)
	}
	p.lastPoll = now
	p.bucket.ReserveN(now, 1)
}

// afterEmpty returns the wait after a poll that brought nothing.
func (p *pace) afterEmpty(now time.Time) time.Duration {
	if p.isEager(now) {
		return max(p.untilToken(now), time.Millisecond)
	}
	// Counted from when the poll left, so that the cap holds however slow the reply.
	return max(p.jittered(min(p.empty.NextBackOff(), p.longestGap(now)))-now.Sub(p.lastPoll), p.untilToken(now), time.Millisecond)
}

// afterError returns the wait after a failed request, which is longer each time even when eager.
func (p *pace) afterError(now time.Time, retryAfter time.Duration) time.Duration {
	return max(p.jittered(p.errors.NextBackOff()), retryAfter, p.untilToken(now))
}

func (p *pace) longestGap(now time.Time) time.Duration {
	switch since := now.Sub(p.lastCard); {
	case since < hotSpell && p.saved > 0:
		return hotGap
	case since < warmSpell && p.saved > hotReserve:
		return warmGap
	}
	return longestWait
}

// sawCard counts the order that follows, and starts the backoff over.
func (p *pace) sawCard(now time.Time) {
	p.lastCard, p.saved = now, max(p.saved-1, -hotReserve)
	p.empty.Reset()
}

func (p *pace) untilToken(now time.Time) time.Duration {
	missing := max(1-p.bucket.TokensAt(now), 0)
	return time.Duration(missing / float64(p.bucket.Limit()) * float64(time.Second))
}

func (p *pace) jittered(d time.Duration) time.Duration {
	return time.Duration(float64(d) * (1 - jitter*p.random()))
}

// Lasts estimates the time from the first of that many empty polls to the last.
func Lasts(polls int, spacing time.Duration, eager bool) time.Duration {
	const untilSteady = 16
	p, start := newPace(spacing, eager, func() float64 { return 0.5 }), time.Unix(0, 0)
	now, wait := start, time.Duration(0)
	for range min(polls-1, untilSteady) {
		p.polling(now)
		wait = p.afterEmpty(now)
		now = now.Add(wait)
	}
	const century = 100 * 365 * 24 * time.Hour
	steady := min(float64(max(polls-1-untilSteady, 0))*float64(wait), float64(century))
	return now.Sub(start) + time.Duration(steady)
}
