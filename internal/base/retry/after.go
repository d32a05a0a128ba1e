package retry

import (
	"net/http"
	"strconv"
	"time"
)

// MaxPause is the longest pause that a server can ask for.
const MaxPause = 24 * time.Hour

// After returns the pause that a reply's Retry-After header asks for, or 0. A date counts from now, unless now is the zero time.
func After(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil && !now.IsZero() {
		return Seconds(date.Sub(now).Seconds())
	}
	seconds, _ := strconv.ParseFloat(value, 64) // anything else asks for no pause
	return Seconds(seconds)
}

// Seconds returns a pause that a server has given in seconds, kept between 0 and [MaxPause].
func Seconds(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, MaxPause.Seconds()) * float64(time.Second))
	}
	return 0
}
