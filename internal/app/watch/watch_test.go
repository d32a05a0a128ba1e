package watch

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
	"github.com/gpu-snipe/snipe/provider/vast"
)

const cheap, dear = "aaaaaaaaaa", "bbbbbbbbbb"

// world has both stand-in markets, on a virtual clock. AutoDL is sold out at first.
type world struct {
	*testing.T
	market *sandbox.AutoDL
	vast   *sandbox.Vast
	chat   *sandbox.Chat
	env    *engine.Env

	mu       sync.Mutex
	warnings []string
}

func simulate(t *testing.T, story func(*world)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w, dir := &world{T: t, chat: &sandbox.Chat{}}, t.TempDir()
		w.market = sandbox.NewAutoDL(sandbox.FleetOptions{Machines: &sandbox.NoMachines{}, Hosts: []sandbox.Host{
			{ID: cheap, Region: "west-B", Model: "RTX 4090", Total: 8, Price: 1880}, {ID: dear, Region: "west-B", Model: "RTX 4090", Total: 8, Price: 2500},
		}})
		w.vast = sandbox.NewVast(sandbox.VastOptions{Machines: &sandbox.NoMachines{}, Hosts: []sandbox.VastHost{{ID: 1, Model: "RTX 4090", GPUs: 1, Price: 400, MinBid: 200}}})
		book, err := ledger.Open(filepath.Join(dir, "state"))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { w.market.Close(); w.vast.Close(); _ = book.Close() }()
		testfiles.Tree{"config.yaml": sandbox.BothConfig("http://market.test", 10, dir)}.Write(t, dir)
		drivers := provider.Registry{Drivers: []provider.Driver{autodl.Driver(), vast.Driver()}}
		w.env = &engine.Env{
			Ledger: book, Drivers: drivers, Now: clock.System,
			Transport: sandbox.Transport{Handler: sandbox.Parts{AutoDL: w.market, Vast: w.vast, Chat: w.chat, Bucket: &sandbox.Bucket{}}.Handler(), Latency: 300 * time.Millisecond},
			Config: func(string) (*config.Config, error) {
				return config.Load(filepath.Join(dir, "config.yaml"), false, drivers, func(string) string { return "" })
			},
			Show: func(e event.Event) {
				w.mu.Lock()
				defer w.mu.Unlock()
				if warning, ok := e.Body.(*event.Warning); ok {
					w.warnings = append(w.warnings, warning.Code)
				}
			},
		}
		story(w)
		if orders := len(w.market.Requests(sandbox.PathOrder)) + len(w.vast.Requests(sandbox.VastPathOrder)); orders > 0 || max(w.market.BusiestMinute(), w.vast.BusiestMinute()) > 10 {
			t.Errorf("%d orders, and %d requests in a minute", orders, w.market.BusiestMinute())
		}
	})
}

func (w *world) watch(ctx context.Context, line string) error {
	draft, err := job.Parse(line)
	if err != nil {
		return err
	}
	return Run(ctx, w.env, &draft.Job)
}

func (w *world) mustWatch(line string) {
	w.Helper()
	if err := w.watch(w.Context(), line); err != nil {
		w.Fatal(err)
	}
}

func (w *world) slots(account string, spot bool) []ledger.Slot {
	w.Helper()
	slots, err := w.env.Ledger.History().Slots(ledger.Series{Account: account, GPU: "RTX 4090", Spot: spot}, time.Time{})
	if err != nil {
		w.Fatal(err)
	}
	return slots
}

// stock gives a host idle cards from one minute until another.
func (w *world) stock(host string, idle int, from, to time.Duration) {
	time.AfterFunc(from*time.Minute, func() { w.market.SetIdle(host, idle) })
	time.AfterFunc(to*time.Minute, func() { w.market.SetIdle(host, 0) })
}

func TestItRecordsEveryAccountAtAnEvenPace(t *testing.T) {
	simulate(t, func(w *world) {
		w.stock(cheap, 2, 10, 19)
		w.mustWatch("--type 4090 --spot --timeout 29m")
		fixed, bids := w.slots("sandbox", false), w.slots("vast", true)
		if len(fixed) != 3 || fixed[0].Stocked+fixed[2].Stocked > 0 || fixed[1].Stocked < 19 || len(bids) != 3 || bids[2].Lowest.String() != "0.2" {
			w.Errorf("recorded %+v and %+v", fixed, bids)
		}
		polls := w.market.Requests(sandbox.PathPoll)
		for i := 1; i < len(polls); i++ {
			if gap := polls[i].At.Sub(polls[i-1].At).Round(time.Second); gap != 27*time.Second {
				w.Fatalf("look %d came after %v", i, gap)
			}
		}
		if told := w.chat.Texts(); len(told) > 0 {
			w.Errorf("unasked, the chat got %q", told)
		}
	})
}

func TestEachSpellOfSuitableStockIsToldOnce(t *testing.T) {
	simulate(t, func(w *world) {
		w.stock(dear, 8, 1, 5)
		w.stock(cheap, 1, 2, 4)
		w.stock(cheap, 2, 6, 8)
		w.stock(cheap, 3, 10, 25) // the same spell
		w.stock(cheap, 4, 36, 38)
		w.mustWatch("--on sandbox --type 4090 --gpus 2 --max-price 2 --notify group --timeout 40m")
		if got := w.chat.Texts(); !slices.EqualFunc(got, []string{"2 idle at ¥1.88", "4 idle at ¥1.88"}, strings.Contains) {
			w.Errorf("the chat got %q", got)
		}
	})
}

func TestFlickeringStockIsNoFlood(t *testing.T) {
	s, told, now := newSpells(), 0, time.Unix(0, 0)
	for poll := range 24 * 120 {
		var stock []event.Stock
		if poll%(goneAfter+1) == 0 {
			stock = []event.Stock{{GPU: "RTX 4090", Idle: 1}}
		}
		told += len(s.news(stock, now.Add(time.Duration(poll)*30*time.Second)))
	}
	if told < 40 || told > 51 {
		t.Errorf("%d messages in a day", told)
	}
}

func TestItRidesOutErrors(t *testing.T) {
	simulate(t, func(w *world) {
		time.AfterFunc(time.Minute, func() {
			w.market.Stage(sandbox.PathPoll, sandbox.LoseRequest, sandbox.Throttle, sandbox.Reply(http.StatusOK, `{"code":"Odd","msg":"odd"}`), sandbox.Reply(http.StatusBadGateway, ""))
		})
		time.AfterFunc(12*time.Minute, w.vast.ExpireToken)
		w.mustWatch("--type 4090 --timeout 29m")
		if slots := w.slots("sandbox", false); len(slots) != 3 || slots[2].Polls < 20 || len(w.warnings) != 5 || w.warnings[4] != "site_dropped" {
			w.Errorf("recorded %+v, and warned of %v", slots, w.warnings)
		}
	})
}

func TestHowItEnds(t *testing.T) {
	simulate(t, func(w *world) {
		for line, want := range map[string]*msg.Template{"--type 4090,409": msg.UnknownName, "--type 409": msg.UnknownName, "--max-price 2": msg.WhichCurrency} {
			if err := w.watch(w.Context(), line+" --timeout 5m"); !want.Is(err) {
				w.Errorf("%s: %v", line, err)
			}
		}
		ctx, interrupt := context.WithCancel(w.Context())
		time.AfterFunc(time.Minute, interrupt)
		if err := w.watch(ctx, "--type 4090"); !errors.Is(err, context.Canceled) {
			w.Errorf("on Ctrl-C: %v", err)
		}
		time.AfterFunc(3*time.Minute, w.market.ExpireToken)
		if err := w.watch(w.Context(), "--on sandbox --type 4090 --notify group"); !msg.BadToken.Is(err) || len(w.chat.Texts()) != 1 {
			w.Errorf("on a dead token: %v, and the chat got %q", err, w.chat.Texts())
		}
	})
}
