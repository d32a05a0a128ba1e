package pool

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAFailedJobGivesItsStatusAndItsTail(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(3, "--type 4090 -- train 5 3")
		w.wantAccount("shutdown")
		w.wantChat("ssh -p", "CUDA out of memory")
	})
}

func TestAMachineWithNoJobWaitsForItsOwner(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090")
		time.Sleep(28 * time.Minute)
		w.wantAccount("running")
		time.Sleep(3 * time.Minute)
		w.wantAccount("shutdown")
		w.wantChat("ssh -p", "stops in 5m", "Nobody used")
		if w.latest().Closed.IsZero() {
			w.Error("the run is still open")
		}

		w.snipe(0, "--type 4090")
		w.machines.Visited.Store(true)
		time.Sleep(2 * time.Hour)
		w.wantAccount("shutdown", "running")
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestAJobThatFailsAtOnceCanBeTriedAgainOnTheSameCards(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.snipe(1, "--instance my-box -- train 0 1")
		time.Sleep(10 * time.Minute)
		w.snipe(0, "--instance my-box -- train 45") // outlasts the first run's hold
		if w.wantAccount("shutdown"); w.spent() != 1 {
			w.Errorf("%d power-ons", w.spent())
		}

		w.snipe(1, "--instance my-box --hold 0 -- train 0 1")
		w.wantAccount("shutdown")
	})
}

func TestThenReleaseDeletesOnlyWhenResultsAreSafe(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --output results --then release -- train 1")
		w.wantAccount()
		w.snipe(msg.StatusFailed, "--type 4090 --output misspelt --then release -- train 1")
		w.wantAccount("shutdown")
		w.snipe(0, "--type 4090 --then keep -- train 1")
		time.Sleep(time.Hour)
		w.wantAccount("shutdown", "running")
	})
}

func TestADetachedJobTellsTheChatAndStopsItsMachine(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach --checkpoint out --store bucket --output results -- train 45")
		time.Sleep(40 * time.Minute) // longer than the market's timer was set for
		if state := w.latest(); state.Live() == nil || state.Attempt().LastCheckpoint.IsZero() {
			w.Fatalf("status shows %+v", state.Attempt())
		}
		time.Sleep(6 * time.Minute)
		w.wantAccount("shutdown")
		w.wantChat("ssh -p", "snipe checkpoint restore")
		if state := w.latest(); state.Closed.IsZero() || state.Pool.Lease().Ended.Sub(state.Pool.Lease().Began) > 47*time.Minute {
			w.Errorf("status shows %+v", state)
		}
	})
}

func TestLogsFollowADetachedJobToItsEnd(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach -- train 3 7")
		w.must(Logs(w.Context(), w.env, "", true))
		time.Sleep(time.Minute)
		if got, outcome := w.output(), w.latest().Outcome; got != "1 2 3 CUDA out of memory\n" || outcome.Status != 7 {
			w.Errorf("output %q, outcome %+v", got, outcome)
		}
	})
}

func TestAMachineThatItsOwnerRestartedIsNoLongerOurs(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.snipe(0, "--instance my-box --detach -- train 3")
		time.Sleep(10 * time.Minute)
		w.market.PowerOn(myBox, false)
		time.Sleep(time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("running")
		w.wantChat("ssh -p", "Job finished")
	})
}

func TestSilenceOnSSHLosesNothingAndRentsNothing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		time.AfterFunc(4*time.Minute, func() { w.machines.Cut.Store(true) })
		time.AfterFunc(12*time.Minute, func() { w.machines.Cut.Store(false) })
		w.snipe(0, "--type 4090 -- train 12")
		if got := w.output(); got != "1 2 3 4 5 6 7 8 9 10 11 12 " || w.spent() != 1 {
			w.Errorf("%d orders, output %q", w.spent(), got)
		}
		w.wantChat("ssh -p", "Job finished")
	})
}

func TestAnUnfinishedRunCarriesOnAndAFinishedOneDoesNot(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		const named = "--type 4090 --name exp --checkpoint out --store bucket --every 150s "
		w.snipe(0, named+"--detach -- train 6")
		time.Sleep(time.Until(w.seen("started")[0].Time.Add(250 * time.Second)))
		w.market.PowerOff(w.market.Instances()[0].ID)
		time.Sleep(time.Minute)
		w.must(Stop(w.Context(), w.env, ""))

		w.refused(msg.NameOtherCommand, named+"-- train 7")
		w.snipe(0, named+"-- train 6")
		w.refused(msg.NameFinished, named+"-- train 6")
		w.snipe(0, named+"--from exp -- train 8")
		w.snipe(0, named+"--fresh -- train 2")
		if got := w.output(); got != "5 6 "+"7 8 "+"1 2 " {
			w.Errorf("epochs: %s", got)
		}
	})
}

func TestTheStoreKnowsThatARunFinishedUnseen(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		const line = "--type 4090 --name exp --checkpoint out --store bucket "
		w.snipe(0, line+"--detach -- train 2")
		w.refused(msg.NameInUse, line+"-- train 2")
		time.Sleep(5 * time.Minute)
		w.snipe(msg.StatusUsage, line+"-- train 2") // a folder store is seen only from the machine
		w.wantSaid("exp has finished")
		w.wantAccount("shutdown", "shutdown")
	})
}

func TestADamagedCheckpointNeverStartsTheJobFromNothing(t *testing.T) {
	for name, pattern := range map[string]string{"pieces": "exp/pieces", "everything": "exp"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				const line = "--type 4090 --name exp --checkpoint out --store bucket -- train 3 1"
				w.snipe(1, line)
				w.must(os.RemoveAll(filepath.Join(w.dir, "store", pattern)))
				status, err := Start(w.Context(), w.env, w.job(line))
				if w.must(err); status == 0 || len(w.seen("started")) != 1 {
					w.Errorf("status %d after %d starts", status, len(w.seen("started")))
				}
				w.wantAccount("shutdown", "shutdown")
			})
		})
	}
}

func TestWithoutAStoreARunCarriesOnOnlyOnItsOwnDisk(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.interruptAfter(4 * time.Minute)
		w.env.Confirm = func(context.Context, *msg.Message) bool { return true }
		w.snipe(msg.StatusInterrupted, "--instance my-box --name exp --checkpoint out -- train 5")
		w.refused(msg.CheckpointsElsewhere, "--type 4090 --name exp --checkpoint out -- train 5")
		w.snipe(0, "--instance my-box --name exp --checkpoint out -- train 5")
		w.snipe(0, "--instance my-box --name exp --checkpoint out --fresh -- train 1")
		if got := w.output(); got != "1 2 3 4 5 1 " {
			w.Errorf("epochs: %s", got)
		}
		w.wantSaid("out.before-")
	})
}

func TestCtrlCBeforeTheJobLeavesNothing(t *testing.T) {
	// In preflight, as the order leaves, while it is unanswered, while booting, and while waiting for sshd.
	for _, after := range []time.Duration{500 * time.Millisecond, 1900 * time.Millisecond, 6 * time.Second, 18 * time.Second, 25 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				w.market.Stage(sandbox.PathOrder, sandbox.LoseReply)
				w.interruptAfter(after)
				status, err := Start(w.Context(), w.env, w.job("--type 4090 -- train 1"))
				if status != msg.StatusInterrupted && !msg.Interrupted.Is(err) || len(w.seen("started")) > 0 {
					w.Errorf("status %d, %v", status, err)
				}
				w.wantAccount(slices.Repeat([]string{"shutdown"}, w.spent())...)
			})
		})
	}
}

func TestCtrlCWithoutATerminalDetaches(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.interruptAfter(3 * time.Minute)
		w.snipe(msg.StatusInterrupted, "--type 4090 --checkpoint out --store bucket -- train 30")
		w.wantSaid("The job goes on")
		w.wantAccount("running")

		w.must(Stop(w.Context(), w.env, ""))
		w.wantAccount("shutdown")
		w.wantSaid("Job stopped")
	})
}

func TestStopReachesARunThatAnotherProcessDrives(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		stopped := make(chan error)
		time.AfterFunc(5*time.Minute, func() {
			if _, err := Resume(w.Context(), w.env, "", false); !msg.RunIsDriven.Is(err) {
				w.Errorf("a second controller got %v", err)
			}
			stopped <- Stop(w.Context(), w.env, "")
		})
		w.snipe(msg.StatusInterrupted, "--type 4090 --then keep -- train 30")
		w.must(<-stopped)
		w.wantAccount("shutdown")
	})
}

func TestAStopIsRepeatedUntilItIsSeen(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.market.Stage(sandbox.PathPowerOff, sandbox.LoseRequest, sandbox.Reply(200, `{"code":"Success"}`))
		w.snipe(0, "--type 4090 -- train 2")
		if w.wantAccount("shutdown"); len(w.market.Requests(sandbox.PathPowerOff)) != 3 {
			w.Errorf("power-offs: %v", w.market.Requests(sandbox.PathPowerOff))
		}
	})
}

func TestIfTheMarketCannotBeAskedTheUserIsToldAndTheAgentStops(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		time.AfterFunc(4*time.Minute, w.market.ExpireToken)
		w.snipe(msg.StatusFailed, "--type 4090 -- train 5")
		w.wantChat("ssh -p", "Job finished", "MAY STILL BE BILLING")
		time.Sleep(3 * time.Minute)
		w.wantAccount("shutdown")
	})
}

type hangingChat struct{ http.RoundTripper }

func (h hangingChat) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "hook") {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return h.RoundTripper.RoundTrip(r)
}

func TestADeadWebhookDelaysNothing(t *testing.T) {
	timeline := func(dead bool, times chan<- []time.Time) func(*testing.T) {
		return func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				if dead {
					w.env.Transport = hangingChat{w.env.Transport}
				}
				w.snipe(0, "--type 4090 -- train 3")
				times <- []time.Time{w.seen("ordered")[0].Time, w.seen("started")[0].Time, w.seen("stopped")[0].Time}
			})
		}
	}
	times := make(chan []time.Time, 2)
	t.Run("both", func(t *testing.T) {
		t.Run("live", timeline(false, times))
		t.Run("dead", timeline(true, times))
	})
	if len(times) == 2 {
		if a, b := <-times, <-times; !slices.EqualFunc(a, b, func(x, y time.Time) bool { return x.Sub(y).Abs() < time.Second }) {
			t.Errorf("the timelines differ: %v and %v", a, b)
		}
	}
}

func TestAPausedTerminalDoesNotKeepTheBillRunning(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		show := w.env.Show
		w.env.Show = func(e event.Event) {
			if show(e); e.Body.Text(msg.English) == "1 " {
				time.Sleep(10 * time.Minute)
				w.wantAccount("shutdown")
				w.wantChat("ssh -p", "Job finished")
			}
		}
		_, err := Start(w.Context(), w.env, w.job("--type 4090 -- train 3"))
		w.must(err)
	})
}

func TestTheTimerIsGoneBeforeTheJobBegins(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.crash("started", "--type 4090 -- train 45")
		w.wantAccount("running")
	})
}

func TestAJobThatEndedDuringASilenceIsNotResumedByAccident(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		const line = "--instance my-box --name exp --checkpoint out -- train 5"
		time.AfterFunc(3*time.Minute, func() { w.machines.Cut.Store(true) })
		w.snipe(msg.StatusFailed, line)
		w.refused(msg.NameEndedUnseen, line)
	})
}

func TestAFreshStartStaysFreshIfItSavedNothing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		const named = "--type 4090 --name exp --checkpoint out --store bucket "
		w.snipe(1, named+"-- train 3 1")
		w.snipe(0, named+"--fresh --detach -- train 3 1")
		w.market.PowerOff(w.latest().Live().Instance)
		time.Sleep(time.Minute)
		w.must(Stop(w.Context(), w.env, ""))
		before := w.output()
		w.snipe(1, named+"-- train 3 1")
		if got := strings.TrimPrefix(w.output(), before); !strings.HasPrefix(got, "1 2 3") {
			w.Errorf("epochs: %s", got)
		}
	})
}

func TestStoppingAnOldRunSparesLaterSessions(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.machines.SamePort = true
		w.snipe(0, "--instance my-box --name held --hold 5m")
		time.Sleep(10 * time.Minute)
		w.market.PowerOn(myBox, false)
		time.Sleep(time.Minute)
		w.must(Stop(w.Context(), w.env, "held"))
		w.wantAccount("running")

		w.market.PowerOff(myBox)
		time.Sleep(time.Minute)
		w.snipe(0, "--instance my-box --name kept --then keep -- train 1")
		w.snipe(0, "--instance my-box --detach -- train 30")
		w.must(Stop(w.Context(), w.env, "kept"))
		w.wantAccount("running")
	})
}
