package doctor

import (
	"net/http"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// serverClocks reads the time off the replies that the other checks get.
type serverClocks struct {
	next http.RoundTripper
	now  clock.Clock

	mu sync.Mutex
	// skew is from the server that agrees best, since one may be wrong itself.
	skew time.Duration
	host string
}

func (w *serverClocks) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := w.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if theirs, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if skew := w.now().Sub(theirs).Abs(); w.host == "" || skew < w.skew {
			w.skew, w.host = skew, request.URL.Hostname()
		}
	}
	return reply, nil
}

func (w *serverClocks) clock() validate.Finding {
	const tolerated = time.Minute
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.host == "":
		return validate.Finding{Check: "clock", Verdict: drivercheck.Skip, Detail: msg.ClockUncompared.With()}
	case w.skew > tolerated:
		return validate.Judge("clock", "", msg.ClockOff.With("host", w.host, "duration", w.skew))
	}
	return validate.Finding{Check: "clock", Verdict: drivercheck.Pass, Detail: msg.ClockAgrees.With("host", w.host)}
}
