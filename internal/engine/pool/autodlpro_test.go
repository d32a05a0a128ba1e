package pool

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func (w *world) blindOrders() []sandbox.Request { return w.market.Requests(sandbox.ProPathOrder) }

func (w *world) tried() (models []string) {
	for _, e := range w.seen("poll") {
		if poll, _ := e.Body.(*event.Poll); poll.Tried != "" {
			if models = append(models, poll.Tried); len(poll.Stock) > 0 {
				w.Errorf("stock was made up: %+v", poll.Stock)
			}
		}
	}
	return models
}

func TestABlindHuntOrdersEachModelInTurnAtThePaceOfPolls(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		w.market.SetIdle("", 0)
		w.snipe(msg.StatusGaveUp, "--type vGPU-48GB,4090D --max-retries 3 -- train 1")
		if got := w.tried(); !slices.Equal(got, []string{"vGPU-48GB", "RTX 4090D", "vGPU-48GB"}) || len(w.blindOrders()) != 3 {
			w.Errorf("tried %v in %d orders", got, len(w.blindOrders()))
		}
		for line, want := range map[string]int{"": 18, "--eager": 85} {
			time.Sleep(2 * time.Minute)
			before := len(w.blindOrders())
			w.snipe(msg.StatusGaveUp, "--type 4090D --timeout 10m "+line)
			if got := len(w.blindOrders()) - before; got < want-5 || got > want+5 {
				w.Errorf("%d orders in ten minutes with %q", got, line)
			}
		}
		time.AfterFunc(5*time.Minute, func() { w.market.SetIdle(hostB, 1) })
		w.snipe(0, "--type vGPU-48GB,4090D --max-price 2 -- train 1")
		w.wantAccount("shutdown")
		if a := w.latest().Pool.Lease(); a.Price.String() != "¥1.90" || a.Region != "bj-B1" {
			w.Errorf("recorded %+v", a.Rental)
		}
	})
}

func TestABlindOrderThatFailsIsNoPollAndBacksOff(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		w.market.Stage(sandbox.ProPathOrder, slices.Repeat([]sandbox.Fault{sandbox.Reply(http.StatusTooManyRequests, "")}, 7)...)
		w.snipe(0, "--type 4090D --eager --max-retries 1 -- train 1")
		if orders := w.blindOrders(); orders[7].At.Sub(orders[6].At) < 50*time.Second {
			w.Errorf("orders at %v", orders)
		}
	})
}

func TestAMachineOverTheLimitIsStoppedAtOnceAndNotOrderedAgain(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type vGPU-48GB,5090 --max-price 2 -- train 1")
		w.wantSaid("a machine over the limit is stopped at once")
		w.wantSaid("it costs ¥3.10 per GPU-hour, over the limit of ¥2.00")
		w.wantSaid("Raise --max-price")
		if gone := w.market.Released(); len(w.blindOrders()) != 1 || len(gone) != 1 || gone[0].Spent > 0.02 {
			w.Errorf("%d orders left %+v", len(w.blindOrders()), gone)
		}
		w.snipe(0, "--type vGPU-48GB,4090D --max-price 2 -- train 1")
		w.wantAccount("shutdown")
	})
}

func TestAPriceThatStaysHiddenStopsTheMachine(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		w.market.Stage(sandbox.ProPathSnapshot, sandbox.ProxyPage, sandbox.LoseReply)
		w.snipe(0, "--type 4090D --max-price 2 --then release -- train 1")
		w.market.Stage(sandbox.ProPathSnapshot, slices.Repeat([]sandbox.Fault{sandbox.ProxyPage}, 200)...)
		w.snipe(msg.StatusGaveUp, "--type 4090D --max-price 2 -- train 1")
		w.wantSaid("its price cannot be learned")
		if gone := w.market.Released(); len(gone) != 2 || gone[1].Spent > 1.9*5/60 {
			w.Errorf("left %+v", gone)
		}
	})
}

func TestABlindMarketSaysThatItHasNothingToGoBy(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		_, err := DryRun(w.Context(), w.env, w.job("--type 4090D"))
		w.must(err)
		if w.wantSaid("Whether one is free, and its price, are not known"); len(w.blindOrders())+len(w.seen("poll")) > 0 {
			w.Error("a dry run looked")
		}
		w.snipe(0, "--type 4090D --tariff learned -- train 1")
		w.wantSaid("has no history to go by")
	})
}

// besideVast serves Vast.ai under a host name of its own, since its paths may clash with a fake market's.
type besideVast struct{ fakeMarket, vast http.RoundTripper }

func (b besideVast) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == "vast.test" {
		return b.vast.RoundTrip(r)
	}
	return b.fakeMarket.RoundTrip(r)
}

func TestBesideABlindMarketACardThatIsSeenWinsAndPollsKeepTheirPace(t *testing.T) {
	m := on("autodl-pro")
	m.vast = auction(1).vast
	simulateOn(t, m, func(w *world) {
		w.reconfigure("notify:", "  vast: {provider: vast, token: "+sandbox.Token+", base_url: \"http://vast.test\"}\nnotify:")
		w.env.Transport = besideVast{w.env.Transport, sandbox.Transport{Handler: w.vast, Latency: 300 * time.Millisecond}}
		if w.snipe(0, "--type 4090D,4090 -- train 1"); len(w.blindOrders()) > 0 {
			w.Error("it ordered blind with a card in sight")
		}
		w.market.SetIdle("", 0)
		w.vast.TakeOnDemand(cheap, true)
		w.vast.TakeOnDemand(spare, true)
		time.AfterFunc(20*time.Minute, func() { w.market.SetIdle("", 1) })
		w.snipe(0, "--type 4090D,4090 -- train 1")
		w.wantAccount("shutdown")
		if tries, polls := len(w.tried()), len(w.seen("poll"))-len(w.tried()); tries < 20 || tries > 32 || polls < 20 || polls > 34 {
			w.Errorf("%d tries and %d looks in twenty minutes", tries, polls)
		}
	})
}

func TestAPooledInstanceIsStartedByTryingAndFetchedFromWithItsCards(t *testing.T) {
	m := on("autodl-pro")
	m.autodl.Instances = []sandbox.Instance{{ID: "pro-0a1b2c3d4e5f", Name: "my-box", Host: hostA, GPUs: 1, Status: "shutdown"}}
	simulateOn(t, m, func(w *world) {
		w.snipe(msg.StatusGaveUp, "--instance my-box --max-price 1.5 --max-retries 2 -- train 1")
		if w.wantSaid("¥1.88"); len(w.market.Requests(sandbox.ProPathPowerOn)) > 0 {
			w.Error("it was started above the limit")
		}
		w.market.SetIdle("", 0)
		time.AfterFunc(20*time.Minute, func() { w.market.SetIdle("", 1) })
		w.snipe(0, "--instance my-box --max-price 2 --output results --detach -- train 3")
		if tries := len(w.tried()); tries < 20 || tries > 32 {
			w.Errorf("%d tries in twenty minutes", tries)
		}
		time.Sleep(time.Hour)
		w.fetch(FetchRequest{})
		w.wantResults()
		w.wantAccount("shutdown")
	})
}

func TestModelsThatProveTooDearDoNotEndTheWaitForAnother(t *testing.T) {
	m := on("autodl-pro")
	dear := m.autodl.Hosts[2]
	for i, model := range []string{"vGPU-32GB", "H800"} {
		dear.ID, dear.Model = fmt.Sprint("a1b2c3d4f", i), model
		m.autodl.Hosts = append(m.autodl.Hosts, dear)
	}
	simulateOn(t, m, func(w *world) {
		w.market.SetIdle(hostA, 0)
		w.market.SetIdle(hostB, 0)
		time.AfterFunc(20*time.Minute, func() { w.market.SetIdle(hostA, 1) })
		w.snipe(0, "--min-vram 24G --max-price 2 -- train 1")
		if w.wantAccount("shutdown"); len(w.market.Released()) != maxBadMachines {
			w.Errorf("deleted: %+v", w.market.Released())
		}
	})
}
