package pool

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestASpotMachineThatFailsToBootIsNotTakenForOutbid(t *testing.T) {
	m := auction(1)
	m.vast.Hosts[0].FailsToBoot, m.vast.MinBidIsOwnBid = true, true
	simulateOn(t, m, func(w *world) {
		w.snipe(0, spotJob+"-- train 1")
		w.wantOrders(0, 2)
	})
}

func TestAMachineThatStopsAtALimitBeforeItsJobIsNotSaidToBeSwitchedOff(t *testing.T) {
	simulateOn(t, on("autodl-pro"), func(w *world) {
		w.crash("ordered", "--type 4090D --budget 0.15 -- train 9")
		time.Sleep(10 * time.Minute)
		w.resume(msg.StatusGaveUp)
	})
}

func TestResumingAHeldMachineThatHasStoppedDoesNotSayThatItIsOn(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(1, "--type 4090 --hold 5m -- train 1 1")
		time.Sleep(time.Hour)
		w.resume(1)
		if run, err := w.env.Ledger.Find(""); err != nil || run.Closed.IsZero() || len(w.seen("billing")) != 1 {
			w.Errorf("%+v, %v", run, err)
		}
	})
}

func TestADeletedInstanceHasNoTimerToWarnOf(t *testing.T) {
	simulateOn(t, on("plugin-full"), func(w *world) {
		w.afterStart(time.Minute, func() { w.market.Delete(w.market.Instances()[0].ID) })
		w.snipe(msg.StatusFailed, "--type 4090 --max-time 1h -- train 9")
		if strings.Contains(w.transcript(), "is not cleared") {
			w.Error("the user is sent to cancel a timer")
		}
	})
}

func TestAKeptMachineIsStillSnipesAfterItsHostWasOffline(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --then keep --detach -- train 1")
		time.Sleep(3 * time.Minute)
		id := w.vast.Instances()[0].ID
		w.vast.SetStatus(id, "offline")
		time.Sleep(time.Minute)
		w.vast.SetStatus(id, "running")
		time.Sleep(3 * time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantVast(0, "stopped")
	})
}

func TestAMachineThatCannotStopItselfCostsMoreThanItsJob(t *testing.T) {
	simulateOn(t, on("plugin-bare"), func(w *world) {
		w.snipe(0, "--type 4090 --unguarded --detach --checkpoint out --store cloud -- train 1")
		time.Sleep(time.Hour)
		w.market.Fail(w.market.Instances()[0].ID)
		time.Sleep(time.Minute)
		if _, on := w.latest().Pool.Lease().Cost(time.Now()); on < time.Hour {
			w.Errorf("%v is counted", on)
		}
	})
}

func TestAMachineThatWasTakenOverIsStillSnipesAfterItsHostWasOffline(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--type 4090 --then keep -- train 1")
		id := w.vast.Instances()[0].ID
		w.snipe(0, "--instance "+id+" --detach -- train 5")
		w.vast.SetStatus(id, "offline")
		time.Sleep(time.Minute)
		w.vast.SetStatus(id, "running")
		time.Sleep(4 * time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantVast(0, "stopped")
	})
}

func TestAMachineWhoseTimerIsLateIsNotTakenForRestarted(t *testing.T) {
	simulateOn(t, on("plugin-full"), func(w *world) {
		w.env.Now = func() time.Time { return clock.System().Add(8 * time.Hour) }
		w.crash("acquired", "--type 4090 -- train 1")
		time.Sleep(time.Hour)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("shutdown")
	})
}

func TestAFetchThatFindsAJobCutShortGivesThatAsTheReason(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--name cut --type 4090 --detach -- train 9")
		time.Sleep(2 * time.Minute)
		id := w.market.Instances()[0].ID
		w.machines.Terminate(id)
		time.Sleep(10 * time.Second)
		w.market.PowerOff(id)
		time.Sleep(time.Minute)
		_, _ = Fetch(w.Context(), w.env, FetchRequest{Run: "cut", Path: "results"}) // the job has left none
		if run, err := w.env.Ledger.Find("cut"); err != nil || !msg.CutShort.Is(run.Outcome.Reason) {
			w.Errorf("%+v, %v", run.Outcome, err)
		}
	})
}

func TestAJobWhoseResultsWentWithTheDiskIsNoSuccess(t *testing.T) {
	for flags, status := range map[string]int{"": msg.StatusFailed, "--checkpoint out --store cloud": 0} {
		t.Run(flags, func(t *testing.T) {
			onLambda(t, func(w *world) {
				w.snipe(0, "--type A10 --output results --detach --unguarded "+flags+" -- train 1")
				time.Sleep(5 * time.Minute)
				w.latest()
				w.market.Delete(w.market.Instances()[0].ID)
				time.Sleep(time.Minute)
				if outcome := w.latest().Outcome; outcome == nil || outcome.Status != status {
					w.Errorf("the outcome is %+v", outcome)
				}
			})
		})
	}
}

func TestABadMachineThatStatusFoundOffLosesItsTimerBeforeTheNextIsOrdered(t *testing.T) {
	bad := host(hostA)
	bad.Cards = sandbox.CardLost
	simulate(t, hosts(bad, host(hostB)), func(w *world) {
		w.crash("acquired", "--type 4090 -- train 1")
		p := w.newProcess(func() {})
		p.env.Show = func(e event.Event) {
			if e.Body.Type() == "rejected" {
				p.kill()
			}
		}
		_, _ = Resume(p.ctx, p.env, "", false) // it is killed
		w.market.PowerOff(w.market.Instances()[0].ID)
		time.Sleep(time.Minute)
		if !w.latest().Pool.Lease().CleanupDue {
			w.Fatal("status has not closed the lease")
		}
		w.resume(0)
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestARunWaitsForTheOfflineHostThatHasItsOnlyCheckpoint(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.afterStart(90*time.Second, func() {
			id := w.vast.Instances()[0].ID
			w.vast.SetStatus(id, "offline")
			time.AfterFunc(30*time.Minute, func() { w.vast.SetStatus(id, "running") })
		})
		w.snipe(0, "--type 4090 --checkpoint out -- train 3")
		w.wantOrders(0, 1)
	})
}

func TestAStatusDoesNotForgetAMachineThatMayComeBackWithItsHost(t *testing.T) {
	for name, flags := range map[string]string{"attached": "", "detached": "--detach"} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				w.snipe(0, "--type 4090 --then keep "+flags+" -- train 1")
				time.Sleep(3 * time.Minute)
				id := w.vast.Instances()[0].ID
				w.vast.SetStatus(id, "offline")
				w.latest()
				w.vast.SetStatus(id, "running")
				time.Sleep(3 * time.Minute)
				w.must(Stop(w.Context(), w.env, ""))
				w.wantVast(0, "stopped")
			})
		})
	}
}

func TestAStopThatARefreshHasLeftDoesNotHitTheMachinesNextRun(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, "--name first --type 4090 --then keep --detach -- train 1")
		time.Sleep(3 * time.Minute)
		id := w.vast.Instances()[0].ID
		w.vast.SetStatus(id, "offline")
		time.AfterFunc(10*time.Minute, func() { w.vast.SetStatus(id, "running") })
		w.snipe(0, "--instance "+id+" --detach -- train 60")
		w.must(Stop(w.Context(), w.env, "first"))
		w.wantVast(0, "running")
	})
}
