package pool

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
)

const savingJob = "--type 4090 --checkpoint out --store cloud --every 50s "

// failed is the status of an instance whose host has failed.
const failed = "shutdown_by_running_error"

func TestALostRentalIsReplacedAndTheJobResumes(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.afterStart(210*time.Second, func() { w.market.Fail(w.market.Instances()[0].ID) })
		w.snipe(0, savingJob+"-- train 6")
		w.wantOutput("1 2 3 4 5 6 ")
		w.wantAccount("shutdown")
		w.wantChat("ssh -p", "went off while its job was running", "ssh -p", "Job finished")
	})
}

func TestALossWhileNobodyWatchesIsFoundByStatusAndMendedByResume(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, savingJob+"--detach -- train 6")
		time.Sleep(210 * time.Second)
		w.market.Fail(w.market.Instances()[0].ID)
		time.Sleep(8 * time.Hour)
		if state := w.latest(); state.Outcome != nil || w.spent() != 1 {
			w.Errorf("status made %d orders and shows %+v", w.spent(), state.Outcome)
		}
		w.resume(0)
		w.wantOutput("4 5 6 ")
	})
}

func TestCheckpointsThatAreOnlyOnItsDiskBringTheRunBackToIt(t *testing.T) {
	simulate(t, hosts(host(hostA), host(hostB)), func(w *world) {
		w.afterStart(210*time.Second, func() {
			w.market.Fail(w.market.Instances()[0].ID)
			time.Sleep(10 * time.Second)
			w.market.SetIdle(hostA, 0)
			time.AfterFunc(time.Hour, func() { w.market.SetIdle(hostA, 1) })
		})
		w.snipe(0, "--type 4090 --checkpoint out -- train 6")
		w.wantOutput("1 2 3 4 5 6 ")
		w.wantAccount("shutdown")
	})
}

func TestOnSIGTERMTheAgentSavesAndTheJobMovesIfTheHostThenFails(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.afterStart(210*time.Second, func() {
			w.machines.Terminate(w.market.Instances()[0].ID)
			time.Sleep(20 * time.Second)
			w.market.Fail(w.market.Instances()[0].ID)
		})
		w.snipe(0, "--type 4090 --checkpoint out --store cloud --every 1h -- train 6")
		w.wantOutput("1 2 3 4 5 6 ")
		w.wantAccount("shutdown")
	})
}

func TestARunThatOnlyLosesMachinesGivesUp(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		show := w.env.Show
		w.env.Show = func(e event.Event) {
			if show(e); e.Body.Type() == "started" {
				w.market.Fail(w.market.Instances()[e.Attempt-1].ID)
			}
		}
		w.snipe(msg.StatusFailed, "--type 4090 -- train 6")
		w.wantAccount(failed, failed, failed)
	})
}

// hang makes every machine unreachable, without so much as a refusal.
func (w *world) hang() {
	w.machines.BlackHole.Store(true)
	w.machines.Cut.Store(true)
}

func TestASilentMachineIsGivenUpOnlyOnGoodGrounds(t *testing.T) {
	t.Run("the store shows it alive", func(t *testing.T) {
		simulate(t, hosts(host(hostA)), func(w *world) {
			w.afterStart(time.Minute, w.hang)
			if w.snipe(0, "--type 4090 --checkpoint out --store cloud -- train 150"); w.spent() != 1 {
				w.Errorf("%d orders", w.spent())
			}
		})
	})
	t.Run("the store shows it dead", func(t *testing.T) {
		simulate(t, hosts(host(hostA)), func(w *world) {
			w.afterStart(210*time.Second, func() { w.machines.Halt(w.market.Instances()[0].ID) })
			w.snipe(msg.StatusFailed, savingJob+"-- train 6")
			w.wantChat("ssh -p", "IS BILLING", "nothing else is rented")
			w.wantAccount("shutdown")
			w.resumeAgain(0)
			w.wantOutput("1 2 3 4 5 6 ")
			w.wantAccount("shutdown", "shutdown")
		})
	})
	t.Run("there is only the silence", func(t *testing.T) {
		simulate(t, hosts(host(hostA)), func(w *world) {
			w.afterStart(time.Minute, func() { w.machines.Halt(w.market.Instances()[0].ID) })
			w.snipe(msg.StatusFailed, "--type 4090 -- train 6")
			w.wantChat("ssh -p", "IS BILLING", "has not answered for 2h")
			w.wantAccount("shutdown")
		})
	})
	t.Run("the market has lost it too", func(t *testing.T) {
		simulateOn(t, auction(1), func(w *world) {
			w.afterStart(210*time.Second, func() { w.vast.SetStatus(w.vast.Instances()[0].ID, "unknown") })
			w.snipe(0, savingJob+"-- train 6")
			w.wantVast(1, "stopped")
		})
	})
}

func TestTheMarketsTimerStandsBehindALimit(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --max-time 1h --detach -- train 600")
		w.machines.Halt(w.market.Instances()[0].ID) // it hangs, agent and all
		if took := w.billedUntil().Sub(w.seen("ordered")[0].Time); took < time.Hour || took > 64*time.Minute {
			w.Errorf("it billed for %v", took)
		}
		w.snipe(0, "--type 4090 --max-time 1h --detach -- train 2")
		time.Sleep(5 * time.Minute)
		w.must(Stop(w.Context(), w.env, w.latest().ID))
		w.wantAccount("shutdown", "shutdown")
	})
}

// lossTimes are the delays of one loss, in which a host dies without a word and the market shows that later.
type lossTimes struct{ noticed, declared, workLost time.Duration }

func timeLoss(t *testing.T, dies, shows time.Duration) (times lossTimes) {
	simulateNow(t, auction(1), func(w *world) {
		var died, shown time.Time
		w.afterStart(dies, func() {
			id := w.vast.Instances()[0].ID
			w.machines.BlackHole.Store(true)
			w.machines.Halt(id)
			died = time.Now()
			time.Sleep(shows)
			w.vast.SetStatus(id, "offline")
			shown = time.Now()
		})
		w.snipe(0, savingJob+"-- train 8")
		warnings := w.seen("warning")
		silent := slices.IndexFunc(warnings, func(e event.Event) bool { return strings.Contains(e.Body.Text(msg.English), "No connection") })
		times.noticed, times.declared = warnings[silent].Time.Sub(died), w.seen("lost")[0].Time.Sub(shown)
		starts := w.seen("started")
		times.workLost = died.Sub(starts[0].Time) + w.seen("finished")[0].Body.(*event.Finished).Seconds.Duration() - 8*time.Minute //nolint:forcetypeassert // by its type
	})
	return times
}

// The clock is virtual, so these bounds do not depend on the computer. docs/contributing/performance.md has the figures from -v.
func TestHowSoonALossIsKnown(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	var noticed, declared, workLost []time.Duration
	for i := range 25 {
		times := timeLoss(t, 2*time.Minute+time.Duration(random.Int64N(int64(3*time.Minute))), time.Duration(i*i)*time.Second/4)
		noticed, declared, workLost = append(noticed, times.noticed), append(declared, times.declared), append(workLost, times.workLost)
	}
	const savePeriod, every, upload = time.Minute, 50 * time.Second, 3 * time.Second
	for _, figure := range []struct {
		name  string
		all   []time.Duration
		bound time.Duration
	}{{"noticed", noticed, 15 * time.Second}, {"declared lost", declared, 15 * time.Second}, {"work lost", workLost, savePeriod + every + upload}} {
		slices.Sort(figure.all)
		worst := slices.Max(figure.all)
		if t.Logf("%s: median %v, worst %v", figure.name, figure.all[len(figure.all)/2], worst); worst > figure.bound {
			t.Errorf("%s: over %v", figure.name, figure.bound)
		}
	}
}

// cutOff is a computer's network, which fails while down is set.
type cutOff struct {
	http.RoundTripper
	down *atomic.Bool
	only string // a path's prefix
}

func (c cutOff) RoundTrip(r *http.Request) (*http.Response, error) {
	if c.down.Load() && strings.HasPrefix(r.URL.Path, c.only) {
		return nil, simulated.ErrHungUp
	}
	return c.RoundTripper.RoundTrip(r)
}

func TestAJobThatHasEndedIsNeverTakenForLost(t *testing.T) {
	t.Run("during a gap in the network", func(t *testing.T) {
		simulateOn(t, auction(1), func(w *world) {
			w.env.Transport = cutOff{w.env.Transport, &w.machines.Cut, ""}
			w.afterStart(time.Minute, func() { w.machines.Cut.Store(true) })
			w.afterStart(4*time.Minute, func() { w.machines.Cut.Store(false) })
			w.snipe(msg.StatusFailed, "--type 4090 -- train 2")
			w.wantVast(0, "stopped")
		})
	})
	t.Run("before a rival came", func(t *testing.T) {
		simulateOn(t, auction(1), func(w *world) {
			w.snipe(0, "--type 4090 --spot --name exp --detach -- train 3 7")
			time.Sleep(8 * time.Hour)
			w.vast.Rival(cheap, 300)
			w.resume(msg.StatusFailed)
			w.wantSaid("cost at most $2.")
			w.wantVast(0, "stopped")
			w.fetch(FetchRequest{})
			if state, _ := w.env.Ledger.Find("exp"); state.Outcome.Status != 7 || state.Pool.Costs(time.Now())[0].Amount > bidding.One/5 {
				w.Errorf("outcome %+v, costs %v", state.Outcome, state.Pool.Costs(time.Now()))
			}
		})
	})
}

func TestTheStoresSilenceAloneMakesNoLoss(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		var down atomic.Bool
		w.machines.Transport = cutOff{w.machines.Transport, &down, "/sandbox"}
		w.snipe(0, savingJob+"--detach -- train 5")
		time.Sleep(200 * time.Second)
		down.Store(true)
		time.Sleep(time.Hour)
		down.Store(false)
		w.resume(msg.StatusFailed)
		w.wantVast(0, "stopped")
		w.fetch(FetchRequest{})
		if state := w.latest(); state.Attempt().Result == nil || state.Attempt().Result.ExitCode != 0 {
			w.Errorf("the disk did not tell how the job ended: %+v", state.Outcome)
		}
	})
}

func TestRestartsCountAcrossWakesAndMachines(t *testing.T) {
	for _, rival := range []int{300, 900} {
		t.Run(fmt.Sprint(rival), func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				w.afterStart(3*time.Minute, func() { w.vast.Rival(cheap, rival) })
				if w.snipe(5, "--type 4090 --spot --restarts 1 --hold 0 -- train 2 5"); strings.Count(w.output(), "out of memory") != 2 {
					w.Errorf("output %q", w.output())
				}
			})
		})
	}
}
