package account

import (
	"net/http"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/provider"
)

// clockTolerance covers a Date header's whole seconds, and the reply's way here.
const clockTolerance = 5 * time.Second

// Clock estimates a market's clock, from which this computer's may be hours away. It is an [http.RoundTripper].
//
// It has two sources. A reply's Date header is exact, but may be missing or a proxy's. The start time
// of a listed instance is the market's own, but only shows that it is at least that late there.
// With neither, the estimate is this computer's clock.
type Clock struct {
	now  clock.Clock
	next http.RoundTripper

	mu sync.Mutex
	// dateLead is how far the latest Date header was ahead of this computer.
	dateLead time.Duration
	// date is the latest Date header. past is the time from a listing that shows the market's clock to be furthest on.
	date, past reading
}

// reading is a time that the market's clock had reached at a moment of the monotonic clock.
type reading struct{ shown, at time.Time }

// now returns the reading plus the time that has passed since it was taken. It returns zero if there is no reading.
func (r reading) now() time.Time {
	if r.shown.IsZero() {
		return time.Time{}
	}
	return r.shown.Add(time.Since(r.at))
}

// RoundTrip implements [http.RoundTripper].
func (c *Clock) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.date, c.dateLead = reading{date, time.Now()}, date.Sub(c.now())
	}
	return reply, nil
}

// Note takes in the start times of a listing. Its stop times are left out, because some drivers have to estimate those.
func (c *Clock) Note(instances []provider.Claim) {
	for _, instance := range instances {
		c.Reached(instance.StartedAt)
	}
}

// Reached records a time that the market has reported as past, so its clock shows at least that.
func (c *Clock) Reached(at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at.After(c.past.now()) {
		c.past = reading{at, time.Now()}
	}
}

// lead is how far the market's clock is ahead. Where the sources differ, the later one counts.
func (c *Clock) lead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	lead := clock.Later(now.Add(c.dateLead), clock.Later(c.date.now(), c.past.now())).Sub(now)
	if lead.Abs() <= clockTolerance {
		return 0
	}
	return lead
}

// Now returns the market's time.
func (c *Clock) Now() time.Time { return c.now().Add(c.lead()) }

// Local returns what this computer's clock shows at one of the market's times. Zero stays zero.
func (c *Clock) Local(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-c.lead())
}
