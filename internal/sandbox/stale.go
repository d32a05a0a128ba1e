package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"
)

// ServeStale is a fault for polls and listings. It replays the last successful reply to the same request if that is younger than maxAge.
// Otherwise, and for any other call, the request is served as usual.
func (f *faults) ServeStale(maxAge time.Duration) Fault {
	return func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
		asked, _ := w.(listingWriter)
		f.mu.Lock()
		last, found := f.listings[asked.listing]
		f.mu.Unlock()
		if found && time.Since(last.at) < maxAge {
			last.replay(w)
		} else {
			serve(w)
		}
	}
}

// listingWriter tells a fault which listing it is to answer.
type listingWriter struct {
	http.ResponseWriter
	listing string
}

type pastReply struct {
	at    time.Time
	reply *httptest.ResponseRecorder
}

func (p pastReply) replay(w http.ResponseWriter) {
	maps.Copy(w.Header(), p.reply.Header())
	w.WriteHeader(p.reply.Code)
	_, _ = w.Write(p.reply.Body.Bytes()) // the client may be gone
}

// remembering serves a listing and keeps the reply if it is a success.
func (f *faults) remembering(listing string, respond func(http.ResponseWriter) bool) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		past := pastReply{time.Now(), httptest.NewRecorder()}
		if respond(past.reply) && listing != "" {
			f.mu.Lock()
			if f.listings == nil {
				f.listings = map[string]pastReply{}
			}
			f.listings[listing] = past
			f.mu.Unlock()
		}
		past.replay(w)
	}
}

// listingOf identifies a request that lists, by what is equal for two only if they are the same. For any other it is empty.
func listingOf(lists bool, r *http.Request, body []byte) string {
	if !lists {
		return ""
	}
	return fmt.Sprintf("%q %q %q", r.URL.RequestURI(), r.Header.Get("Authorization"), body)
}
