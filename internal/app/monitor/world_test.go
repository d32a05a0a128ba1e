package monitor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
)

const (
	hostID = "aaaaaaaaaa"
	myBox  = hostID + "-0f1e2d3c"
)

// world runs a keeper with the real ledger, driver, life cycle and chat, on a virtual clock, against the stand-in market.
type world struct {
	*testing.T
	dir    string
	market *sandbox.AutoDL
	chat   *sandbox.Chat
	env    *engine.Env
	config atomic.Pointer[config.Config]
	// slept is how far the wall clock is ahead of the timers.
	slept atomic.Int64

	monitor    *Monitor
	stopDaemon func()

	heard int
}

func stopped(name, id string, offFor time.Duration) sandbox.Instance {
	return sandbox.Instance{ID: id, Name: name, Host: hostID, GPUs: 1, Status: "shutdown", OffFor: offFor}
}

func simulate(t *testing.T, instances []sandbox.Instance, story func(*world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, dir: t.TempDir(), chat: &sandbox.Chat{}, stopDaemon: func() {}}
		w.market = sandbox.NewAutoDL(sandbox.FleetOptions{
			Hosts:     []sandbox.Host{{ID: hostID, Region: "west-B", Model: "RTX 4090", Total: 8, Price: 2000}},
			Instances: instances, Machines: &sandbox.NoMachines{}, Timing: sandbox.RealTiming,
		})
		book, err := ledger.Open(filepath.Join(w.dir, "state"))
		w.must(err)
		w.env = &engine.Env{
			Ledger: book, Drivers: provider.Registry{Drivers: []provider.Driver{autodl.Driver()}}, Random: rand.Float64, Show: func(event.Event) {},
			Now: func() time.Time { return clock.System().Add(time.Duration(w.slept.Load())) },
			// The market's clock does not follow a simulated sleep, so its replies must not show it.
			Transport:    sandbox.Transport{Handler: sandbox.Handler(w.market, w.chat), Latency: 300 * time.Millisecond, NoDate: true},
			Config:       func(string) (*config.Config, error) { return w.config.Load(), nil },
			PrepareAgent: func(context.Context) (*msg.Message, error) { return nil, errors.New("there is no agent to send") },
		}
		defer func() {
			w.stopDaemon()
			w.market.Close()
			w.must(book.Close())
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

// configure loads a file with those accounts, one a line.
func (w *world) configure(accounts ...string) {
	w.Helper()
	_, rest, _ := strings.Cut(sandbox.Config("http://market.test", 10, w.dir), "notify:")
	testfiles.Tree{"config.yaml": "keep_awake: false\naccounts:\n  " + strings.Join(accounts, "\n  ") + "\nnotify:" + rest}.Write(w, w.dir)
	cfg, err := config.Load(filepath.Join(w.dir, "config.yaml"), false, w.env.Drivers, func(string) string { return "" })
	w.must(err)
	w.config.Store(cfg)
}

func autoDL(token, keys string) string {
	return fmt.Sprintf(`autodl: {provider: autodl, base_url: "http://market.test", token: %q, %s}`, token, keys)
}

// startDaemon starts a keeper, in place of the one before.
func (w *world) startDaemon() {
	w.stopDaemon()
	channels, err := w.config.Load().Channels(nil)
	w.must(err)
	w.monitor = New(Options{Env: w.env, Config: w.config.Load, Tell: func(label string, e event.Event) {
		sender := chat.Open(channels, chat.Options{Label: label, Transport: w.env.Transport, Now: clock.System, Failed: func(m *msg.Message) { w.Error(m) }})
		sender.Tell(e)
		sender.Close(time.Minute)
	}})
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	monitor := w.monitor
	running.Go(func() { monitor.Run(ctx) })
	w.stopDaemon = func() { cancel(); running.Wait() }
}

// after waits, and checks that the group has since got exactly one message for each of the phrases, in any order.
func (w *world) after(d time.Duration, phrases ...string) {
	w.Helper()
	time.Sleep(d)
	synctest.Wait()
	texts := w.chat.Texts()[w.heard:]
	w.heard += len(texts)
	unsaid := slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(strings.Join(texts, "\n"), phrase) })
	if unsaid || len(texts) != len(phrases) {
		w.Fatalf("the chat got %q, want %q", texts, phrases)
	}
}

// wantAccount checks the statuses of all instances, and that no timer is left.
func (w *world) wantAccount(want ...string) {
	w.Helper()
	var got []string
	for _, instance := range w.market.Instances() {
		got = append(got, instance.Status)
		if !instance.StopsAt.IsZero() {
			w.Errorf("%s still has a timer", instance.ID)
		}
	}
	if !slices.Equal(got, want) {
		w.Errorf("the account holds %v, want %v", got, want)
	}
}

func (w *world) wantRequests(path string, want int) {
	w.Helper()
	if got := len(w.market.Requests(path)); got != want {
		w.Errorf("%d requests for %q, want %d", got, path, want)
	}
}
