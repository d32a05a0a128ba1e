package daemon

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
	"github.com/gpu-snipe/snipe/provider/lambda"
)

// world is a laptop and a stand-in market on a virtual clock, which starts at midnight UTC.
type world struct {
	*testing.T
	dir    string
	began  time.Time
	market *sandbox.AutoDL
	fake   *sandbox.FakeMarket
	chat   *sandbox.Chat
	env    engine.Env
	// slept is how far the wall clock is ahead of the timers, and offline cuts the laptop's network.
	slept   atomic.Int64
	offline atomic.Bool
	saves   int

	daemon *Daemon
	end    func()

	mu   sync.Mutex
	said []string
	// forgetful keeps nothing in said.
	forgetful bool
}

const host = "aaaaaaaaaa"

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func market(idle int) sandbox.FleetOptions {
	return sandbox.FleetOptions{Hosts: []sandbox.Host{{ID: host, Region: "west-B", Model: "RTX 4090", Total: 8, Idle: idle, Price: 1880}}, Timing: sandbox.RealTiming}
}

// simulate runs a story on a market with that many idle cards.
func simulate(t *testing.T, idle int, story func(*world)) {
	t.Helper()
	simulateOn(t, market(idle), story)
}

// simulateOn also checks that the rate limit held.
func simulateOn(t *testing.T, options sandbox.FleetOptions, story func(*world)) {
	t.Helper()
	simulateBehind(t, nil, options, story)
}

// simulateBehind has that fake market, if any, speak for the market.
func simulateBehind(t *testing.T, fake *sandbox.FakeMarket, options sandbox.FleetOptions, story func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, fake: fake, dir: t.TempDir(), began: time.Now(), chat: &sandbox.Chat{}, end: func() {}}
		machines := simulated.NewMachines(w.dir)
		options.Machines = machines
		w.market = sandbox.NewAutoDL(options)
		parts := sandbox.Parts{AutoDL: w.market, FakeMarket: fake, Chat: w.chat, Bucket: &sandbox.Bucket{}}
		machines.Transport = sandbox.Transport{Handler: parts.Handler(), Latency: 300 * time.Millisecond}
		book, err := ledger.Open(filepath.Join(w.dir, "state"))
		w.must(err)
		w.configure("")
		drivers, random := provider.Registry{Drivers: []provider.Driver{autodl.Driver(), lambda.Driver()}}, rand.New(rand.NewPCG(1, 2))
		w.env = engine.Env{
			Ledger: book, Drivers: drivers, Now: w.now, StoreTransport: machines.Transport, Connect: machines.Connect, Show: w.show,
			Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
				if w.offline.Load() {
					return nil, simulated.ErrHungUp
				}
				return machines.Transport.RoundTrip(r)
			}),
			Config: func(string) (*config.Config, error) {
				return config.Load(filepath.Join(w.dir, "config.yaml"), false, drivers, func(string) string { return "" })
			},
			Random:       func() float64 { w.mu.Lock(); defer w.mu.Unlock(); return random.Float64() },
			PrepareAgent: func(context.Context) (*msg.Message, error) { return nil, nil }, // nothing to warn of
		}
		defer func() {
			w.end()
			w.market.Close()
			machines.Wait()
			w.must(book.Close())
			if t.Failed() {
				t.Log(w.transcript())
			}
		}()
		story(w)
		if busiest := w.market.BusiestMinute(); busiest > 10 {
			t.Errorf("%d requests arrived within a minute", busiest)
		}
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) now() time.Time { return time.Now().Round(0).Add(time.Duration(w.slept.Load())) }

// until waits for that long after the story's first midnight, by the wall clock.
func (w *world) until(d time.Duration) { time.Sleep(w.began.Add(d).Sub(w.now())) }

func (w *world) show(e event.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.forgetful && e.Body.Type() != "poll" {
		w.said = append(w.said, e.Time.UTC().Format("02 15:04:05 ")+strings.TrimSpace(e.Body.Text(msg.English)))
	}
}

func (w *world) transcript() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.said, "\n")
}

func (w *world) wantSaid(times int, words string) {
	w.Helper()
	if got := strings.Count(w.transcript(), words); got != times {
		w.Errorf("%q was said %d times, want %d", words, got, times)
	}
}

func (w *world) wantTold(times int, words string) {
	w.Helper()
	if got := strings.Count(strings.Join(w.chat.Texts(), "\n"), words); got != times {
		w.Errorf("the chat was told %q %d times, want %d: %q", words, got, times, w.chat.Texts())
	}
}

// save writes a file with the virtual time, and never the same one twice.
func (w *world) save(name, text string) {
	w.saves++
	testfiles.Tree{name: text}.Write(w, w.dir)
	w.must(os.Chtimes(filepath.Join(w.dir, name), time.Time{}, w.now().Add(time.Duration(w.saves)*time.Microsecond)))
}

// configure writes the configuration with those lines under `schedules:`.
func (w *world) configure(schedules ...string) {
	w.save("config.yaml", sandbox.Config("http://market.test", 10, filepath.Join(w.dir, "store"))+
		"defaults: {type: 4090, timezone: UTC}\nschedules:\n  "+strings.Join(schedules, "\n  "))
}

// start starts a daemon, after ending the one before.
func (w *world) start() {
	w.Helper()
	w.end()
	ctx, cancel := context.WithCancel(w.Context())
	d, err := New(ctx, w.env)
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() { _ = d.Run(ctx) })
	w.daemon, w.end = d, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		d.Close()
	})
}

// stop does what the page's button does.
func (w *world) stop(id string) {
	w.Helper()
	_, err := w.daemon.Runs().RequestStop(id)
	w.must(err)
}

func (w *world) job(line string) job.Job {
	w.Helper()
	draft, err := job.Parse("--type 4090 " + line)
	w.must(err)
	w.must(draft.Settle(w.dir, os.LookupEnv))
	return draft.Job
}

// runs returns all runs, oldest first.
func (w *world) runs() []model.State {
	w.Helper()
	runs, err := w.env.Ledger.Recent(1000)
	w.must(err)
	slices.Reverse(runs)
	return runs
}

// wantRuns checks each run's start, to the minute, and its exit status or "open".
func (w *world) wantRuns(want ...string) {
	w.Helper()
	var got []string
	for _, r := range w.runs() {
		ending := "open"
		if !r.Closed.IsZero() {
			ending = fmt.Sprint(r.Outcome.Status)
		}
		got = append(got, r.Created.UTC().Format("02 15:04 ")+ending)
	}
	if !slices.Equal(got, want) {
		w.Errorf("the runs are %q, want %q", got, want)
	}
}

func (w *world) billing() (count int) {
	for _, instance := range w.market.Instances() {
		if instance.Billing() {
			count++
		}
	}
	return count
}

func (w *world) wantBilling(want int) {
	w.Helper()
	if got := w.billing(); got != want {
		w.Errorf("%d instances bill, want %d", got, want)
	}
}
