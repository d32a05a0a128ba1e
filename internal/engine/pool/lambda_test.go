package pool

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func onLambda(t *testing.T, story func(*world)) {
	t.Helper()
	simulateOn(t, on("lambda"), story)
}

// wantTerminated checks that so many machines were rented in all, and that each is gone.
func (w *world) wantTerminated(count int) {
	w.Helper()
	if w.wantAccount(); len(w.market.Released()) != count {
		w.Errorf("terminated: %+v, want %d", w.market.Released(), count)
	}
}

// wantReminder checks what `snipe status` says below its table. want may be nil.
func (w *world) wantReminder(want *msg.Template) {
	w.Helper()
	if got := (Refreshed{State: w.latest()}).NeedsAHand(); want == nil && got != nil || want != nil && (got == nil || !want.Is(got)) {
		w.Errorf("status says %v", got)
	}
}

// wantSpared checks that the machine is on, that the user knows, and that a plain stop does not erase it either.
func (w *world) wantSpared() {
	w.Helper()
	if !slices.ContainsFunc(w.chat.Texts(), func(text string) bool { return strings.Contains(text, "only copy of results") }) {
		w.Errorf("the chat got %q", w.chat.Texts())
	}
	if err := Stop(w.Context(), w.env, ""); !msg.StopIncomplete.Is(err) {
		w.Errorf("a plain stop: %v", err)
	}
	w.wantAccount("running")
	w.wantReminder(msg.KeptUnsafe)
}

func (w *world) stopByForce() {
	w.Helper()
	w.must(w.env.Ledger.StopFlags().AllowErasing(w.latest().ID))
	w.must(Stop(w.Context(), w.env, ""))
}

func TestLambdaSeesAJobThroughASlowBoot(t *testing.T) {
	m := on("lambda")
	m.autodl.Timing = sandbox.Timing{Listed: time.Minute, Boot: 25 * time.Minute, Stop: 2 * time.Minute}
	simulateOn(t, m, func(w *world) {
		w.snipe(0, "--type A10 --gpus 2 --output results -- train 2")
		w.wantResults()
		w.wantTerminated(1)
		w.wantSaid("cannot stop itself")
		w.wantSaid("off and released")
		w.wantReminder(nil)
	})
}

func TestLambdaIsNeverThrottled(t *testing.T) {
	m := on("lambda")
	m.autodl.Hosts[0].Full, m.autodl.Hosts[1].Full = true, true
	simulateOn(t, m, func(w *world) {
		w.snipe(msg.StatusGaveUp, "--type A10 --eager --timeout 3m -- train 1")
		all, orders := w.market.Requests(""), w.market.Requests(sandbox.LambdaPathOrder)
		for i, request := range all {
			if request.Path == sandbox.LambdaPathOrder && request.At.Sub(all[i-1].At) < time.Second {
				w.Errorf("a launch came %v after %s", request.At.Sub(all[i-1].At), all[i-1].Path)
			}
		}
		if len(orders) < 8 || strings.Contains(w.transcript(), "throttled") {
			w.Errorf("%d launches", len(orders))
		}
	})
}

func TestLambdaWantsTheUsersWord(t *testing.T) {
	onLambda(t, func(w *world) {
		for _, flag := range []string{"--detach", "--budget 5", "--max-time 1h", "--idle-stop 10m", "--until 07:00"} {
			w.refused(msg.NeedsUnguarded, "--type A10 "+flag+" -- train 1")
		}
		w.refused(msg.ErasingNeedsStore, "--type A10 --checkpoint out -- train 1")
		w.refused(msg.Unsupported, "--instance mine -- train 1")
		w.wantTerminated(0)

		w.env.Confirm = func(_ context.Context, question *msg.Message) bool { return msg.AskUnguarded.Is(question) }
		w.snipe(msg.StatusGaveUp, "--type A10 --max-time 5m --output results -- train 30")
		w.wantTerminated(1)
	})
}

func TestLambdaWithoutACommandStaysOnAndSaysSo(t *testing.T) {
	onLambda(t, func(w *world) {
		w.snipe(0, "--type A10 --hold 5m")
		w.wantSaid("until you stop it")
		time.Sleep(10 * time.Minute)
		w.wantAccount("running")
		w.must(Stop(w.Context(), w.env, ""))
		w.wantTerminated(1)
	})
}

// failDelivery runs a job whose results cannot land, and returns what mends that.
func (w *world) failDelivery() (mend func()) {
	w.Helper()
	w.afterStart(time.Second, func() { testfiles.Tree{"results": "a file in the folder's place"}.Write(w, w.dir) })
	w.snipe(msg.StatusFailed, "--type A10 --output results -- train 2")
	w.wantSpared()
	return func() { w.must(os.Remove(filepath.Join(w.dir, "results"))) }
}

func TestLambdaKeepsUndeliveredResults(t *testing.T) {
	for name, ending := range map[string]func(*world, func()){
		"fetch then stop": func(w *world, mend func()) {
			mend()
			w.fetch(FetchRequest{})
			w.wantResults()
			w.wantSaid("IS STILL BILLING")
			w.wantReminder(msg.SafeToStop)
			w.must(Stop(w.Context(), w.env, ""))
		},
		"fetch from an unhealthy machine": func(w *world, mend func()) {
			mend()
			w.market.SetUnhealthy(true)
			w.fetch(FetchRequest{})
			w.wantResults()
			w.must(Stop(w.Context(), w.env, ""))
		},
		"force": func(w *world, _ func()) {
			w.resume(msg.StatusFailed)
			w.wantAccount("running")
			w.stopByForce()
		},
		"preempted since": func(w *world, _ func()) {
			w.market.PowerOff(w.market.Instances()[0].ID)
			w.must(Stop(w.Context(), w.env, ""))
			if _, err := Fetch(w.Context(), w.env, FetchRequest{}); !msg.NoDiskLeft.Is(err) {
				w.Errorf("fetch: %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onLambda(t, func(w *world) {
				ending(w, w.failDelivery())
				w.wantTerminated(1)
				w.wantReminder(nil)
			})
		})
	}
}

func TestLambdaSparesASilentMachine(t *testing.T) {
	t.Run("at a limit", func(t *testing.T) {
		onLambda(t, func(w *world) {
			w.afterStart(time.Minute, func() { w.machines.Cut.Store(true) })
			w.snipe(msg.StatusGaveUp, "--type A10 --output results --max-time 4m --unguarded -- train 9")
			w.wantSpared()
			w.stopByForce()
			w.wantTerminated(1)
		})
	})
	// Its job may have ended, and a checkpoint is not its output.
	t.Run("at a stop, though it has checkpoints", func(t *testing.T) {
		onLambda(t, func(w *world) {
			w.afterStart(3*time.Minute, func() {
				w.machines.Halt(w.market.Instances()[0].ID)
				w.interruptAfter(10 * time.Second)
			})
			w.env.StopOnInterrupt = true
			w.snipe(msg.StatusInterrupted, "--type A10 --output results --checkpoint out --store cloud --every 70s -- train 9")
			w.wantSpared()
		})
	})
}

func TestLambdaEndsASilentMachineWhoseResultsAreStored(t *testing.T) {
	onLambda(t, func(w *world) {
		w.afterStart(time.Minute, func() { w.machines.Cut.Store(true) })
		w.snipe(0, "--type A10 --output results --store cloud --max-time 6m --unguarded -- train 3")
		w.wantTerminated(1)
		w.fetch(FetchRequest{})
		w.wantResults()
	})
}

func TestLambdaMovesAJobOffALostMachine(t *testing.T) {
	for name, lose := range map[string]func(*world, string){
		"preempted": func(w *world, id string) { w.market.PowerOff(id) },
		"unhealthy": func(w *world, id string) {
			w.market.SetUnhealthy(true)
			w.machines.Halt(id)
			w.market.Stage(sandbox.LambdaPathTerminate, sandbox.Before(func() { w.market.SetUnhealthy(false) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onLambda(t, func(w *world) {
				w.afterStart(200*time.Second, func() { lose(w, w.market.Instances()[0].ID) })
				w.snipe(0, "--type A10 --output results --checkpoint out --store cloud --every 70s -- train 6")
				w.wantSaid("Restored checkpoint")
				w.wantResults()
				w.wantTerminated(2)
			})
		})
	}
}

func TestLambdaLeavesAnUnhealthyMachineThatWorks(t *testing.T) {
	onLambda(t, func(w *world) {
		w.afterStart(time.Minute, func() { w.market.SetUnhealthy(true) })
		w.snipe(0, "--type A10 --output results --detach --unguarded -- train 14")
		time.Sleep(2 * time.Minute)
		w.resume(0)
		w.wantResults()
		w.wantTerminated(1)
	})
}

func TestLambdaPreemptedWhileNobodyWatches(t *testing.T) {
	onLambda(t, func(w *world) {
		w.snipe(0, "--type A10 --output results --detach --unguarded -- train 20")
		w.market.PowerOff(w.market.Instances()[0].ID)
		time.Sleep(10 * time.Minute)
		if state := w.latest(); !state.Closed.IsZero() || !msg.GoneUnseen.Is(state.Outcome.Reason) {
			w.Errorf("status shows %+v, though the instance is still listed", state.Outcome)
		}
		w.must(Stop(w.Context(), w.env, ""))
		w.wantTerminated(1)
	})
}

func TestLambdaAndCtrlC(t *testing.T) {
	t.Run("during the boot", func(t *testing.T) {
		onLambda(t, func(w *world) {
			w.market.Stage(sandbox.LambdaPathOrder, sandbox.Before(func() { w.interruptAfter(time.Second) }))
			w.snipe(msg.StatusInterrupted, "--type A10 --output results -- train 2")
			w.wantTerminated(1)
		})
	})
	t.Run("during the job", func(t *testing.T) {
		onLambda(t, func(w *world) {
			w.afterStart(time.Minute, func() { w.interruptAfter(0) })
			w.snipe(msg.StatusInterrupted, "--type A10 --output results -- train 5")
			w.wantChat("ssh -p", "will NOT stop by itself")
			time.Sleep(10 * time.Minute)
			w.wantReminder(msg.NobodyAttached)
			w.must(Stop(w.Context(), w.env, ""))
			w.wantResults()
			w.wantTerminated(1)
		})
	})
}

func TestLambdaAfterAKill(t *testing.T) {
	for _, after := range []string{"ordered", "acquired", "verified", "started", "finished"} {
		t.Run(after, func(t *testing.T) {
			onLambda(t, func(w *world) {
				w.crash(after, "--type A10 --output results -- train 2")
				time.Sleep(5 * time.Minute)
				w.wantReminder(msg.NobodyAttached)
				w.resume(0)
				w.wantResults()
				w.wantTerminated(1)
			})
		})
	}
}

func TestLambdaStillOwnsAMachineThatWasRestarted(t *testing.T) {
	onLambda(t, func(w *world) {
		w.snipe(0, "--type A10")
		id := w.market.Instances()[0].ID
		w.machines.Halt(id)
		w.market.PowerOn(id, false)
		time.Sleep(5 * time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantTerminated(1)
	})
}

func TestAnArmMachineNeedsItsAgentBeforeTheBill(t *testing.T) {
	m := on("lambda")
	m.autodl.Hosts[0].Model, m.autodl.Hosts[0].MemoryGiB = "GH200 (96 GB)", 96
	simulateOn(t, m, func(w *world) {
		w.env.PrepareAgentFor = func(context.Context, string) error { return errors.New("no Go") }
		w.refused(msg.NoAgentFor, "--type GH200 -- train 1")
		w.snipe(0, "--type GH200,A10 -- train 1")

		w.env.PrepareAgentFor = func(_ context.Context, arch string) error {
			if time.Sleep(2 * time.Minute); arch != "arm64" || len(w.market.Instances()) > 0 {
				w.Errorf("an agent for %s is built while the account holds %v", arch, w.market.Instances())
			}
			return nil
		}
		w.snipe(0, "--type GH200,A10 -- train 1")
		if all := w.market.Released(); len(all) != 2 || all[0].Host != hostB || all[1].Host != hostA {
			w.Errorf("rented %+v", all)
		}
	})
}
