package doctor

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/drivercheck"
)

func TestTheClockGoesByTheServerThatAgreesBest(t *testing.T) {
	now := time.Date(2027, 1, 5, 8, 0, 0, 0, time.UTC)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		skew, _ := time.ParseDuration(r.URL.RawQuery)
		w.Header().Set("Date", now.Add(skew).Format(http.TimeFormat))
	}))
	defer server.Close()
	w := &serverClocks{next: server.Client().Transport, now: func() time.Time { return now }}
	if got := w.clock().Verdict; got != drivercheck.Skip {
		t.Errorf("without a reply: %s", got)
	}
	for _, step := range []struct {
		skew string
		want drivercheck.Verdict
	}{{"8h", drivercheck.Fail}, {"-2m", drivercheck.Fail}, {"-5s", drivercheck.Pass}, {"8h", drivercheck.Pass}} {
		reply, err := (&http.Client{Transport: w}).Get(server.URL + "?" + step.skew)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
		if w.clock().Verdict != step.want {
			t.Errorf("after %s: %+v", step.skew, w.clock())
		}
	}
}
