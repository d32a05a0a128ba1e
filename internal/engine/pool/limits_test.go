package pool

import (
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// billedUntil returns when the market last saw anything bill, waiting for that if need be.
func (w *world) billedUntil() time.Time {
	for deadline := time.Now().Add(3 * time.Hour); time.Now().Before(deadline); time.Sleep(time.Second) {
		if instances := w.market.Instances(); !instances[len(instances)-1].Billing() {
			break
		}
	}
	return time.Now()
}

func TestABudgetHoldsAcrossAttemptsWithTheControllerGone(t *testing.T) {
	bad, good := host(hostA), host(hostB)
	bad.Cards, good.Price = sandbox.CardLost, 2000
	simulate(t, hosts(bad, good), func(w *world) {
		w.snipe(0, "--type 4090 --gpus 2 --budget 2 --checkpoint out --store bucket --every 1h --detach -- train 600")
		first, second := w.latest().Pool.Leases[0], w.market.Requests(sandbox.PathOrder)[1].At
		wasted, _ := first.Cost(time.Now())
		if spent := float64(wasted.Amount)/1e6 + w.billedUntil().Sub(second).Hours()*4; spent > 2 || spent < 1.75 {
			w.Errorf("spent ¥%.2f", spent)
		}
		w.wantChat("Got 2", "Got 2", "the budget of ¥2.00")
		if len(testfiles.Read(w, w.dir+"/store")) == 0 {
			w.Error("there is no last checkpoint")
		}
	})
}

func TestMaxTimeEndsAJobAndAlsoAMachineInUse(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-time 20m --then keep -- train 600")
		w.wantAccount("shutdown")

		w.machines.Visited.Store(true)
		w.snipe(0, "--type 4090 --max-time 40m")
		if took := w.billedUntil().Sub(w.market.Requests(sandbox.PathOrder)[1].At); took < 39*time.Minute || took > 40*time.Minute+5*time.Second {
			w.Errorf("it billed for %v", took)
		}

		w.snipe(msg.StatusGaveUp, "--type 4090 --budget 0.01 -- train 1")
		if w.spent() != 2 {
			w.Errorf("%d orders", w.spent())
		}
	})
}

func TestMaxTimeCountsEveryTurnInAQueue(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		w.withLab("one")["one"].busy.Store(false)
		testfiles.Tree{"one/policy.yaml": "max_run: 150s"}.Write(w, w.dir)
		w.snipe(msg.StatusGaveUp, "--on lab --max-time 7m --checkpoint out -- train 600")
		if got := w.output(); got != "1 2 3 4 5 " {
			w.Errorf("epochs: %s", got)
		}
	})
}

func TestIdleStopNeedsCardsThatAreKnownToBeIdle(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --idle-stop 2m -- train 5")

		w.machines.Load.Store(new(90))
		time.AfterFunc(6*time.Minute, func() { w.machines.Load.Store(new(0)) })
		began := time.Now()
		w.snipe(msg.StatusGaveUp, "--type 4090 --idle-stop 2m -- train 600")
		if took := w.seen("finished")[1].Time.Sub(began); took.Round(time.Minute) != 8*time.Minute {
			w.Errorf("stopped after %v", took)
		}
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestAFailedJobIsRestartedOnlyAsOftenAsAsked(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(5, "--type 4090 --restarts 2 --hold 0 --checkpoint out -- train 1 5")
		if got := w.output(); got != "1 CUDA out of memory\nCUDA out of memory\nCUDA out of memory\n" || w.spent() != 1 {
			w.Errorf("output %q", got)
		}
		w.wantChat("ssh -p", "failed with status 5")
	})
}

// `snipe status` once cleared the market's timer.
func TestReadingStatusChangesNothingOnTheMarket(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.snipe(0, "--instance my-box --max-time 5h --detach -- train 3")
		time.Sleep(10 * time.Minute)
		timerCalls, messages := len(w.market.Requests(sandbox.PathTimer)), len(w.chat.Texts())
		state := w.latest()
		if len(w.market.Requests(sandbox.PathTimer)) != timerCalls || len(w.chat.Texts()) != messages {
			w.Error("a refresh has changed something")
		}
		if reminder := (Refreshed{State: state}).NeedsAHand(); state.Outcome == nil || !msg.CleanupDue.Is(reminder) {
			w.Fatalf("outcome %v, reminder %v", state.Outcome, reminder)
		}
		w.snipe(0, "--instance my-box -- train 1")
		w.wantAccount("shutdown")
		if open, _ := w.env.Ledger.OpenIDs(); len(open) > 0 {
			w.Errorf("%v are still open", open)
		}
	})
}

func TestABudgetCountsFractionsOfACentAndMachinesWithoutAPrice(t *testing.T) {
	now := time.Now()
	card := model.Rental{Instance: "b", GPUs: 1, Price: bidding.Money{Amount: 36 * bidding.One / 100, Currency: "USD"}} // a cent in 100 s
	for name, earlier := range map[string]model.Rental{"priced": card, "unpriced": {Instance: "a", GPUs: 1}} {
		used := &model.Lease{Account: "market", Rental: earlier, Began: now.Add(-140 * time.Second), Ended: now}
		meter := lease.Meter{
			Pool: &model.Pool{Leases: []*model.Lease{used}}, Request: &job.Request{Budget: card.Price}, Now: func() time.Time { return now },
		}
		if left := meter.For(card).Budget.Left.Round(time.Second); left != time.Hour-140*time.Second {
			t.Errorf("%s: %v is left", name, left)
		}
	}
}
