package pool

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
)

const threeMachines = " --type 4090 --machines 3 --output results"

func TestASweepRentsEachMachineOnceAndTellsTheChatTwice(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		jobs := w.recordStarts()
		w.sweep(0, "--param loss=0.3,0.1,0.2 --param seed=0,1,2,3 --budget 60 --metric loss"+threeMachines+" -- train 4")
		w.wantAllHome(12)
		w.wantAccount("shutdown", "shutdown", "shutdown")
		w.wantChat("Got 1 × RTX 4090", "12 succeeded, 0 failed, 0 stopped, 0 left\n1. loss=0.1,seed=")
		if last := w.chat.Texts()[1]; !strings.Contains(last, "loss 0.35") || !strings.Contains(last, "has cost about ¥") {
			w.Errorf("the last message is %q", last)
		}
		if w.spent() != 3 || len(jobs.list()) != 12 {
			w.Errorf("%d orders, %d starts", w.spent(), len(jobs.list()))
		}
		freeSince := map[string]time.Time{}
		for _, s := range jobs.list() {
			at := slices.IndexFunc(w.market.Instances(), func(i sandbox.Instance) bool { return strings.Contains(s.dir, i.ID) })
			machine := w.market.Instances()[at].ID
			if since, used := freeSince[machine]; used && s.began.Sub(since) > time.Second {
				w.Errorf("a card was idle for %v before %s", s.began.Sub(since), s.values)
			}
			freeSince[machine] = s.ended
		}
		for _, stopped := range w.seen("stopped") {
			instance := stopped.Body.(*event.Stopped).Instance //nolint:forcetypeassert // that is its type
			if idle := stopped.Time.Sub(freeSince[instance]); idle > time.Minute {
				w.Errorf("%s was on for %v after its last trial", instance, idle)
			}
		}
		for _, trial := range w.trials() {
			if trial.Time != 4*time.Minute || trial.Cost.Amount/(bidding.One/1000) != 125 {
				w.Errorf("%v took %v and cost %v", trial.Values, trial.Time, trial.Cost)
			}
		}
	})
}

func TestNoMachineIsRentedThatWouldFindNoWork(t *testing.T) {
	for line, orders := range map[string]int{values(2): 2, values(4) + " --gpus 2": 2, values(2) + " --gpus 4 --trial-gpus 2": 1} {
		t.Run(line, func(t *testing.T) {
			simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
				if w.sweep(0, line+threeMachines+" -- train 5"); w.spent() != orders {
					w.Errorf("%d orders", w.spent())
				}
			})
		})
	}
}

func TestWorkBeginsOnTheFirstMachineAndTheHuntEndsWithTheWork(t *testing.T) {
	options := hosts(host(hostA))
	options.Hosts[0].Idle = 1
	simulate(t, options, func(w *world) {
		began := time.Now()
		w.sweep(0, values(4)+threeMachines+" -- train 2")
		w.wantAllHome(4)
		if w.spent() != 1 || time.Since(began) > 11*time.Minute {
			w.Errorf("%d orders in %v", w.spent(), time.Since(began))
		}
	})
}

func TestAMachineWithSeveralCardsRunsSeveralTrialsApart(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		jobs := w.recordStarts()
		w.sweep(0, values(6)+" --type 4090 --gpus 4 --trial-gpus 2 --output results -- train 3")
		w.wantAllHome(6)
		all := jobs.list()
		for i, a := range all {
			for _, b := range all[:i] {
				if a.dir == b.dir || a.devices == b.devices && a.began.Before(b.ended) || !slices.Contains([]string{"0,1", "2,3"}, a.devices) {
					w.Errorf("%+v beside %+v", a, b)
				}
			}
		}
		if took := all[5].ended.Sub(all[0].began); took > 10*time.Minute {
			w.Errorf("they took %v", took)
		}
	})
}

func TestASlowMachinesTrialsMoveToAQuickOne(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		began := time.Now()
		w.sweep(0, "--param e=40,1,2,3,4,5,6,7 --type 4090 --machines 2 -- train {e}")
		if took := time.Since(began); took > 43*time.Minute {
			w.Errorf("it took %v", took)
		}
	})
}

func TestWithTheLaptopClosedTheMachinesFinishTheSweepAndStop(t *testing.T) {
	for name, store := range map[string]string{"with a store": " --store cloud", "without": ""} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				jobs := w.recordStarts()
				w.sweep(0, "--param loss=1,2,3,4,5,6,7,8,9 --detach --budget 20"+threeMachines+store+" -- train 5")
				time.Sleep(20 * time.Minute)
				w.wantNoBill()
				w.must(Sweeps.Refresh(w.Context(), w.env, w.theSweep()))
				if store != "" {
					w.wantTrials(map[model.TrialState]int{model.TrialEnded: 9})
				}
				w.resumeSweep(0)
				w.wantAllHome(9)
				w.wantNoBill()
				orders, powerOns := len(w.market.Requests(sandbox.PathOrder)), len(w.market.Requests(sandbox.PathPowerOn))
				if len(jobs.list()) != 9 || orders != 3 || store != "" && powerOns > 0 {
					w.Errorf("%d starts, %d orders, %d power-ons", len(jobs.list()), orders, powerOns)
				}
				for _, trial := range w.trials() {
					if loss := trial.Summary.Find("loss"); loss == nil || loss.Reports != 5 || trial.Time != 5*time.Minute {
						w.Errorf("%v has %+v after %v", trial.Values, loss, trial.Time)
					}
				}
			})
		})
	}
}

func TestASweepsBudgetHoldsOnAllItsMachines(t *testing.T) {
	for _, manner := range []string{"", " --detach"} {
		t.Run("budget"+manner, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				line := values(30) + threeMachines + manner + " --budget 3 -- train 10"
				if manner == "" {
					w.sweep(msg.StatusGaveUp, line)
				} else {
					w.sweep(0, line)
				}
				time.Sleep(3 * time.Hour)
				w.wantNoBill()
				if paid := w.paid(); paid > 3 || paid < 2.4 {
					w.Errorf("¥%.2f was paid", paid)
				}
				// What is spent stays spent.
				w.sweep(msg.StatusGaveUp, strings.Replace(line, "--detach", "", 1))
				if paid := w.paid(); paid > 3.02 { // reading a stopped machine costs a little
					w.Errorf("¥%.2f was paid in all", paid)
				}
			})
		})
	}
}

func TestALostMachinesTrialGoesOnFromItsCheckpointWithItsCurve(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		jobs := w.recordStarts()
		time.AfterFunc(7*time.Minute, func() { w.market.Fail(w.market.Instances()[0].ID) })
		w.sweep(0, "--param loss=1,2,3,4 --type 4090 --machines 2 --output results"+savesToStore+" -- train 10")
		w.wantAllHome(4)
		resumed := slices.DeleteFunc(jobs.list(), func(s started) bool { return !s.resumed })
		if len(jobs.list()) != 5 || len(resumed) != 1 || resumed[0].ended.Sub(resumed[0].began) > 6*time.Minute || w.spent() != 3 {
			w.Errorf("%d orders, and the starts %+v", w.spent(), jobs.list())
		}
		for _, trial := range w.trials() {
			run, err := w.env.Ledger.Find(w.theSweep().RunID(trial))
			w.must(err)
			if points := attempt.Metrics(w.env.Ledger, run).Find("loss").Points(); len(points) != 10 || points[9].Step != 10 {
				w.Errorf("%v has the curve %v", trial.Values, points)
			}
		}
		w.wantChat("Got 1", "went off", "is off and kept", "4 succeeded")
	})
}

func TestASweepOnSpotSurvivesBeingOutbid(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		time.AfterFunc(6*time.Minute, func() { w.vast.Rival(cheap, 5000) })
		w.sweep(0, values(3)+" --type 4090 --spot --max-price 0.5 --output results"+savesToStore+" -- train 8")
		w.wantAllHome(3)
		w.wantSaid("outbid")
		w.wantNoBill()
	})
}

func TestAMachineThatIsSwitchedOffIsNotReplaced(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		time.AfterFunc(4*time.Minute, func() { w.market.PowerOff(w.market.Instances()[0].ID) })
		if w.sweep(msg.StatusFailed, values(3)+" --type 4090 --output results -- train 2"); w.spent() != 1 {
			w.Errorf("%d orders", w.spent())
		}
		w.sweep(0, values(3)+" --type 4090 --output results -- train 2")
		w.wantAllHome(3)
	})
}

func TestAFailedTrialStopsNoOtherAndOnlyWhatIsLeftRunsAgain(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		jobs := w.recordStarts()
		w.sweep(1, "--param status=0,3 --param n=1,2 --type 4090 -- train 1 {status}")
		w.wantTrials(map[model.TrialState]int{model.TrialSucceeded: 2, model.TrialFailed: 2})
		w.wantChat("Got 1", "status=3,n=1 has failed with status 3", "2 succeeded, 2 failed")
		if first := w.chat.Texts()[1]; !strings.Contains(first, "GPU ran out of memory") {
			w.Errorf("the cause is not named: %q", first)
		}

		w.sweep(1, "--param n=1,2,3 --param status=0,3 --type 4090 -- train 1 {status}")
		var again []string
		for _, s := range jobs.list()[4:] {
			again = append(again, s.values)
		}
		if want := []string{"n=3,status=0", "n=3,status=3", "status=3,n=1", "status=3,n=2"}; !slices.Equal(again, want) {
			w.Errorf("then %q ran", again)
		}
		w.wantAccount("shutdown") // its own machine was started again

		before := w.spent()
		if w.sweep(0, "--param n=1,2 --param status=0 --type 4090 -- train 1 {status}"); w.spent() != before {
			w.Error("a machine was started for nothing")
		}
		if _, err := w.startSweep(w.Context(), w.env, "--param n=1 --type 4090 -- train 2"); !msg.SweepOtherCommand.Is(err) {
			w.Errorf("another command: %v", err)
		}
		w.sweep(0, "--param n=1 --fresh --type 4090 -- train 2")
	})
}

func TestASweepStopsWhenItsFirstThreeTrialsFail(t *testing.T) {
	for _, manner := range []string{" --machines 1", " --machines 3", " --detach"} {
		t.Run(manner, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				jobs := w.recordStarts()
				status, err := w.startSweep(w.Context(), w.env, values(40)+" --type 4090"+manner+" -- train 2 1")
				time.Sleep(10 * time.Minute)
				w.wantNoBill()
				if count := len(jobs.list()); err != nil || count < 3 || count > 6 || status != 1 && manner != " --detach" {
					w.Errorf("%d starts, status %d, %v", count, status, err)
				}
				if !strings.Contains(strings.Join(w.chat.Texts(), "\n"), "trials have all failed") {
					w.Errorf("the chat got %q", w.chat.Texts())
				}
			})
		})
	}
}

func TestStoppingASweepKeepsItsTrialsForLater(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		jobs := w.recordStarts()
		line := values(4) + " --type 4090 --machines 2 --output results" + savesToStore + " -- train 6"
		var stopping sync.WaitGroup
		stopping.Go(func() {
			time.Sleep(10 * time.Minute)
			w.must(Sweeps.Stop(w.Context(), w.env, w.theSweep(), false))
			w.wantNoBill()
		})
		w.sweep(msg.StatusInterrupted, line)
		stopping.Wait()
		w.wantTrials(map[model.TrialState]int{model.TrialSucceeded: 2, model.TrialWaiting: 2})
		w.sweep(0, line)
		w.wantAllHome(4)
		if all := jobs.list(); len(all) != 6 || !all[4].resumed || !all[5].resumed {
			w.Errorf("starts: %+v", all)
		}
		w.must(Sweeps.Stop(w.Context(), w.env, w.theSweep(), true))
		w.wantAccount()
	})
}

func TestNoDiskIsDeletedWithTrialsThatWereNotRead(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.sweep(0, values(2)+" --type 4090 --output results --then release --detach -- train 1")
		time.Sleep(10 * time.Minute)
		if err := Sweeps.Stop(w.Context(), w.env, w.theSweep(), true); !msg.WouldLoseResults.Is(err) {
			w.Errorf("release: %v", err)
		}
		w.must(Sweeps.Fetch(w.Context(), w.env, w.theSweep()))
		w.wantAllHome(2)
		w.must(Sweeps.Stop(w.Context(), w.env, w.theSweep(), true))
		w.wantAccount()
	})
}

func TestThenReleaseDeletesASweepsMachinesOnceAllIsHome(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.sweep(0, values(4)+" --type 4090 --machines 2 --output results --then release -- train 1")
		w.wantAllHome(4)
		w.wantAccount()
	})
}

func TestEarlyStoppingEndsPoorTrialsAndKeepsTheBest(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.sweep(0, "--param loss=2,3,4,1,5,NaN --metric loss --early-stop --type 4090 -- train 12")
		var states []model.TrialState
		for _, trial := range w.trials() {
			if states = append(states, trial.State); trial.State == model.TrialPruned && trial.Time > 4*time.Minute {
				w.Errorf("%v ran for %v", trial.Values, trial.Time)
			}
		}
		if want := []model.TrialState{"succeeded", "succeeded", "pruned", "succeeded", "pruned", "pruned"}; !slices.Equal(states, want) {
			w.Errorf("states: %v", states)
		}
	})
}

func TestMaxTimeIsForEachTrial(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.sweep(1, "--param e=3,30,4 --max-time 6m --type 4090 -- train {e}")
		w.wantTrials(map[model.TrialState]int{model.TrialSucceeded: 2, model.TrialStopped: 1})
	})
}

func TestASweepTakesFreeCardsFirst(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		servers := w.withLab("one")
		servers["one"].busy.Store(false)
		w.sweep(0, values(12)+" --on lab,sandbox --rent-after 2m"+threeMachines+" -- train 3")
		w.wantAllHome(12)
		if w.spent() != 1 { // the server has two cards
			w.Errorf("%d orders", w.spent())
		}
		w.wantEmptyQueues(servers)
		w.wantNoBill()
	})
}

func TestASweepOnAClusterOutlastsItsTimeLimitAndTheLaptop(t *testing.T) {
	for _, flags := range []string{" --time 400s --checkpoint out", " --detach"} {
		t.Run(flags, func(t *testing.T) {
			simulate(t, hosts(), func(w *world) {
				c := w.withCluster()
				w.sweep(0, values(6)+" --on hpc --machines 2 --output results"+flags+" -- train 4")
				if flags == " --detach" {
					time.Sleep(time.Hour)
					w.resumeSweep(0)
				}
				w.wantAllHome(6)
				time.Sleep(time.Minute)
				if left := c.unfinished(); len(left) > 0 {
					w.Errorf("the jobs %v are left", left)
				}
			})
		})
	}
}

func TestTheChatHearsOnceOfALossThatIsNoNumber(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --env SNIPE_PARAM_LOSS=NaN -- train 5")
		w.wantChat("Got 1", "seems to have diverged", "has cost about ¥0.1")
	})
}

func TestTheChatHearsOnceOfAJobThatBillsWithoutProgress(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.machines.RunJob = func(ctx context.Context, j jobshell.Job) (int, error) {
			status, err := simulated.Train(ctx, j)
			return status, cmp.Or(err, clock.Sleep(ctx, 100*time.Minute))
		}
		w.snipe(0, "--type 4090 --detach --env SNIPE_PARAM_LOSS=1 -- train 5")
		time.Sleep(2 * time.Hour)
		w.wantChat("Got 1", "no progress for 30m", "has cost about ¥3.")
	})
}

func TestASweepDoesNotOutbidItself(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		jobs := w.recordStarts()
		w.sweep(0, values(6)+" --type 4090 --spot --max-price 2 --machines 3 --output results"+savesToStore+" -- train 8")
		if len(jobs.list()) != 6 {
			w.Errorf("starts: %+v", jobs.list())
		}
	})
}
