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
	t.Handler.ServeHTTP(recorder, r)
	time.Sleep(t.Latency / 2)
	reply = recorder.Result()
	reply.Request = r
	return reply, nil
}
