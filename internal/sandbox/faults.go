package sandbox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// Fault replaces the answer to one request. serve carries the request out.
type Fault func(w http.ResponseWriter, serve func(http.ResponseWriter))

// LoseRequest drops the connection before the request takes effect.
func LoseRequest(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) }

// LoseReply drops the connection after the request took effect.
func LoseReply(_ http.ResponseWriter, serve func(http.ResponseWriter)) {
	serve(httptest.NewRecorder())
	panic(http.ErrAbortHandler)
}

// Reply answers with that status and body instead.
func Reply(status int, body string) Fault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body) // the client may be gone
	}
}

func replyJSON(status int, body any) Fault {
	return func(w http.ResponseWriter, _ func(http.ResponseWriter)) { restReply{status, body}.write(w) }
}

// ProxyPage is a captive portal.
var ProxyPage = Reply(http.StatusOK, "<html><body>Sign in to use this network</body></html>")

// Throttle refuses the request and asks for 90 seconds of quiet.
func Throttle(w http.ResponseWriter, _ func(http.ResponseWriter)) {
	w.Header().Set("Retry-After", "90")
	w.WriteHeader(http.StatusTooManyRequests)
}

// Before lets something happen just before the request is carried out, such as a rival's order.
func Before(do func()) Fault {
	return func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
		do()
		serve(w)
	}
}

// Request is one call that reached a market.
type Request struct {
	At   time.Time
	Path string
}

// faults records a market's requests and spoils the chosen ones.
type faults struct {
	mu       sync.Mutex
	staged   []stagedFault
	requests []Request
	listings map[string]pastReply
}

type stagedFault struct {
	path  string
	fault Fault
}

// Stage applies each fault to one of the next requests for path, or for any path if it is empty.
func (f *faults) Stage(path string, faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range faults {
		f.staged = append(f.staged, stagedFault{path, fault})
	}
}

// Requests returns the requests so far for path, or all if it is empty.
func (f *faults) Requests(path string) []Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.requests), func(r Request) bool { return path != "" && r.Path != path })
}

// Forget drops the record of requests, for those who measure memory.
func (f *faults) Forget() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = nil
}

// BusiestMinute returns the most requests that arrived within any 60 seconds.
func (f *faults) BusiestMinute() int {
	requests, most, first := f.Requests(""), 0, 0
	for last, request := range requests {
		for request.At.Sub(requests[first].At) > time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

// serve answers a request through respond, which reports success. listing identifies a poll or a list, and is empty for other calls.
func (f *faults) serve(w http.ResponseWriter, path, listing string, respond func(http.ResponseWriter) bool) {
	serve := f.remembering(listing, respond)
	if fault := f.arrive(path); fault != nil {
		fault(listingWriter{w, listing}, serve)
	} else {
		serve(w)
	}
}

func (f *faults) arrive(path string) Fault {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, Request{time.Now(), path})
	for i, staged := range f.staged {
		if staged.path == "" || staged.path == path {
			f.staged = slices.Delete(f.staged, i, i+1)
			return staged.fault
		}
	}
	return nil
}
