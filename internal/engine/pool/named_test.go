package pool

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// tryUp is `snipe up dev` with those flags.
func (w *world) tryUp(line string) (int, error) {
	w.Helper()
	request := UpRequest{WithoutGPU: strings.Contains(line, "--no-gpu"), New: strings.Contains(line, "--new")}
	draft, err := job.Parse(strings.NewReplacer("--no-gpu", "", "--new", "").Replace(line))
	w.must(err)
	request.Definition, err = w.env.Ledger.Definitions().Get("dev")
	if msg.UnknownMachine.Is(err) {
		request.Definition = &job.Definition{Name: "dev", Created: time.Now()}
	}
	w.must(draft.Define(request.Definition, w.dir, func() error { return nil }))
	w.must(draft.Settle(w.dir, os.LookupEnv))
	request.Job = draft.Job
	return Up(w.Context(), w.env, request)
}

func (w *world) up(line string) {
	w.Helper()
	if status, err := w.tryUp(line); status != 0 || err != nil {
		w.Fatalf("snipe up dev %s: status %d, %v", line, status, err)
	}
}

// tryOnDev is `snipe --machine dev` with those flags.
func (w *world) tryOnDev(line string) (int, error) {
	w.Helper()
	draft, err := job.Parse("--machine dev " + line)
	w.must(err)
	def, err := w.env.Ledger.Definitions().Get("dev")
	w.must(err)
	w.must(draft.OnMachine(def, w.dir))
	w.must(draft.Settle(w.dir, os.LookupEnv))
	return Start(w.Context(), w.env, draft.Job)
}

func (w *world) onDev(want int, line string) {
	w.Helper()
	if status, err := w.tryOnDev(line); status != want || err != nil {
		w.Fatalf("snipe -m dev %s: status %d, %v; want %d", line, status, err, want)
	}
}

func (w *world) down(request DownRequest) {
	w.Helper()
	request.Name = "dev"
	w.must(Down(w.Context(), w.env, request))
}

func (w *world) refreshed(ref string) *model.State {
	w.Helper()
	run, err := w.env.Ledger.Find(ref)
	w.must(err)
	seen := Refresh(w.Context(), w.env, run)
	w.must(seen.Stale)
	return seen.State
}

// start returns when a run's job began, and on which cards. The time is zero if it has not.
func (w *world) start(ref string) (at time.Time, devices string) {
	w.Helper()
	events, err := w.env.Ledger.Events(w.refreshed(ref).ID)
	w.must(err)
	for _, e := range events {
		if started, ok := e.Body.(*event.Started); ok {
			return e.Time, started.Devices
		}
	}
	return at, ""
}

func (w *world) wantCostsToMatchTheBill() {
	w.Helper()
	runs, err := w.env.Ledger.All()
	w.must(err)
	var counted, spent float64
	for _, run := range runs {
		for _, cost := range run.Pool.Costs(time.Now()) {
			counted += float64(cost.Amount) / float64(bidding.One)
		}
	}
	for _, instance := range w.market.Instances() {
		spent += instance.Spent
	}
	if math.Abs(counted-spent) > 0.1 {
		w.Errorf("¥%.2f is counted of ¥%.2f", counted, spent)
	}
}

func TestJobsOnANamedMachineCostNoRequestAndLeaveItOn(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		testfiles.Tree{"project/train.py": "one"}.Write(t, w.dir)
		w.up("--type 4090 --workdir project --output results")
		w.wantNoRequest("the jobs", func() {
			w.onDev(1, "-- train 0 1")
			testfiles.Tree{"project/train.py": "second"}.Write(t, w.dir)
			w.onDev(0, "--type 4090 -- train 20")
		})
		there := testfiles.Read(t, filepath.Join(w.dir, w.market.Instances()[0].ID, "autodl-tmp/snipe"))
		if there["dev/train.py"] != "second" || testfiles.Read(t, w.dir)["project/results/summary"] != "done" {
			t.Errorf("the machine has %v", there)
		}
		w.wantChat("GPU", "ready", "in 20m")
		w.wantCostsToMatchTheBill()
		w.wantOnFor(30 * time.Minute)
	})
}

func TestJobsQueueByFreeCardsWithTheLaptopClosed(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090 --gpus 2")
		began := time.Now()
		w.onDev(0, "--detach --name a --gpus 1 -- train 10")
		w.onDev(0, "--detach --name b --gpus 1 -- train 40")
		w.onDev(0, "--detach --name both --max-time 10m -- train 5")
		w.onDev(0, "--detach --name last --gpus 1 -- train 1")
		if !w.refreshed("last").Attempt().Queued {
			t.Error("the last job is not shown as queued")
		}
		time.Sleep(time.Hour)
		for name, want := range map[string]struct {
			after   time.Duration
			devices string
		}{"a": {0, "0"}, "b": {0, "1"}, "both": {40 * time.Minute, "0,1"}, "last": {45 * time.Minute, "0"}} {
			at, devices := w.start(name)
			if (at.Sub(began)-want.after).Abs() > 10*time.Second || devices != want.devices {
				t.Errorf("%s began after %v on %q, want %v", name, at.Sub(began), devices, want)
			}
			if run := w.refreshed(name); run.Closed.IsZero() || !run.Outcome.Succeeded() {
				t.Errorf("%s ended with %+v", name, run.Outcome)
			}
		}
		w.wantTold(4, "Job finished")
		w.wantOnFor(16 * time.Minute)
	})
}

func TestAfterWaitsForASuccess(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090 --gpus 2")
		began := time.Now()
		w.onDev(0, "--detach --name good --gpus 1 -- train 5")
		w.onDev(0, "--detach --name bad --gpus 1 --after good -- train 5 1")
		w.onDev(0, "--detach --name never --gpus 1 --after bad -- train 1")
		time.Sleep(15 * time.Minute)
		if at, _ := w.start("bad"); (at.Sub(began) - 5*time.Minute).Abs() > 10*time.Second {
			t.Errorf("the second job began after %v", at.Sub(began))
		}
		if at, _ := w.start("never"); !at.IsZero() || !msg.PredecessorFailed.Is(w.refreshed("never").Outcome.Reason) {
			t.Errorf("the job after a failure began at %v, and ended with %+v", at, w.refreshed("never").Outcome)
		}
		if _, err := w.tryOnDev("--after bad -- train 1"); !msg.PredecessorFailed.Is(err) {
			t.Errorf("after a run that has failed: %v", err)
		}
		w.onDev(0, "--after good -- train 1")
	})
}

func TestCtrlCEndsTheJobAndNotTheMachine(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090")
		w.onDev(0, "--detach --name first -- train 10")
		for _, waits := range []time.Duration{time.Minute, 15 * time.Minute} { // in the queue, and at work
			w.interruptAfter(waits)
			w.onDev(msg.StatusInterrupted, "-- train 600")
		}
		if w.latest().Closed.IsZero() || !w.refreshed("first").Outcome.Succeeded() {
			t.Error("a run is still open, or the wrong one was ended")
		}
		w.wantOnFor(30 * time.Minute)
	})
}

func TestDownEndsTheJobsProperlyAndUpStartsTheSameMachine(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090 --hold 2h")
		w.onDev(0, "--detach --name long --checkpoint out --store cloud -- train 600")
		w.onDev(0, "--detach --name queued -- train 1")
		time.Sleep(3 * time.Minute)
		w.down(DownRequest{})
		w.wantAccount("shutdown")
		if at, _ := w.start("queued"); !at.IsZero() || !w.refreshed("long").HasSaved() {
			t.Errorf("the queued job began at %v, or the other has no checkpoint", at)
		}
		if _, err := w.tryOnDev("-- train 1"); !msg.MachineIsOff.Is(err) {
			t.Errorf("on a machine that is off: %v", err)
		}

		w.up("")
		w.wantAccount("running")
		w.wantOnFor(2 * time.Hour)
		w.up("") // nobody has noticed that it stopped itself
		w.onDev(0, "-- train 1")
		w.wantCostsToMatchTheBill()
		w.down(DownRequest{Release: true})
		w.wantAccount()
		if names := w.env.Ledger.Definitions().Names(); len(names) > 0 {
			t.Errorf("the names are still %v", names)
		}
	})
}

func TestDownKeepsTheOnlyCopy(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090")
		w.onDev(0, "--checkpoint out -- train 1")
		if err := Down(w.Context(), w.env, DownRequest{Name: "dev", Release: true}); !msg.WouldLoseResults.Is(err) {
			t.Errorf("got %v", err)
		}
		w.wantAccount("shutdown")
		w.down(DownRequest{Release: true, Force: true})
		w.wantAccount()
	})
}

func TestAMachinesLimitsHoldUntilTheUserGivesOthers(t *testing.T) {
	for again, want := range map[string]time.Duration{"": time.Hour, "--max-time 2h": 140 * time.Minute} {
		t.Run("up "+again, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.up("--type 4090 --max-time 1h")
				time.Sleep(20 * time.Minute)
				w.up(again)
				w.onDev(0, "--detach -- train 600")
				if took := w.billedUntil().Sub(w.seen("ordered")[0].Time); (took - want).Abs() > 3*time.Minute {
					t.Errorf("it billed for %v, want %v", took, want)
				}
			})
		})
	}
}

func TestUpOnAMachineThatIsOnLeavesItsJobsAlone(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090")
		w.onDev(0, "--detach --name job -- train 10")
		w.machines.Load.Store(new(90))
		w.wantNoRequest("a second up", func() { w.up("--hold 1h") })
		w.machines.Load.Store(nil)
		time.Sleep(10 * time.Minute)
		if outcome := w.refreshed("job").Outcome; outcome == nil || !outcome.Succeeded() {
			t.Errorf("the job ended with %+v", outcome)
		}
		w.wantOnFor(time.Hour)
	})
}

func TestAMachineWhoseSetupFailsStaysOnToBeMended(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		if status, err := w.tryUp("--type 4090 --setup 3,no,such,package"); status != 3 || err != nil {
			t.Fatalf("status %d, %v", status, err)
		}
		w.up("--setup mended")
		w.onDev(0, "-- train 1")
		w.wantAccount("running")
	})
}

func TestFlagsThatContradictTheMachineAreRefused(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090 --gpus 2")
		w.wantNoRequest("a refusal", func() {
			for _, flags := range []string{"--type 3090", "--gpus 3", "--min-vram 40G", "--region east", "--disk 200G", "--image other", "--spot", "--instance x"} {
				_, runErr := w.tryOnDev(flags + " -- train 1")
				if _, upErr := w.tryUp(flags); !msg.ContradictsMachine.Is(runErr) || !msg.ContradictsMachine.Is(upErr) {
					t.Errorf("%s: %v, and with up: %v", flags, runErr, upErr)
				}
			}
			w.refused(msg.NameIsMachine, "--name dev --type 4090 -- train 1")
		})
		w.onDev(0, "-- train 1") // nothing of that is remembered
		if _, err := FindNamed(w.env, "other"); err == nil || !strings.Contains(err.Error(), "known: dev") {
			t.Errorf("an unknown machine: %v", err)
		}
	})
}

func TestAFullHostOffersTheWaysOut(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		w.up("--type 4090")
		w.down(DownRequest{})
		first := w.market.Instances()[0]
		w.market.SetIdle(first.Host, 0)
		if status, err := w.tryUp("--max-retries 2"); status != msg.StatusGaveUp || err != nil {
			t.Fatalf("status %d, %v", status, err)
		}
		w.wantSaid("snipe up dev --clone-after")
		w.wantSaid("snipe up dev --new")

		w.up("--new")
		w.onDev(0, "-- train 1")
		w.wantAccount("shutdown", "running")
	})
}

func TestAClonedMachineKeepsItsName(t *testing.T) {
	simulate(t, shutOut(sandbox.Cloning{Takes: 5 * time.Minute}), func(w *world) {
		w.up("--instance my-box --clone-after 1m")
		w.onDev(0, "-- train 1")
		w.down(DownRequest{})
		w.up("")
		w.wantAccount("shutdown", "running")
	})
}

func TestAMachineIsPreparedWithoutItsGPU(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		wantMode := func(withoutGPU bool) {
			t.Helper()
			if all := w.market.Instances(); len(all) != 1 || !all[0].Billing() || all[0].WithoutGPU != withoutGPU {
				t.Fatalf("the account holds %+v", all)
			}
		}
		w.up("--type 4090 --no-gpu")
		wantMode(true)
		w.onDev(0, "--detach -- train 5")
		if _, err := w.tryUp(""); !msg.ModeInUse.Is(err) {
			t.Errorf("under a job: %v", err)
		}
		time.Sleep(6 * time.Minute)
		w.up("")
		wantMode(false)
		w.onDev(0, "-- train 1")
		w.up("--no-gpu")
		wantMode(true)
		w.wantOnFor(30 * time.Minute)
	})
}

func TestAJobOnAMachineThatIsSwitchedOffRentsNothing(t *testing.T) {
	for name, end := range map[string]func(*sandbox.AutoDL, string){"switched off": (*sandbox.AutoDL).PowerOff, "failed": (*sandbox.AutoDL).Fail} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
				w.up("--type 4090")
				time.AfterFunc(5*time.Minute, func() { end(w.market, w.market.Instances()[0].ID) })
				w.onDev(msg.StatusFailed, "--checkpoint out --store cloud -- train 60")
				if w.spent() != 1 || w.latest().Closed.IsZero() {
					t.Errorf("%d orders, or the run is open", w.spent())
				}
			})
		})
	}
}

func TestANamedMachineOnEveryMarket(t *testing.T) {
	for _, c := range []struct {
		name, gpu string
		markets   markets
	}{
		{"vast", "4090", auction(1)},
		{"autodl-pro", "4090D", on("autodl-pro")}, {"runpod", "4090", on("runpod")}, {"compshare", "4090", on("compshare")}, {"lambda", "A10", on("lambda")},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulateOn(t, c.markets, func(w *world) {
				billing := func() (n int) {
					for _, instance := range w.market.Instances() {
						if instance.Billing() {
							n++
						}
					}
					for _, instance := range w.vast.Instances() {
						if instance.Billing() {
							n++
						}
					}
					return n
				}
				for _, flags := range []string{"--type " + c.gpu, ""} {
					w.up(flags)
					w.wantNoRequest("a job", func() { w.onDev(0, "--output results -- train 1") })
					if billing() != 1 {
						t.Fatalf("%d machines bill", billing())
					}
					w.down(DownRequest{})
					if billing() != 0 {
						t.Fatal("it bills after down")
					}
				}
				w.wantResults()
			})
		})
	}
}

func TestANamedMachineInALabIsAFolderOnOneServer(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		servers := w.withLab("gpu1", "gpu2")
		servers["gpu2"].busy.Store(false)
		testfiles.Tree{"project/train.py": "one"}.Write(t, w.dir)
		w.up("--on lab --gpus 2 --workdir project")
		servers["gpu1"].busy.Store(false)
		w.onDev(0, "--detach --name first --gpus 1 -- train 5")
		w.onDev(0, "--name second --after first -- train 1")
		first, _ := w.start("first")
		second, devices := w.start("second")
		if run := w.latest(); run.Pool.Lease().Instance != "gpu2" || devices != "0,1" || second.Sub(first) < 5*time.Minute || filepath.Base(run.Attempt().Dir) != "dev" {
			t.Errorf("it ran on %s, cards %s, in %s, %v after the first", run.Pool.Lease().Instance, devices, run.Attempt().Dir, second.Sub(first))
		}
		w.onDev(0, "--detach -- train 600")
		w.down(DownRequest{Release: true})
		w.wantEmptyQueues(servers)
	})
}

func TestARerunTakesOverTheMachineThatATypoHasLeftOn(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		const line = "--type 4090 --workdir project --output results "
		testfiles.Tree{"project/train.py": "one", "other/train.py": "two"}.Write(t, w.dir)
		w.snipe(1, line+"-- train 0 1")
		folder := w.latest().Attempt().Dir
		w.wantNoRequest("the reruns", func() {
			for range 3 {
				w.snipe(1, line+"-- train 0 1")
			}
		})
		w.wantSaid("using that instead of renting another")
		w.snipe(0, "--type 4090 --workdir other -- train 1")
		w.snipe(0, line+"--gpus 2 -- train 1")
		w.wantAccount("running", "shutdown", "shutdown")

		w.snipe(0, line+"-- train 5")
		w.wantAccount("shutdown", "shutdown", "shutdown")
		w.wantCostsToMatchTheBill()
		if dir := w.latest().Attempt().Dir; dir != folder {
			t.Errorf("it ran in %s, and its files were in %s", dir, folder)
		}
		w.must(Release(w.Context(), w.env, "", false))
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestARerunRentsAnotherIfTheHeldMachineWillNotDo(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"it has stopped itself": func(*world) { time.Sleep(time.Hour) },
		"its cards are in use": func(w *world) {
			w.machines.Load.Store(new(90))
			time.Sleep(time.Minute)
			time.AfterFunc(10*time.Second, func() { w.machines.Load.Store(nil) })
		},
		"its cards fail their check": func(w *world) {
			w.machines.Unreadable.Store(true)
			time.AfterFunc(5*time.Second, func() { w.machines.Unreadable.Store(false) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
				w.snipe(1, "--type 4090 -- train 0 1")
				spoil(w)
				w.snipe(0, "--type 4090 -- train 1")
				time.Sleep(time.Hour)
				w.wantAccount("shutdown", "shutdown")
			})
		})
	}
}

func TestARerunInALabDoesNotWaitForItsCardsToSettle(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.withLab("gpu1")["gpu1"].busy.Store(false)
		w.up("--on lab --settle 1m")
		for pause, want := range map[time.Duration]time.Duration{90 * time.Second: 0, 3 * time.Minute: time.Minute} {
			time.Sleep(pause)
			began := time.Now()
			w.onDev(0, "-- train 1")
			if at, _ := w.start(""); (at.Sub(began) - want).Abs() > 3*time.Second {
				t.Errorf("after a pause of %v it waited for %v", pause, at.Sub(began))
			}
		}
	})
}

func TestTwoCallsOfUpAtOnceRentOneMachine(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				if status, err := w.tryUp("--type 4090"); status != 0 || err != nil {
					t.Errorf("status %d, %v", status, err)
				}
			})
		}
		both.Wait()
		w.onDev(0, "-- train 1")
		w.wantAccount("running")
	})
}

func TestAMachineThatWasStartedOnTheWebsiteIsStillTheNames(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090")
		startByHand := func() {
			w.down(DownRequest{})
			w.market.PowerOn(w.market.Instances()[0].ID, false)
			time.Sleep(2 * time.Minute)
		}
		startByHand()
		w.down(DownRequest{})
		w.wantAccount("shutdown")
		startByHand()
		w.up("")
		w.onDev(0, "-- train 1")
		w.wantOnFor(30 * time.Minute)
	})
}
