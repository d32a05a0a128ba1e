package pool

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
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
)

// world runs the real controller, ledger, driver and agent on a virtual clock,
// against the stand-in market at AutoDL's own pace and the real rate of 10 requests a minute.
type world struct {
	*testing.T
	dir      string
	market   *sandbox.AutoDL
	vast     *sandbox.Vast
	bucket   *sandbox.Bucket
	machines *simulated.Machines
	chat     *sandbox.Chat
	env      *engine.Env
	commands chan engine.Command
	closers  []func()
	// accounts is set if there are several on one market.
	accounts int
	// judged is set by a story that checks for itself the promises that hold in every one.
	judged bool

	mu     sync.Mutex
	events []event.Event
}

const (
	hostA = "aaaaaaaaaa"
	hostB = "bbbbbbbbbb"
	myBox = hostA + "-0f1e2d3c"
)

// These are limits that the manual states.
const (
	maxBadMachines   = 3
	maxCloneFailures = 3
	maxRefusals      = 5
	reconcileTime    = 2 * time.Minute
)

func host(id string) sandbox.Host {
	return sandbox.Host{ID: id, Region: "west-B", Model: "RTX 4090", Total: 8, Idle: 4, Price: 1880}
}

func hosts(all ...sandbox.Host) sandbox.FleetOptions { return sandbox.FleetOptions{Hosts: all} }

// withMyBox returns a market where the user has one instance, on a host with that many idle cards.
func withMyBox(status string, idle int, withoutGPU bool) sandbox.FleetOptions {
	options := hosts(host(hostA))
	options.Hosts[0].Idle = idle
	options.Instances = []sandbox.Instance{{ID: myBox, Name: "my-box", Host: hostA, GPUs: 1, Status: status, WithoutGPU: withoutGPU}}
	return options
}

// simulate runs a story, and then checks the promises that hold in every one.
func simulate(t *testing.T, options sandbox.FleetOptions, story func(*world)) {
	t.Helper()
	t.Parallel()
	simulateNow(t, markets{autodl: options}, story)
}

// markets are a world's. Only those with hosts are configured, or else AutoDL.
type markets struct {
	autodl sandbox.FleetOptions
	vast   sandbox.VastOptions
	// fake market speaks for the first in AutoDL's place.
	fakeMarket *sandbox.FakeMarket
}

func simulateOn(t *testing.T, m markets, story func(*world)) {
	t.Helper()
	t.Parallel()
	simulateNow(t, m, story)
}

func (m markets) config() func(url string, rate int, storeDir string) string {
	switch {
	case m.fakeMarket != nil:
		return m.fakeMarket.Config
	case len(m.vast.Hosts) == 0:
		return sandbox.Config
	case len(m.autodl.Hosts) == 0:
		return sandbox.VastConfig
	}
	return sandbox.BothConfig
}

func simulateNow(t *testing.T, m markets, story func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, dir: t.TempDir(), chat: &sandbox.Chat{}, commands: make(chan engine.Command, 1)}
		w.machines = simulated.NewMachines(w.dir)
		m.autodl.Machines, m.autodl.Timing = w.machines, cmp.Or(m.autodl.Timing, sandbox.RealTiming)
		m.vast.Machines, m.vast.Timing = w.machines, cmp.Or(m.vast.Timing, sandbox.RealTiming)
		w.market, w.vast, w.bucket = sandbox.NewAutoDL(m.autodl), sandbox.NewVast(m.vast), &sandbox.Bucket{}
		parts := sandbox.Parts{AutoDL: w.market, FakeMarket: m.fakeMarket, Vast: w.vast, Chat: w.chat, Bucket: w.bucket}
		transport := sandbox.Transport{Handler: parts.Handler(), Latency: 300 * time.Millisecond}
		w.machines.Transport = transport

		testfiles.Tree{"state/ledger.db": emptyLedger(t)}.Write(t, w.dir)
		book, err := ledger.Open(filepath.Join(w.dir, "state"))
		w.must(err)
		testfiles.Tree{"config.yaml": m.config()("http://market.test", 10, filepath.Join(w.dir, "store"))}.Write(t, w.dir)
		registry, random := allDrivers(), rand.New(rand.NewPCG(1, 2))
		w.env = &engine.Env{
			Ledger: book, Drivers: registry, Now: clock.System, Transport: transport, StoreTransport: transport, Connect: w.machines.Connect,
			Config: func(string) (*config.Config, error) {
				return config.Load(filepath.Join(w.dir, "config.yaml"), false, registry, func(string) string { return "" })
			},
			Random:       func() float64 { w.mu.Lock(); defer w.mu.Unlock(); return random.Float64() },
			PrepareAgent: func(context.Context) (*msg.Message, error) { return nil, nil }, // nothing to warn of
			Show:         func(e event.Event) { w.mu.Lock(); defer w.mu.Unlock(); w.events = append(w.events, e) },
			Commands:     w.commands,
		}
		defer func() {
			for _, closer := range append(w.closers, w.market.Close, w.vast.Close) {
				closer()
			}
			w.machines.Wait()
			w.must(book.Close())
			if t.Failed() {
				t.Log(w.transcript())
			}
			w.keepTranscript()
		}()

		story(w)
		if !w.judged {
			for _, violation := range slices.Concat(w.judgeRate(), w.judgeSecrets(), w.judgeMoves()) {
				t.Error(violation)
			}
		}
	})
}

var migrated struct {
	sync.Once
	content string
}

// emptyLedger returns the content of a new ledger's file, which spares each world the migrations.
func emptyLedger(t *testing.T) string {
	migrated.Do(func() {
		dir := t.TempDir()
		// A commit writes whole pages, so small ones make it cheaper.
		db, err := sql.Open("sqlite", filepath.Join(dir, "ledger.db"))
		if err == nil {
			_, err = db.Exec("PRAGMA page_size = 1024; VACUUM")
		}
		if err != nil || db.Close() != nil {
			t.Fatal("no database: ", err)
		}
		book, err := ledger.Open(dir)
		if err != nil || book.Close() != nil {
			t.Fatal("no ledger: ", err)
		}
		migrated.content = testfiles.Read(t, dir)["ledger.db"]
	})
	return migrated.content
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// reconfigure replaces some of the configuration's text.
func (w *world) reconfigure(old, replacement string) {
	w.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, "config.yaml"))
	if w.must(err); !strings.Contains(string(text), old) {
		w.Fatalf("no %q in %s", old, text)
	}
	testfiles.Tree{"config.yaml": strings.Replace(string(text), old, replacement, 1)}.Write(w, w.dir)
}

func (w *world) job(line string) job.Job {
	w.Helper()
	draft, err := job.Parse(line)
	w.must(err)
	w.must(draft.Settle(w.dir, os.LookupEnv))
	return draft.Job
}

// snipe runs a command line to its end and checks its exit status.
func (w *world) snipe(want int, line string) {
	w.Helper()
	if status, err := Start(w.Context(), w.env, w.job(line)); err != nil || status != want {
		w.Fatalf("snipe %s: status %d, %v; want %d", line, status, err, want)
	}
}

// refused checks that a command line fails in preflight, before anything is ordered.
func (w *world) refused(want *msg.Template, line string) {
	w.Helper()
	before := w.spent()
	if _, err := Start(w.Context(), w.env, w.job(line)); !want.Is(err) || w.spent() != before {
		w.Fatalf("snipe %s: got %v", line, err)
	}
}

// spent counts the calls that could have cost money.
func (w *world) spent() int {
	return len(w.market.Requests(sandbox.PathOrder)) + len(w.market.Requests(sandbox.PathPowerOn)) + len(w.vast.Requests(sandbox.VastPathOrder))
}

// crash runs a command line until an event of that type, and ends it with no clean-up.
func (w *world) crash(after, line string) {
	w.Helper()
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	env := *w.env
	env.Show = func(e event.Event) {
		if w.env.Show(e); e.Body.Type() == after {
			kill()
		}
	}
	if _, err := Start(ctx, &env, w.job(line)); err != nil && !msg.RehearsalUnfinished.Is(err) || ctx.Err() == nil {
		w.Fatalf("no %s event came: %v", after, err)
	}
}

func (w *world) resume(want int) {
	w.Helper()
	if status, err := Resume(w.Context(), w.env, "", false); err != nil || status != want {
		w.Fatalf("resume: status %d, %v; want %d", status, err, want)
	}
}

func (w *world) resumeAgain(want int) {
	w.Helper()
	w.must(Reopen(w.Context(), w.env, ""))
	w.resume(want)
}

// latest returns the latest run as `snipe status` would find it.
func (w *world) latest() *model.State {
	w.Helper()
	state, err := w.env.Ledger.Find("")
	w.must(err)
	refreshed := Refresh(w.Context(), w.env, state)
	w.must(refreshed.Stale)
	return refreshed.State
}

func (w *world) interruptAfter(d time.Duration) {
	time.AfterFunc(d, func() { w.commands <- engine.Interrupt })
}

func (w *world) seen(eventType string) []event.Event {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.events), func(e event.Event) bool { return e.Body.Type() != eventType })
}

func (w *world) transcript() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var text strings.Builder
	for _, e := range w.events {
		fmt.Fprintf(&text, "\n%s %s: %s", e.Time.Format(time.TimeOnly), e.Body.Type(), strings.TrimSpace(e.Body.Text(msg.English)))
	}
	return text.String()
}

func (w *world) wantSaid(words string) {
	w.Helper()
	if !strings.Contains(w.transcript(), words) {
		w.Errorf("%q was never said", words)
	}
}

func (w *world) output() (text string) {
	for _, e := range w.seen("log") {
		text += e.Body.Text(msg.English)
	}
	return text
}

// wantAccount checks the statuses of all instances, from the market's side, and that no timer is left.
func (w *world) wantAccount(want ...string) {
	w.Helper()
	var got []string
	for _, instance := range w.market.Instances() {
		if got = append(got, instance.Status); !instance.StopsAt.IsZero() {
			w.Errorf("%s still has a timer", instance.ID)
		}
	}
	if !slices.Equal(got, want) {
		w.Errorf("the account holds %v, want %v", got, want)
	}
}

// wantChat checks that the group got exactly one message for each of the phrases, in order.
func (w *world) wantChat(phrases ...string) {
	w.Helper()
	if got := w.chat.Texts(); !slices.EqualFunc(got, phrases, strings.Contains) {
		w.Errorf("the chat got %q, want %q", got, phrases)
	}
}

func (w *world) judgeRate() []string {
	if busiest := max(w.market.BusiestMinute(), w.vast.BusiestMinute()); busiest > 10*max(w.accounts, 1) {
		return []string{fmt.Sprintf("%d requests arrived within a minute", busiest)}
	}
	return nil
}

func (w *world) judgeMoves() []string {
	if strings.Contains(w.transcript(), "snipe has a bug") {
		return []string{"a record has made a move that its table forbids"}
	}
	return nil
}

func (w *world) judgeSecrets() (violations []string) {
	places := testfiles.Read(w, filepath.Join(w.dir, "state"))
	maps.DeleteFunc(places, func(path, _ string) bool { // a machine's password is kept for as long as its lease
		run, err := w.env.Ledger.Find(filepath.Base(filepath.Dir(path)))
		return filepath.Base(path) == ledger.LoginName && (err != nil || run.Live() != nil)
	})
	places["events"], places["chat"] = w.transcript(), strings.Join(w.chat.Texts(), "\n")
	for place, content := range places {
		for _, secret := range []string{sandbox.Token, sandbox.ChatSecret, "hook/sandbox", simulated.Password} {
			if strings.Contains(content, secret) {
				violations = append(violations, place+" holds the secret "+secret)
			}
		}
	}
	return violations
}

// keepTranscript writes what was said to the folder that SNIPE_TRANSCRIPTS names, if any.
// Comparing two such folders shows whether a refactoring has changed behaviour.
func (w *world) keepTranscript() {
	if dir := os.Getenv("SNIPE_TRANSCRIPTS"); dir != "" {
		text := strings.ReplaceAll(w.transcript()+"\n"+strings.Join(w.chat.Texts(), "\n"), w.dir, "DIR")
		w.must(os.WriteFile(filepath.Join(dir, url.PathEscape(w.Name()[:min(len(w.Name()), 90)])), []byte(text+"\n"), 0o600))
	}
}
