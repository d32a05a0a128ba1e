package pool

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// dateHeader is what a network does to the Date header of a market's replies.
type dateHeader string

const (
	marketsDate dateHeader = "the market's Date"
	noDate      dateHeader = "no Date"
	laptopsDate dateHeader = "a Date from a proxy on the laptop"
	earlyDate   dateHeader = "a Date that is 3 hours behind"
)

// setClock puts this computer's clock that far ahead of the market's and the machines'.
func (w *world) setClock(ahead time.Duration, date dateHeader) {
	w.env.Now = func() time.Time { return clock.System().Add(ahead) }
	transport, _ := w.env.Transport.(sandbox.Transport)
	transport.NoDate = date == noDate
	transport.DateOffset = map[dateHeader]time.Duration{laptopsDate: ahead, earlyDate: -3 * time.Hour}[date]
	w.env.Transport = transport
}

func TestTheTimerStandsBehindTheLimitWhateverTheClocksSay(t *testing.T) {
	const limit = 10 * time.Hour
	for _, c := range []struct {
		ahead time.Duration
		date  dateHeader
		// late is how much later than usual the timer may stand.
		late time.Duration
	}{
		{-8 * time.Hour, marketsDate, 0}, {-8 * time.Hour, noDate, 0}, {-8 * time.Hour, laptopsDate, 0},
		{-10 * time.Minute, marketsDate, 0}, {-10 * time.Minute, noDate, 0},
		{0, earlyDate, 0},
		{8 * time.Hour, marketsDate, 0}, {8 * time.Hour, noDate, 8 * time.Hour},
	} {
		t.Run(fmt.Sprint(c.ahead, " ahead, with ", c.date), func(t *testing.T) {
			// With nothing to tell the market's time by, the first boot's timer is in the past, and that machine is lost.
			simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
				w.setClock(c.ahead, c.date)
				w.snipe(0, fmt.Sprint("--type 4090 --timeout 20m --max-time ", limit, " --detach -- train 60"))
				instances := w.market.Instances()
				left := time.Until(instances[len(instances)-1].StopsAt)
				if left < limit || left > limit+5*time.Minute+c.late {
					w.Errorf("the timer fires in %v", left)
				}
				w.must(Stop(w.Context(), w.env, ""))
			})
		})
	}
}

func TestTheTimerOfABootIsByTheMarketsClock(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.setClock(-8*time.Hour, marketsDate)
		w.crash("acquired", "--type 4090 -- train 1")
		if left := time.Until(w.market.Instances()[0].StopsAt); left < 29*time.Minute || left > 31*time.Minute {
			w.Errorf("the timer fires in %v", left)
		}
		w.resume(0)
		w.wantAccount("shutdown")
	})
}

func TestTheUsersTimerIsSeenFromAClockThatIsAhead(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.setClock(8*time.Hour, marketsDate)
		at := time.Now().Add(2 * time.Hour)
		w.market.SetTimer(myBox, at)
		w.snipe(0, "--instance my-box -- train 1")
		if got := w.market.Instances()[0].StopsAt; !got.Equal(at) {
			w.Errorf("the user's timer is now %v", got)
		}
	})
}

func TestALeaseEndsWhenTheMarketSaysSoByAnyClock(t *testing.T) {
	for _, ahead := range []time.Duration{-8 * time.Hour, 8 * time.Hour} {
		t.Run(ahead.String(), func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.setClock(ahead, marketsDate)
				w.snipe(0, "--type 4090 --detach -- train 10")
				time.Sleep(time.Hour)
				l := w.latest().Pool.Lease()
				if lasted := l.Ended.Sub(l.Began); lasted < 10*time.Minute || lasted > 13*time.Minute {
					w.Errorf("a job of 10 minutes billed for %v", lasted)
				}
			})
		})
	}
}
