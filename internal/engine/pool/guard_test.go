package pool

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
)

// otherComputer returns the same world as seen from a computer with a ledger of its own.
func (w *world) otherComputer() *world {
	book, err := ledger.Open(filepath.Join(w.dir, "other-state"))
	w.must(err)
	w.closers = append(w.closers, func() { w.must(book.Close()) })
	env := *w.env
	env.Ledger, env.Commands, w.accounts = book, nil, 2
	return &world{T: w.T, dir: w.dir, env: &env}
}

// wantOnFor checks that the only instance stays on for about that long from now, and then goes off.
func (w *world) wantOnFor(d time.Duration) {
	w.Helper()
	const slack = 90 * time.Second
	time.Sleep(d - slack)
	if !w.market.Instances()[0].Billing() {
		w.Fatalf("it is off before %v", d)
	}
	time.Sleep(2 * slack)
	if w.market.Instances()[0].Billing() {
		w.Fatalf("it is still on after %v", d)
	}
}

// timesTold counts the chat's messages with those words.
func (w *world) timesTold(words string) int {
	return len(slices.DeleteFunc(w.chat.Texts(), func(text string) bool { return !strings.Contains(text, words) }))
}

func (w *world) wantTold(times int, words string) {
	w.Helper()
	if w.timesTold(words) != times {
		w.Errorf("the chat got %q, want %q %d times", w.chat.Texts(), words, times)
	}
}

// wantStatus checks what `snipe status` says of the latest run's machine.
func (w *world) wantStatus(words string) {
	w.Helper()
	seen := Refresh(w.Context(), w.env, w.latest())
	if seen.Guard == nil {
		w.Fatalf("status has no word of the guard: %v", seen.Stale)
	}
	if got := seen.Guard.Message(myBox, seen.ID, time.Now()).In(msg.English); !strings.Contains(got, words) {
		w.Errorf("status says %q, want %q", got, words)
	}
}

func onMyBox(t *testing.T, story func(*world)) {
	t.Helper()
	simulate(t, withMyBox("shutdown", 1, false), story)
}

func TestAShortJobLeavesAMachineOnUnderAShell(t *testing.T) {
	for name, flags := range map[string]string{"attached": "", "detached": "--detach"} {
		t.Run(name, func(t *testing.T) {
			onMyBox(t, func(w *world) {
				w.snipe(0, "--instance my-box")
				w.machines.Visited.Store(true)
				time.Sleep(2 * time.Hour) // far longer than the hold that the ledger knows of
				w.snipe(0, "--instance my-box "+flags+" -- train 1")
				time.Sleep(time.Hour)
				w.wantTold(1, "stays on while it is used")
				w.machines.Visited.Store(false)
				w.wantOnFor(30 * time.Minute)
			})
		})
	}
}

func TestALoginWhileResultsAreFetchedKeepsTheMachineOn(t *testing.T) {
	onMyBox(t, func(w *world) {
		show := w.env.Show
		w.env.Show = func(e event.Event) {
			show(e)
			if e.Body.Type() == "finished" {
				w.machines.Visited.Store(true)
			}
		}
		w.snipe(0, "--instance my-box --output results -- train 3")
		time.Sleep(time.Hour)
		w.wantStatus("kept on by input in a terminal")
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("shutdown")
	})
}

func TestCtrlCBeforeAJobLeavesAMachineThatIsInUse(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.snipe(0, "--instance my-box")
		w.machines.Visited.Store(true)
		show := w.env.Show
		w.env.Show = func(e event.Event) {
			show(e)
			if e.Body.Type() == "verified" {
				w.commands <- engine.Interrupt
				time.Sleep(time.Second)
			}
		}
		w.snipe(msg.StatusInterrupted, "--instance my-box -- train 3")
		time.Sleep(time.Hour)
		w.machines.Visited.Store(false)
		w.wantOnFor(30 * time.Minute)
	})
}

func TestAJobsEndDoesNotCutAnotherComputersJobOff(t *testing.T) {
	for name, lines := range map[string][2]string{
		"the first ends first":  {"-- train 10", "-- train 60"},
		"the second ends first": {"-- train 60", "--then stop --max-time 20m -- train 10"},
	} {
		t.Run(name, func(t *testing.T) {
			onMyBox(t, func(w *world) {
				other := w.otherComputer()
				var second sync.WaitGroup
				w.afterStart(time.Minute, func() { second.Go(func() { other.snipe(0, "--instance my-box "+lines[1]) }) })
				w.snipe(0, "--instance my-box "+lines[0])
				second.Wait()
				w.wantTold(2, "Job finished")
				time.Sleep(35 * time.Minute)
				if w.market.Instances()[0].Billing() {
					w.Error("nobody has stopped the machine")
				}
			})
		})
	}
}

func TestALaterJobLeavesAKeptMachinesLimitsInForce(t *testing.T) {
	for _, first := range []string{"--then keep --max-time 1h -- train 1", "--then keep --budget 1.88 -- train 1", "--hold 2h --max-time 1h"} {
		t.Run(first, func(t *testing.T) {
			onMyBox(t, func(w *world) {
				w.snipe(0, "--instance my-box "+first)
				w.snipe(0, "--instance my-box --then keep -- train 1")
				w.snipe(0, "--instance my-box --detach --checkpoint out --store cloud --every 1h -- train 600")
				w.wantOnFor(time.Until(w.market.Requests(sandbox.PathPowerOn)[0].At.Add(55 * time.Minute))) // the job is ended in time to save
				w.wantTold(1, "the job is stopped and saved, because of")
				w.wantTold(2, "because of")
				if !slices.ContainsFunc(w.bucket.Keys(), func(key string) bool { return strings.Contains(key, "/manifests/") }) {
					w.Error("the job had no time to save")
				}
			})
		})
	}
}

func TestASecondTryDoesNotInheritTheLimitsOfAFailedJob(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.snipe(1, "--instance my-box --max-time 10m -- train 0 1")
		w.snipe(0, "--instance my-box --max-time 5h -- train 30")
	})
}

func TestAHeldMachineStopsOnceItHasBeenIdle(t *testing.T) {
	for name, c := range map[string]struct {
		use    func(*simulated.Machines, bool)
		status string
	}{
		"input": {func(m *simulated.Machines, on bool) { m.Visited.Store(on) }, "input in a terminal"},
		"nohup": {func(m *simulated.Machines, on bool) { m.Working.Store(on) }, "python, which is using the CPU"},
		"GPU":   {func(m *simulated.Machines, on bool) { m.Load.Store(new(map[bool]int{true: 80}[on])) }, "work on GPU 0"},
	} {
		t.Run(name, func(t *testing.T) {
			onMyBox(t, func(w *world) {
				w.snipe(0, "--instance my-box")
				time.Sleep(27 * time.Minute)
				w.wantStatus("has been idle for 27m")
				c.use(w.machines, true) // after the warning
				time.Sleep(3 * time.Hour)
				w.wantStatus(c.status)
				c.use(w.machines, false)
				w.wantOnFor(30 * time.Minute)
				w.wantChat("ssh -p", "stops in 5m", "stops in 5m", "Nobody used")
				if warnings := w.machines.TerminalWarnings(); len(warnings) != 2 {
					w.Errorf("the terminals got %q", warnings)
				}
			})
		})
	}
}

func TestASilentEditorOrAnUnreadableCardOnlyPutsTheStopOff(t *testing.T) {
	for status, set := range map[string]func(*simulated.Machines){
		"an open login":  func(m *simulated.Machines) { m.Silent.Store(true) },
		"cannot be read": func(m *simulated.Machines) { m.Unreadable.Store(true) },
	} {
		t.Run(status, func(t *testing.T) {
			onMyBox(t, func(w *world) {
				w.snipe(0, "--instance my-box")
				set(w.machines)
				time.Sleep(time.Hour)
				w.wantStatus(status)
				w.wantOnFor(time.Hour)
				w.wantChat("ssh -p", "stops in 5m", "Nobody used")
			})
		})
	}
}

func TestAnEditorLeftOpenOvernightCostsOnlyTheWarningsTime(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.machines.Silent.Store(true)
		w.snipe(0, "--instance my-box --hold 15m -- train 70")
		w.wantOnFor(5 * time.Minute)
	})
}

func TestIdleStopWithoutACommandStopsAnIdleMachine(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.snipe(0, "--instance my-box --idle-stop 10m")
		w.wantOnFor(10 * time.Minute)
	})
}

func TestTheChatIsRemindedOfAKeptMachine(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.snipe(0, "--instance my-box --then keep -- train 1")
		time.Sleep(9 * time.Hour)
		w.wantChat("ssh -p", "Job finished", "idle for 30m", "idle for 2h", "idle for 8h")
		w.wantStatus("bills until you stop it")
		w.machines.Working.Store(true)
		time.Sleep(16 * time.Hour)
		w.wantTold(1, "without a job of snipe's, because of python")
		w.wantAccount("running")
	})
}

func TestTheChatIsToldOnceOfAJobThatDoesNothing(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.afterStart(10*time.Minute, func() { w.machines.Stalled.Store(true) })
		w.afterStart(65*time.Minute, func() { w.wantTold(0, "has used no GPU") })
		w.snipe(0, "--instance my-box -- train 80")
		w.wantChat("ssh -p", "has used no GPU, CPU, disk or network for 1h", "Job finished")
	})
}

// eachDeath plays a story for each way in which one of the agent's processes can fail.
func eachDeath(t *testing.T, story func(w *world, strike func() bool)) {
	t.Helper()
	for _, role := range simulated.Roles {
		for how, strike := range map[string]func(*simulated.Machines, string, simulated.Role) bool{
			"killed": (*simulated.Machines).Kill, "frozen": (*simulated.Machines).Freeze,
		} {
			t.Run(string(role)+" "+how, func(t *testing.T) {
				onMyBox(t, func(w *world) { story(w, func() bool { return strike(w.machines, myBox, role) }) })
			})
		}
	}
}

func TestARunnerThatFreezesAsItStartsIsReplaced(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.machines.NextRunnerFreezes.Store(true)
		w.snipe(0, "--instance my-box -- train 1")
		w.wantAccount("shutdown")
	})
}

func TestAHealthyJobOutlivesAnyOneOfTheAgentsProcesses(t *testing.T) {
	eachDeath(t, func(w *world, strike func() bool) {
		for _, after := range []time.Duration{90 * time.Second, 290 * time.Second} { // the second time, the job ends meanwhile
			w.afterStart(after, func() {
				if !strike() {
					w.Error("there is no such process")
				}
			})
		}
		w.snipe(3, "--instance my-box --checkpoint out --store cloud --every 50s --output results -- train 5 3")
		w.wantOutput("1 2 3 4 5 CUDA out of memory\n")
		w.wantAccount("shutdown")
		w.wantSaid("Last checkpoint")
		w.wantChat("ssh -p", "failed with status 3")
	})
}

func TestTheBillEndsWithTheLaptopClosedWhicheverProcessFails(t *testing.T) {
	eachDeath(t, func(w *world, strike func() bool) {
		w.snipe(0, "--instance my-box --detach -- train 10")
		time.Sleep(time.Minute)
		strike()
		w.wantOnFor(9 * time.Minute)
		w.wantChat("ssh -p", "Job finished")

		w.snipe(0, "--instance my-box --hold 10m")
		time.Sleep(time.Minute)
		strike()
		time.Sleep(2 * time.Minute)
		w.machines.Kill(myBox, simulated.Guard) // whatever has failed has been replaced
		w.wantOnFor(7 * time.Minute)
		w.wantTold(1, "Nobody used")
	})
}

func TestAJobWhoseRunnerKeepsDyingRunsOnAndThenItsMachineStops(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.afterStart(time.Minute, func() {
			for range 6 {
				w.machines.Kill(myBox, simulated.Runner)
				time.Sleep(20 * time.Second)
			}
		})
		w.snipe(msg.StatusFailed, "--instance my-box -- train 90")
		w.wantTold(1, "keeps dying")
		w.wantOnFor(time.Until(w.seen("started")[0].Time.Add(2 * time.Hour)))
	})
}

func TestStatusSaysWhenNothingGuardsAMachine(t *testing.T) {
	onMyBox(t, func(w *world) {
		w.snipe(0, "--instance my-box")
		time.Sleep(time.Minute)
		w.machines.Kill(myBox, simulated.Standby)
		w.machines.Kill(myBox, simulated.Guard)
		w.wantStatus("It BILLS")
	})
}
