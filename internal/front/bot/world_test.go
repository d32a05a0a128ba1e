package bot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/chatbots"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
)

// The people who write to the bot. The first two are allowed to.
const owner, friend, stranger = 11, 22, 99

// world is a daemon with a Telegram bot, and a market, on a virtual clock.
type world struct {
	*testing.T
	dir      string
	market   *sandbox.AutoDL
	telegram *chatbots.Telegram
	env      engine.Env
	daemon   *daemon.Daemon
	end      func()
	// read counts the bot's messages that the story has seen.
	read int

	mu   sync.Mutex
	said []string
}

// simulate adds those lines to the configuration.
func simulate(t *testing.T, settings string, story func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, dir: t.TempDir(), telegram: &chatbots.Telegram{}, end: func() {}}
		machines := simulated.NewMachines(w.dir)
		w.market = sandbox.NewAutoDL(sandbox.FleetOptions{
			Hosts: []sandbox.Host{{ID: "aaaaaaaaaa", Region: "west-B", Model: "RTX 4090", Total: 8, Idle: 4, Price: 1880}}, Timing: sandbox.RealTiming, Machines: machines,
		})
		internet := http.NewServeMux()
		internet.Handle("market.test/", sandbox.Handler(w.market, &sandbox.Chat{}))
		internet.Handle("telegram.test/", w.telegram)
		machines.Transport = sandbox.Transport{Handler: internet, Latency: 100 * time.Millisecond}
		book, err := ledger.Open(filepath.Join(w.dir, "state"))
		w.must(err)
		w.configure(settings)
		drivers, random := provider.Registry{Drivers: []provider.Driver{autodl.Driver()}}, rand.New(rand.NewPCG(1, 2))
		w.env = engine.Env{
			Ledger: book, Drivers: drivers, Now: time.Now, Transport: machines.Transport, StoreTransport: machines.Transport, Connect: machines.Connect,
			Show: func(e event.Event) { w.note(e.Body.Text(msg.English)) }, Random: func() float64 { w.mu.Lock(); defer w.mu.Unlock(); return random.Float64() },
			Config: func(string) (*config.Config, error) {
				return config.Load(filepath.Join(w.dir, "config.yaml"), false, drivers, func(string) string { return "" })
			},
			PrepareAgent: func(context.Context) (*msg.Message, error) { return nil, nil }, // nothing to warn of
		}
		defer func() {
			w.end()
			w.market.Close()
			machines.Wait()
			if w.must(book.Close()); t.Failed() {
				t.Log(w.log())
			}
		}()
		w.start()
		story(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) configure(settings string) {
	phone := fmt.Sprintf("notify:\n  phone: {kind: telegram, url: http://telegram.test/bot%s, to: %d, allow: [%d, %d]}\n", chatbots.TelegramToken, owner, owner, friend)
	text := strings.Replace(sandbox.Config("http://market.test", 10, filepath.Join(w.dir, "store")), "notify:\n", phone, 1)
	w.must(os.WriteFile(filepath.Join(w.dir, "config.yaml"), []byte(text+"defaults: {type: 4090, hold: 0}\n"+settings), 0o600))
}

// start starts a daemon with its bots, after ending the one before.
func (w *world) start() {
	w.end()
	ctx, cancel := context.WithCancel(w.Context())
	d, err := daemon.New(ctx, w.env)
	w.must(err)
	var running sync.WaitGroup
	running.Go(func() { _ = d.Run(ctx) })
	running.Go(func() {
		Serve(ctx, Options{Config: d.Config, Remote: d.Remote, Lang: msg.English, Say: func(m *msg.Message) { w.note(m.In(msg.English)) }, Transport: w.env.Transport})
	})
	w.daemon, w.end = d, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		d.Close()
	})
	time.Sleep(time.Second)
}

func (w *world) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.said = append(w.said, time.Now().Format("15:04:05 ")+text)
}

// log is what the daemon has printed.
func (w *world) log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.said, "\n")
}

// hears waits for the next message with those words.
func (w *world) hears(words string) chatbots.Sent {
	w.Helper()
	for deadline := time.Now().Add(time.Hour); time.Now().Before(deadline); time.Sleep(time.Second) {
		for i, sent := range w.telegram.Sent()[w.read:] {
			if strings.Contains(sent.Text, words) {
				w.read += i + 1
				return sent
			}
		}
	}
	w.Fatalf("no message has %q: %+v", words, w.telegram.Sent()[w.read:])
	return chatbots.Sent{}
}

// ask has the owner write, and waits for an answer with those words.
func (w *world) ask(text, words string) chatbots.Sent {
	w.Helper()
	w.read = len(w.telegram.Sent())
	w.telegram.Write(chatbots.TelegramMessage{From: owner, Text: text})
	return w.hears(words)
}

func (w *world) press(on chatbots.Sent, label, words string) chatbots.Sent {
	w.Helper()
	if on.Buttons[label] == "" {
		w.Fatalf("%+v has no button %q", on, label)
	}
	w.read = len(w.telegram.Sent())
	w.telegram.Press(owner, on.Buttons[label])
	return w.hears(words)
}

// run starts a saved job.
func (w *world) run(name string) {
	w.Helper()
	w.ask("run "+name, "Answer yes or no")
	w.ask("yes", "Started as")
}

func (w *world) wantMachines(rented, billing int) {
	w.Helper()
	instances, on := w.market.Instances(), 0
	for _, instance := range instances {
		if instance.Billing() {
			on++
		}
	}
	if len(instances) != rented || on != billing {
		w.Errorf("%d were rented and %d bill, want %d and %d", len(instances), on, rented, billing)
	}
}
