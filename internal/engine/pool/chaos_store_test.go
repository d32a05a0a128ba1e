package pool

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// faultyStore stands before the bucket, for the laptop and the machines alike.
type faultyStore struct {
	next http.RoundTripper
	// flaky spoils two requests in three, and forgetful denies that any manifest exists.
	down, flaky, forgetful atomic.Bool
	requests               atomic.Int64
}

func newFaultyStore(w *world) *faultyStore {
	store := &faultyStore{next: w.env.StoreTransport}
	w.env.StoreTransport, w.machines.Transport = store, store
	return store
}

func (s *faultyStore) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(r.URL.Path, "/sandbox") {
		return s.next.RoundTrip(r)
	}
	switch turn := s.requests.Add(1) % 3; {
	case s.down.Load():
		return nil, io.ErrUnexpectedEOF
	case s.forgetful.Load() && r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/"):
		return storeError(r, http.StatusNotFound, "NoSuchKey"), nil
	case s.flaky.Load() && turn == 0:
		return storeError(r, http.StatusServiceUnavailable, "SlowDown"), nil
	case s.flaky.Load() && turn == 1: // the reply is lost
		if reply, err := s.next.RoundTrip(r); err == nil {
			_ = reply.Body.Close()
		}
		return nil, io.ErrUnexpectedEOF
	}
	return s.next.RoundTrip(r)
}

func storeError(r *http.Request, status int, code string) *http.Response {
	body := strings.NewReader("<Error><Code>" + code + "</Code><Message>" + code + "</Message></Error>")
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(body), Request: r}
}
