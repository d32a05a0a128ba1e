package pool

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func (w *world) limit(limits string) {
	w.reconfigure("keep_awake:", "limits: {"+limits+"}\nkeep_awake:")
}

// startTogether starts that many processes at once, and counts those that end with status 0.
func (w *world) startTogether(count int, line string) int {
	var succeeded atomic.Int32
	var all sync.WaitGroup
	for range count {
		p := w.newProcess(func() {})
		all.Go(func() {
			if status, err := Start(p.ctx, p.env, w.job(line)); status == 0 && err == nil {
				succeeded.Add(1)
			}
		})
	}
	all.Wait()
	return int(succeeded.Load())
}

func TestRunsThatStartTogetherKeepToTheNumberOfMachines(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		w.limit("machines: 2")
		if began := w.startTogether(5, "--type 4090 --eager --detach -- train 60"); began != 2 || w.spent() != 2 {
			w.Errorf("%d began, with %d orders", began, w.spent())
		}
		w.refused(msg.TooManyMachines, "--type 4090 -- train 1")
		time.Sleep(2 * time.Hour) // they stop themselves, and no snipe has seen that
		w.snipe(0, "--type 4090 -- train 1")
	})
}

func TestRunsThatStartTogetherShareTheMonthWithNobodyWatching(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		w.limit("monthly: 4")
		if began := w.startTogether(3, "--type 4090 --eager --detach -- train 600"); began != 3 {
			w.Errorf("%d began", began)
		}
		time.Sleep(3 * time.Hour)
		w.wantNoBill()
		if paid := w.paid(); paid > 4 || paid < 3 {
			w.Errorf("¥%.2f was paid", paid)
		}
	})
}

func TestAnAttachedRunIsGivenTheRestOfTheMonthAndNoMore(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.limit("monthly: ¥3")
		w.snipe(0, "--type 4090 -- train 70") // more than half
		w.wantSaid("this run may spend ¥1.50")
		w.snipe(msg.StatusGaveUp, "--type 4090 --budget 100 -- train 70")
		w.wantSaid("its share of the monthly limit of ¥3.00")
		for range 3 { // each limit keeps a tenth back for the last save
			_, _ = Start(w.Context(), w.env, w.job("--type 4090 --budget 100 -- train 70"))
		}
		if paid := w.paid(); paid > 3 || paid < 2.8 {
			w.Errorf("¥%.2f was paid", paid)
		}
		before := w.spent()
		if status, err := Start(w.Context(), w.env, w.job("--type 4090 -- train 1")); status == 0 && !msg.MonthlySpent.Is(err) || w.spent() != before {
			w.Errorf("status %d, %v", status, err)
		}
		time.Sleep(31 * 24 * time.Hour)
		w.market.RenewToken()
		w.snipe(0, "--type 4090 -- train 1")
	})
}

func TestABudgetIsSetAsideFromTheMonth(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.limit("monthly: 10")
		w.snipe(0, "--type 4090 --budget 10 --detach -- train 60")
		w.refused(msg.MonthlySpent, "--type 4090 -- train 1")
		time.Sleep(2 * time.Hour)
		w.snipe(0, "--type 4090 -- train 1")
	})
}

func TestASweepKeepsToBothLimits(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.limit("monthly: 2, machines: 2")
		w.sweep(msg.StatusGaveUp, values(30)+threeMachines+" --budget 60 -- train 10")
		if paid := w.paid(); paid > 2 || len(w.market.Instances()) != 2 {
			w.Errorf("¥%.2f was paid for %d machines", paid, len(w.market.Instances()))
		}
	})
}

func TestAMonthlyLimitWithoutACurrencyIsRefusedOnTwoMarkets(t *testing.T) {
	both := auction(1)
	both.autodl = hosts(host(hostA))
	simulateOn(t, both, func(w *world) {
		w.limit("monthly: 300")
		w.refused(msg.LimitNeedsRate, "--type 4090 -- train 1")
	})
}

// AutoDL's listing gives no price per card for several cards, and a new process has not seen the host's.
func TestAPriceThatIsKnownOutlastsAListingWithoutOne(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.crash("ordered", "--type 4090 --gpus 2 --budget 1 -- train 60")
		w.resume(msg.StatusGaveUp)
		if paid := w.paid(); paid > 1 {
			w.Errorf("¥%.2f was paid", paid)
		}
	})
}
