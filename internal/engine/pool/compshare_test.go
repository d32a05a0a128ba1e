package pool

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func onCompShare(readings sandbox.CompShareReadings) markets {
	m := on("compshare")
	m.fakeMarket = new(readings.FakeMarket())
	return m
}

func (w *world) reclaimAfter(d time.Duration) {
	w.afterStart(d, func() { w.market.PowerOff(w.market.Instances()[0].ID) })
}

func TestTheTimerEndsTheBillOfAMachineThatCannotStopItself(t *testing.T) {
	simulateOn(t, on("compshare"), func(w *world) {
		w.snipe(0, "--type 4090 -- train 1")
		w.wantAccount("shutdown")
		w.refused(msg.NeedsUnguarded, "--type 4090 --detach -- train 1")
		w.refused(msg.NeedsUnguarded, "--type 4090 --spot --max-time 1h -- train 1")

		w.crash("acquired", "--type 4090 --max-time 3m -- train 600") // sooner than a timer can be set to
		time.Sleep(8 * time.Minute)
		w.wantAccount("shutdown", "shutdown")

		w.market.Stage(sandbox.CompShareTimer, sandbox.LoseRequest, sandbox.Before(func() {}), sandbox.LoseRequest, sandbox.ProxyPage)
		w.crash("started", "--type 4090 --max-time 2h -- train 600")
		time.Sleep(time.Hour)
		if !w.market.Instances()[2].Billing() {
			w.Error("the timer cut the job short")
		}
		time.Sleep(time.Hour + 5*time.Minute)
		w.wantAccount("shutdown", "shutdown", "shutdown")
	})
}

func TestTheNightsPriceIsNotHeldAgainstALimitOrABudget(t *testing.T) {
	simulateOn(t, on("compshare"), func(w *world) {
		time.Sleep(22 * time.Hour) // ¥1.692 until 08:00 in Beijing, two hours on
		w.snipe(msg.StatusGaveUp, "--type 4090 --max-price 1.8 --max-retries 1 -- train 1")
		w.market.SetIdle("", 0)
		time.AfterFunc(110*time.Minute, func() { w.market.SetIdle("", 1) })
		w.snipe(msg.StatusGaveUp, "--type 4090 --budget 2 -- train 600")
		if all := w.market.Instances(); len(all) != 1 || all[0].Spent > 2.02 {
			w.Errorf("the account holds %+v", all)
		}
	})
}

func TestFixedPriceSpotEndsUnderEachReadingOfItsTerms(t *testing.T) {
	const line = "--type 4090 --spot --max-price 1.5 --output results -- train 1"
	t.Run("it can only be deleted", func(t *testing.T) {
		simulateOn(t, on("compshare"), func(w *world) {
			w.snipe(0, line)
			w.wantSaid("stopping this machine deletes its disk")
			w.wantAccount()
		})
	})
	t.Run("it must be stopped first", func(t *testing.T) {
		simulateOn(t, onCompShare(sandbox.CompShareReadings{SpotStops: true}), func(w *world) {
			w.snipe(0, line)
			w.wantAccount()
		})
	})
	t.Run("neither works", func(t *testing.T) {
		simulateOn(t, onCompShare(sandbox.CompShareReadings{SpotSticks: true}), func(w *world) {
			if w.snipe(msg.StatusFailed, line); !toldOf(w, w.market.Instances()[0].ID, msg.StillBilling) {
				w.Error("the bill was not reported")
			}
		})
	})
}

func TestAReclaimedMachineIsALossAndTheJobMovesOn(t *testing.T) {
	// One that is merely stopped may have been shut down by its job, so it is kept.
	for state, kept := range map[string][]string{"Stopped": {"shutdown"}, "Unheard-of": nil} {
		t.Run(state, func(t *testing.T) {
			simulateOn(t, onCompShare(sandbox.CompShareReadings{Reclaimed: state}), func(w *world) {
				w.reclaimAfter(4 * time.Minute)
				w.snipe(0, savingJob+"--spot -- train 8")
				w.wantSaid("Restored checkpoint")
				if w.wantAccount(kept...); len(w.market.Released()) != 2-len(kept) {
					w.Errorf("deleted: %+v", w.market.Released())
				}
			})
		})
	}
}

func TestAReclaimedMachineWithTheOnlyResultsIsKept(t *testing.T) {
	simulateOn(t, on("compshare"), func(w *world) {
		w.reclaimAfter(2 * time.Minute)
		w.snipe(0, "--type 4090 --spot --output results -- train 4")
		w.wantSaid("is off and kept")
		w.wantAccount("shutdown")
	})
}

func TestAStoppedCompShareInstanceIsStartedAgainAndFetchedFrom(t *testing.T) {
	simulateOn(t, on("compshare"), func(w *world) {
		w.crash("started", "--type 4090 --region cn-sh2 --max-time 10m --max-price 2 --output results -- train 3")
		time.Sleep(time.Hour)
		w.market.SetIdle("", 0)
		time.AfterFunc(5*time.Minute, func() { w.market.SetIdle("", 1) })
		w.fetch(FetchRequest{})
		w.wantResults()
		w.wantAccount("shutdown")
	})
}

func TestACompShareZoneThatFailsIsNamedOnceAndTheOthersAreHunted(t *testing.T) {
	simulateOn(t, on("compshare"), func(w *world) {
		w.market.SpoilFirstHost(true)
		w.market.SetIdle("", 0)
		time.AfterFunc(10*time.Minute, func() { w.market.SetIdle("", 4) })
		w.snipe(0, "--type 4090 -- train 1")
		if said := strings.Count(w.transcript(), "4090@cn-wlcb-01: unavailable: CheckCompShareResourceCapacity: 8433 Service error"); said != 1 {
			w.Errorf("the zone's error was said %d times", said)
		}
	})
}

func TestAWaitForAStoppedCompShareInstanceOutlastsSoldOut(t *testing.T) {
	m := on("compshare")
	m.autodl.Instances = []sandbox.Instance{{ID: "uhost-mine", Host: hostA, GPUs: 1, Status: "shutdown"}}
	simulateOn(t, m, func(w *world) {
		w.market.Stage("StartCompShareInstance", slices.Repeat([]sandbox.Fault{sandbox.CompShareRefusal(8357, "Resource not enough")}, 20)...)
		if w.snipe(0, "--instance uhost-mine -- train 1"); strings.Contains(w.transcript(), "8357") {
			w.Error("sold out was shown as an error, and not as an empty poll")
		}
	})
}
