package sandbox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// Transport reaches a handler in memory, which works under a virtual clock as loopback does not.
type Transport struct {
	Handler http.Handler
	// Latency is the round trip.
	Latency time.Duration
	// A reply's Date header has the market's time, unless a proxy drops it or stamps it with a clock that is DateOffset ahead.
	NoDate     bool
	DateOffset time.Duration
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(r *http.Request) (reply *http.Response, err error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	defer func() {
		if aborted := recover(); aborted == http.ErrAbortHandler { //nolint:errorlint // a panic value, never wrapped
			err = io.ErrUnexpectedEOF
		} else if aborted != nil {
			panic(aborted)
		}
	}()
	time.Sleep(t.Latency / 2)
	recorder := httptest.NewRecorder()
	if !t.NoDate {
		recorder.Header().Set("Date", time.Now().Add(t.DateOffset).UTC().Format(http.TimeFormat))
	}
	t.Handler.ServeHTTP(recorder, r)
	time.Sleep(t.Latency / 2)
	reply = recorder.Result()
	reply.Request = r
	return reply, nil
}
