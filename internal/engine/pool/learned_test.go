package pool

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// remember records three days in which a model was in stock, at a price in thousandths that depends on the hour in UTC.
func (w *world) remember(series ledger.Series, currency string, price func(hour int) int) {
	var polls []ledger.Poll
	for at := time.Now().Add(-72 * time.Hour); at.Before(time.Now()); at = at.Add(ledger.SlotLength) {
		money := bidding.Money{Amount: bidding.Decimal(price(at.UTC().Hour())) * bidding.One / 1000, Currency: currency}
		polls = append(polls, ledger.Poll{Account: series.Account, At: at, Spot: series.Spot, Stock: []ledger.Stock{{GPU: series.GPU, Idle: 1, Price: money}}})
	}
	w.must(w.env.Ledger.History().RecordPolls(polls))
}

func TestALearnedLimitDoesNotWaitForEver(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.remember(ledger.Series{Account: "sandbox", GPU: "RTX 4090"}, "CNY", func(int) int { return 1500 })
		began := time.Now()
		w.snipe(0, "--type 4090 --tariff learned --work 40m -- train 1")
		w.wantSaid("¥1.50 or less was on offer within 10m")
		if waited := w.market.Requests(sandbox.PathOrder)[0].At.Sub(began); waited < 10*time.Minute || waited > 12*time.Minute {
			w.Errorf("ordered after %v", waited)
		}
		w.snipe(msg.StatusGaveUp, "--type 4090 --tariff learned --max-price 1.8 --timeout 5m -- train 1")
	})
}

func TestEachModelHasItsOwnLearnedLimit(t *testing.T) {
	other := host(hostB)
	other.Model, other.Price = "RTX 3090", 1900
	simulate(t, hosts(host(hostA), other), func(w *world) {
		w.remember(ledger.Series{Account: "sandbox", GPU: "RTX 4090"}, "CNY", func(int) int { return 1500 })
		w.remember(ledger.Series{Account: "sandbox", GPU: "RTX 3090"}, "CNY", func(int) int { return 1900 })
		if w.snipe(0, "--type 4090,3090 --tariff learned -- train 1"); w.latest().Pool.Lease().GPU != "RTX 3090" {
			w.Error("it took the model that was dearer than usual")
		}
	})
}

func TestALearnedBidFollowsTheHour(t *testing.T) {
	for _, echo := range []bool{false, true} {
		t.Run(fmt.Sprint(echo), func(t *testing.T) {
			m := auction(1)
			m.vast.MinBidIsOwnBid = echo
			simulateOn(t, m, func(w *world) {
				w.remember(ledger.Series{Account: "vast", GPU: "RTX 4090", Spot: true}, "USD", func(hour int) int { return 200 + map[int]int{2: 50}[hour] })
				time.Sleep(55 * time.Minute)
				w.snipe(0, "--type 4090 --spot --tariff learned --max-time 1h --max-price 0.252 --then release -- train 8")
				w.wantBids(204, 252)
			})
		})
	}
}

func TestWithoutAHistoryALearnedBidGoesByTheMinimum(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --spot --tariff learned --then release -- train 1")
		w.wantSaid("too little history")
		w.wantBids(220)
	})
}
