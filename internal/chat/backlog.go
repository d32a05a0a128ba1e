package chat

import (
	"crypto/rand"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/notifier"
)

const (
	day        = 24 * time.Hour
	maxLetters = 500
	// maxAge is how long a letter may wait. It is longer than the pause after a day's quota is used up.
	maxAge = 2 * day
	// tryTime is longer than any try takes. If a process dies during a try, another repeats it after this long.
	tryTime = 20 * time.Second
	// A failing channel is tried at least every longestBackoff, and within newsBackoff of the last try for a new letter.
	longestBackoff, newsBackoff = 10 * time.Minute, 30 * time.Second
)

// letter is a message that waits.
type letter struct {
	notifier.Message
	Queued time.Time `json:"queued"`
	Owner  string    `json:"owner"`
}

// try is one request to the service.
type try struct {
	// At is when it ended, which is the latest that the service can have counted it.
	At time.Time `json:"at"`
	// Failed is set if it is to be repeated. An outage must not use up a quota of five a day.
	Failed bool `json:"failed,omitempty"`
}

// backlog is all that is remembered of a channel. It holds no secret of the channel's.
type backlog struct {
	Letters []letter `json:"letters,omitempty"`
	// Tries are those that may still count against a quota.
	Tries []try `json:"tries,omitempty"`
	// Trying is when the try that is under way began.
	Trying time.Time `json:"trying,omitzero"`
	// NotBefore is the end of a pause that the service asked for.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Failures counts the tries in a row that failed, the last at FailedAt.
	Failures int       `json:"failures,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	// Reported has the latest report of each message code, until all is delivered.
	Reported map[string]report `json:"reported,omitempty"`
}

type report struct {
	Process string    `json:"process"`
	At      time.Time `json:"at"`
}

// thisProcess is not the process id, which in a container is often the same each time.
var thisProcess = rand.Text()

// firstReport notes a report, and returns false if this process has made it within a day: its runs share one terminal or log.
func (b *backlog) firstReport(code string, now time.Time) bool {
	if last := b.Reported[code]; last.Process == thisProcess && now.Sub(last.At) < day {
		return false
	}
	if b.Reported == nil {
		b.Reported = map[string]report{}
	}
	b.Reported[code] = report{thisProcess, now}
	return true
}

func (b *backlog) countOwnedBy(owner string) (count int) {
	for _, l := range b.Letters {
		if l.Owner == owner {
			count++
		}
	}
	return count
}

// expire drops the letters that are too old or too many, and returns their number.
func (b *backlog) expire(now time.Time) int {
	had := len(b.Letters)
	b.Letters = slices.DeleteFunc(b.Letters[max(had-maxLetters, 0):], func(l letter) bool { return now.Sub(l.Queued) > maxAge })
	return had - len(b.Letters)
}

// rewind keeps a clock that was set back from holding everything up.
func (b *backlog) rewind(now time.Time) {
	capAt := func(at *time.Time, latest time.Time) {
		if at.After(latest) {
			*at = latest
		}
	}
	for i := range b.Tries {
		capAt(&b.Tries[i].At, now)
	}
	capAt(&b.Trying, now)
	capAt(&b.FailedAt, now)
	capAt(&b.NotBefore, now.Add(day))
}

// room returns how many tries the quotas allow now, or else how long it is until they allow one.
func (b *backlog) room(quotas []notifier.Quota, now time.Time) (tries int, wait time.Duration) {
	tries, longest := math.MaxInt, time.Duration(0)
	for _, quota := range quotas {
		counted := slices.DeleteFunc(slices.Clone(b.Tries), func(t try) bool { return now.Sub(t.At) >= quota.Per || t.Failed && quota.Per == day })
		tries, longest = min(tries, quota.Count-len(counted)), max(longest, quota.Per)
		if len(counted) >= quota.Count {
			wait = max(wait, counted[len(counted)-quota.Count].At.Add(quota.Per).Sub(now))
		}
	}
	b.Tries = slices.DeleteFunc(b.Tries, func(t try) bool { return now.Sub(t.At) >= longest })
	return tries, wait
}

// pause is what is left of the service's pause, or of the backoff: 1 s, 3 s, 9 s and so on. There must be a letter.
func (b *backlog) pause(now time.Time) time.Duration {
	backoff := time.Duration(min(math.Pow(3, float64(b.Failures-1)), longestBackoff.Seconds())) * time.Second
	if b.Letters[len(b.Letters)-1].Queued.After(b.FailedAt) { // a letter is newer than the failure, so the network may be back
		backoff = min(backoff, newsBackoff)
	}
	return max(b.NotBefore.Sub(now), b.FailedAt.Add(backoff).Sub(now))
}

// busy reports whether a sender is trying. The try of one that has died is abandoned.
func (b *backlog) busy(now time.Time) bool {
	if !b.Trying.IsZero() && now.Sub(b.Trying) >= tryTime {
		b.abandon(b.Trying.Add(tryTime))
	}
	return !b.Trying.IsZero()
}

// abandon ends a try whose outcome is not known.
func (b *backlog) abandon(at time.Time) {
	b.Tries, b.Trying = append(b.Tries, try{At: at, Failed: true}), time.Time{}
}

// end records how the try of these letters went. failure is nil if they were delivered.
func (b *backlog) end(now time.Time, letters []letter, failure *notifier.Error) {
	again := failure != nil && failure.Temporary
	b.Tries = append(b.Tries, try{At: now, Failed: again})
	b.Trying, b.NotBefore = time.Time{}, time.Time{}
	if failure != nil && failure.RetryAfter > 0 {
		b.NotBefore = now.Add(failure.RetryAfter)
	}
	if again {
		b.Failures, b.FailedAt = b.Failures+1, now
		return
	}
	b.Failures, b.FailedAt = 0, time.Time{}
	b.Letters = slices.DeleteFunc(b.Letters, func(other letter) bool {
		return slices.ContainsFunc(letters, func(sent letter) bool { return sent.ID == other.ID })
	})
	if failure == nil && len(b.Letters) == 0 {
		b.Reported = nil
	}
}
