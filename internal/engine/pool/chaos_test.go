package pool

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// TestChaos plays seeded histories of faults, and judges each from the market's side.
// SNIPE_CHAOS is how many, or a range such as 17-17, which replays one. Every fourth seed also has a history with a deadline.
func TestChaos(t *testing.T) {
	t.Parallel()
	eachSeed(t, 24, func(seed uint64) (worked bool) {
		if seed%4 == 0 {
			t.Run("deadline", func(t *testing.T) { playHistory(t, seed, newDeadlineHistory(seed)) })
		}
		return playHistory(t, seed, newHistory(seed))
	})
}

// eachSeed plays the seeds that SNIPE_CHAOS names, or else that many.
// Histories that never come to a job would pass whatever snipe did, so there must not be many.
func eachSeed(t *testing.T, usual uint64, play func(seed uint64) (worked bool)) {
	var first, last uint64
	switch n, _ := fmt.Sscanf(os.Getenv("SNIPE_CHAOS"), "%d-%d", &first, &last); n {
	case 0:
		last = usual - 1
	case 1:
		first, last = 0, first-1
	}
	var next, worked atomic.Uint64
	next.Store(first)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1) - 1; seed <= last; seed = next.Add(1) - 1 {
				if play(seed) {
					worked.Add(1)
				}
			}
		})
	}
	workers.Wait()
	played := last - first + 1
	if t.Logf("a job was started in %d of %d histories", worked.Load(), played); played >= 20 && worked.Load() < played/3 {
		t.Error("that is too few")
	}
}

// Each of these seeds has shown a bug that few others do. They are those histories only while newHistory draws as it does.
func TestChaosRareHistories(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{71856, 78403, 59754, 98202} {
		playHistory(t, seed, newHistory(seed))
	}
	playHistory(t, 3245, twinHistory(t, "compshare", 3245))
}

// playHistory reports whether a job was ever started.
func playHistory(t *testing.T, seed uint64, h *history) (worked bool) {
	t.Run(fmt.Sprint(seed), func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				fmt.Fprintf(os.Stderr, "SNIPE_CHAOS=%d-%[1]d fails\n", seed) // the rest shows only when all have been played
				t.Logf("snipe %s\n%v", h.line, h.happened)
			}
		})
		simulateNow(t, h.markets, func(w *world) {
			for _, violation := range h.play(w) {
				w.Error(violation)
			}
			_, lastStart := w.machines.JobTimes()
			worked = !lastStart.IsZero()
		})
	})
	return worked
}

func TestChaosCatchesPlantedBugs(t *testing.T) {
	for want, plant := range map[string]func(*world){
		// A client that repeats an order whose reply was lost.
		"at once": func(w *world) {
			w.market.SetIdle("", 0) // a long wait first leaves the budget room for the extra request
			time.AfterFunc(5*time.Minute, func() { w.market.SetIdle("", 4) })
			w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
			w.env.Transport = tamper{w.env.Transport, sandbox.PathOrder, func(send func() (*http.Response, error)) (*http.Response, error) {
				if reply, err := send(); err == nil {
					return reply, nil
				}
				return send()
			}}
		},
		// A machine that comes back on after it was seen off.
		"untold": func(w *world) {
			time.AfterFunc(20*time.Minute, func() { w.market.PowerOn(w.market.Instances()[1].ID, false) })
		},
		// An agent that dies at once, with the market's timer gone too.
		"over the budget": func(w *world) {
			w.afterStart(time.Second, func() { w.machines.Halt(w.market.Instances()[1].ID) })
			w.market.Stage(sandbox.PathPowerOff, slices.Repeat([]sandbox.Fault{sandbox.LoseRequest}, 9)...)
			w.market.Stage(sandbox.PathTimer, slices.Repeat([]sandbox.Fault{sandbox.Reply(200, `{"code":"Success"}`)}, 2)...)
		},
		"was touched": func(w *world) { time.AfterFunc(time.Minute, func() { w.market.PowerOff(w.market.Instances()[0].ID) }) },
	} {
		t.Run(want, func(t *testing.T) {
			h := calmHistory(0)
			h.line, h.budget, h.markets = "--type 4090 --budget 0.2 -- train 3", 0.2, markets{autodl: h.autodl()}
			simulateOn(t, h.markets, func(w *world) {
				plant(w)
				if got := strings.Join(h.play(w), "\n"); !strings.Contains(got, want) {
					w.Errorf("violations: %q", got)
				}
			})
		})
	}
}

// tamper puts a bug between the driver and the market.
type tamper struct {
	http.RoundTripper
	path string
	do   func(send func() (*http.Response, error)) (*http.Response, error)
}

func (t tamper) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path != t.path {
		return t.RoundTripper.RoundTrip(r)
	}
	return t.do(func() (reply *http.Response, err error) {
		again := r.Clone(r.Context())
		if again.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
		return t.RoundTripper.RoundTrip(again)
	})
}
