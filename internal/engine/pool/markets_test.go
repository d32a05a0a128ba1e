package pool

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// both has a card for ¥1.88 on AutoDL, and one for $0.40, which is ¥2.84, on Vast.
func both() markets {
	m := auction(1)
	m.autodl = hosts(host(hostA))
	return m
}

func (w *world) wantOrders(autodl, vast int) {
	w.Helper()
	if a, v := len(w.market.Requests(sandbox.PathOrder)), len(w.vast.Requests(sandbox.VastPathOrder)); a != autodl || v != vast {
		w.Errorf("%d orders on AutoDL and %d on Vast, want %d and %d", a, v, autodl, vast)
	}
}

func TestTheBestOfferOfSeveralMarketsIsTheOnlyOneTaken(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.snipe(0, "--type 4090 --on vast,sandbox -- train 1")
		w.wantOrders(1, 0)
		w.snipe(0, "--type 4090 --on sandbox,vast --spot --max-price ¥1.9 -- train 1") // the bid is $0.26, or ¥1.85
		w.wantOrders(1, 1)
		w.snipe(0, "--type 4090D,4090 --region west-B,US -- train 1")
		w.wantOrders(2, 1)
		w.refused(msg.UnknownName, "--type 4090,4091 -- train 1")
		w.refused(msg.WhichCurrency, "--type 4090 --max-price 2 -- train 1")
	})
}

func TestCurrenciesAreComparedOnlyAtTheUsersRate(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.reconfigure("exchange_rates: {USD: ¥7.10}", "")
		w.snipe(0, "--type 4090 --on sandbox,vast -- train 1")
		w.wantOrders(1, 0)
		w.snipe(0, "--type 4090 --on vast,sandbox -- train 1")
		w.wantOrders(1, 1)
		w.refused(msg.WrongCurrency, "--type 4090 --budget ¥20 -- train 1")
	})
}

func TestAMarketThatFailsHoldsUpNoOther(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.market.SetIdle("", 0)
		w.vast.TakeOnDemand(cheap, true)
		w.vast.TakeOnDemand(spare, true)
		time.AfterFunc(time.Minute, w.market.ExpireToken)
		time.AfterFunc(10*time.Minute, func() { w.vast.TakeOnDemand(spare, false) })
		w.snipe(0, "--type 4090 -- train 1")
		w.wantSaid("Going on without sandbox")
		w.wantOrders(0, 1)
	})
}

func TestAJobMovesToAnotherMarketAndTheBudgetGoesWithIt(t *testing.T) {
	simulateOn(t, both(), func(w *world) {
		w.afterStart(30*time.Minute, func() {
			w.market.Fail(w.market.Instances()[0].ID)
			w.market.SetIdle("", -1)
		})
		w.snipe(msg.StatusGaveUp, savingJob+"--budget ¥2 -- train 600")
		w.wantOrders(1, 1)
		if spent := w.market.Released()[0].Spent + 7.1*w.vast.Instances()[0].Spent; spent > 2 || spent < 1.7 {
			w.Errorf("¥%.2f spent", spent)
		}
	})
}

// byToken records when each token looked, and passes all off as the one that the stand-in knows.
type byToken struct {
	http.RoundTripper
	mu    sync.Mutex
	polls []string
	times []time.Time
	sent  map[string][]time.Time
}

func (b *byToken) RoundTrip(r *http.Request) (*http.Response, error) {
	token := r.Header.Get("Authorization")
	b.mu.Lock()
	if b.sent[token] = append(b.sent[token], time.Now()); r.URL.Path == sandbox.PathPoll {
		b.polls, b.times = append(b.polls, token), append(b.times, time.Now())
	}
	b.mu.Unlock()
	r.Header.Set("Authorization", sandbox.Token)
	return b.RoundTripper.RoundTrip(r)
}

func TestTwoAccountsOnOneMarketTakeTurns(t *testing.T) {
	for _, pace := range []struct {
		flag string
		gap  time.Duration
	}{{"--eager", 3400 * time.Millisecond}, {"", 30 * time.Second}} {
		t.Run(pace.gap.String(), func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.accounts = 2
				w.reconfigure("accounts:\n", "accounts:\n  second: {provider: autodl, token: other, base_url: \"http://market.test\"}\n")
				spy := &byToken{RoundTripper: w.env.Transport, sent: map[string][]time.Time{}}
				w.env.Transport = spy
				w.market.SetIdle("", 0)
				time.AfterFunc(20*time.Minute, func() { w.market.SetIdle("", 4) })
				w.snipe(0, "--type 4090 "+pace.flag+" -- train 1")
				w.wantOrders(1, 0)
				for i := len(spy.polls) - 20; i < len(spy.polls); i++ {
					if gap := spy.times[i].Sub(spy.times[i-1]); spy.polls[i] == spy.polls[i-1] || (gap-pace.gap).Abs() > pace.gap/8 {
						w.Errorf("%s looked %v after %s", spy.polls[i], gap, spy.polls[i-1])
					}
				}
				for token, times := range spy.sent {
					for i := 10; i < len(times) && token != ""; i++ {
						if times[i].Sub(times[i-10]) <= time.Minute {
							w.Fatalf("%s sent 11 requests within a minute", token)
						}
					}
				}
			})
		})
	}
}
