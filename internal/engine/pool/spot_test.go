package pool

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

const (
	cheap, spare = 1, 2
	spotJob      = "--type 4090 --spot --checkpoint out --store cloud --every 50s "
)

// auction has two hosts. The virtual clock starts at 08:00 in Shanghai, when the tariff bids 1.3 times the minimum.
func auction(gpus int) markets {
	return markets{vast: sandbox.VastOptions{Hosts: []sandbox.VastHost{
		{ID: cheap, Model: "RTX 4090", GPUs: gpus, Price: 400 * gpus, MinBid: 200 * gpus},
		{ID: spare, Model: "RTX 4090", GPUs: gpus, Price: 500 * gpus, MinBid: 300 * gpus},
	}}}
}

// afterStart does something that long after the job has first started.
func (w *world) afterStart(d time.Duration, do func()) {
	show := w.env.Show
	var once sync.Once
	w.env.Show = func(e event.Event) {
		if show(e); e.Body.Type() == "started" {
			once.Do(func() { time.AfterFunc(d, do) })
		}
	}
}

func (w *world) wantVast(destroyed int, statuses ...string) {
	w.Helper()
	var got []string
	for _, instance := range w.vast.Instances() {
		got = append(got, instance.Status)
	}
	if !slices.Equal(got, statuses) || len(w.vast.Destroyed()) != destroyed {
		w.Errorf("the account holds %v after %d were destroyed, want %v after %d", got, len(w.vast.Destroyed()), statuses, destroyed)
	}
}

func (w *world) wantBids(want ...int) {
	w.Helper()
	var got []int
	for _, bid := range w.vast.Bids() {
		got = append(got, bid.Price)
	}
	if !slices.Equal(got, want) {
		w.Errorf("bids %v, want %v", got, want)
	}
}

func (w *world) wantOutput(want string) {
	w.Helper()
	if got := w.output(); got != want {
		w.Errorf("output %q, want %q", got, want)
	}
}

// floorBid is what a kept machine's bid is dropped to.
const floorBid = 1

func TestOnDemandPaysTheListPriceAndNamesTheDisksBill(t *testing.T) {
	simulateOn(t, auction(2), func(w *world) {
		w.snipe(0, "--type 4090 --gpus 2 --max-price 0.45 -- train 2")
		w.wantBids(800)
		w.wantVast(0, "stopped")
		w.wantChat(" -i ", "a month")
	})
}

func TestBidsArePerMachineAndLimitsPerGPU(t *testing.T) {
	simulateOn(t, auction(2), func(w *world) {
		w.snipe(0, "--type 4090 --gpus 2 --spot --then release -- train 1")
		w.snipe(0, "--type 4090 --gpus 2 --spot --max-price 0.23 --then release -- train 1")
		w.snipe(msg.StatusGaveUp, "--type 4090 --gpus 2 --spot --max-price 0.19 --max-retries 2 -- train 1")
		w.wantBids(520, 460)
		w.wantVast(2)
		w.refused(msg.SpotNeedsStore, "--type 4090 --spot --checkpoint out --store bucket -- train 1")
	})
}

func TestARefusedBidsInstanceIsDeletedBeforeTheNextOrder(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.vast.Stage(sandbox.VastPathOrder, sandbox.Before(func() { w.vast.Rival(cheap, 900) }), sandbox.Before(func() { w.wantVast(1) }))
		w.snipe(0, "--type 4090 --spot --then release -- train 1")
		w.wantVast(2)
	})
}

func TestAnOutbidMachineIsWonBackWithinTheLimit(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.afterStart(190*time.Second, func() { w.vast.Rival(cheap, 299) })
		w.snipe(0, spotJob+"--max-price 0.35 -- train 6")
		w.wantBids(260, 350, floorBid)
		w.wantOutput("1 2 3 4 5 6 ")
		w.wantChat("ssh -p", "Raising the bid", "Job finished")
		w.wantVast(0, "stopped")
	})
}

func TestAMachineThatIsTooDearToWinBackIsDestroyedAndTheJobMoves(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.afterStart(210*time.Second, func() { w.vast.Rival(cheap, 450) })
		j := w.job(spotJob + "--max-price 0.4 -- train 6")
		j.ResumeCommand = []string{"train", "7"}
		if status, err := Start(w.Context(), w.env, j); status != 0 {
			w.Fatalf("status %d, %v", status, err)
		}
		w.wantBids(260, 390, floorBid)
		w.wantOutput("1 2 3 4 5 6 7 ")
		w.wantChat("ssh -p", "Hunting for another", "ssh -p", "Job finished")
		w.wantVast(1, "stopped")
	})
}

func TestALostMachineWithNoCheckpointIsKeptAndStaysOff(t *testing.T) {
	for _, stopLeavesBid := range []bool{false, true} {
		t.Run(fmt.Sprint(stopLeavesBid), func(t *testing.T) {
			m := auction(1)
			m.vast.StopLeavesBid = stopLeavesBid
			simulateOn(t, m, func(w *world) {
				w.afterStart(30*time.Second, func() {
					w.vast.TakeOnDemand(cheap, true)
					time.AfterFunc(5*time.Minute, func() { w.vast.TakeOnDemand(cheap, false) })
				})
				w.snipe(0, spotJob+"--then release -- train 9")
				w.wantVast(1, "stopped")
				w.wantChat("ssh -p", "Hunting for another", "is off and kept", "ssh -p", "Job finished")
				if boots := w.vast.Instances()[0].Boots; boots != 1 {
					w.Errorf("it booted %d times", boots)
				}
			})
		})
	}
}

func TestAKeptMachineThatComesBackIsStopped(t *testing.T) {
	for name, flags := range map[string]string{"by its agent": "--store cloud --detach", "by the controller": ""} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				// The market takes the lowered bid, and does nothing about it.
				w.vast.Stage(sandbox.VastPathBid, sandbox.Reply(200, `{"success":true}`))
				w.afterStart(30*time.Second, func() { w.vast.TakeOnDemand(cheap, true) })
				w.afterStart(10*time.Minute, func() {
					w.vast.TakeOnDemand(cheap, false)
					w.vast.PowerOn(w.vast.Instances()[0].ID)
					time.Sleep(5 * time.Minute)
					w.wantVast(0, "stopped", "running")
				})
				if w.snipe(0, "--type 4090 --spot "+flags+" -- train 20"); flags != "" {
					time.Sleep(2 * time.Minute)
					_, err := Resume(w.Context(), w.env, "", true)
					w.must(err)
					time.Sleep(30 * time.Minute)
				}
				w.wantVast(0, "stopped", "stopped")
				if boots := w.vast.Instances()[0].Boots; boots != 2 {
					w.Errorf("it booted %d times", boots)
				}
			})
		})
	}
}

func TestAMachineThatWakesAloneResumesAndStopsItself(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, spotJob+"--detach -- train 6")
		time.Sleep(210 * time.Second)
		w.vast.Rival(cheap, 900)
		time.Sleep(5 * time.Hour)
		if state := w.latest(); state.Outcome != nil || !state.Live().Off() {
			w.Errorf("status shows %+v", state)
		}
		w.vast.Rival(cheap, 0)
		time.Sleep(2 * time.Minute)
		w.must(Logs(w.Context(), w.env, "", true))
		time.Sleep(time.Minute)
		w.wantOutput("1 2 3 4 5 6 ")
		w.wantChat("ssh -p", "back on after 5h", "Job finished")
		w.wantVast(0, "stopped")
		if _, on := w.latest().Pool.Lease().Cost(time.Now()); on > 15*time.Minute {
			w.Errorf("%v are counted as billed", on)
		}
		for name, content := range testfiles.Read(w, filepath.Join(w.dir, w.vast.Instances()[0].ID)) {
			if strings.Contains(content, sandbox.ChatSecret) {
				w.Errorf("%s still holds a secret", name)
			}
		}
	})
}

func TestLimitsCountAcrossWakesAndRaises(t *testing.T) {
	for name, flags := range map[string]string{"alone": "--detach", "attached": ""} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				w.afterStart(20*time.Minute, func() { w.vast.Rival(cheap, 379) })
				w.afterStart(2*time.Hour, func() { w.vast.Rival(cheap, 0) })
				_, err := Start(w.Context(), w.env, w.job(spotJob+"--budget 0.3 "+flags+" -- train 600"))
				w.must(err)
				time.Sleep(5 * time.Hour)
				w.wantVast(0, "stopped")
				if only := w.vast.Instances()[0]; only.Spent > 0.3 || only.Spent < 0.24 || only.Boots != 2 {
					w.Errorf("$%.3f spent in %d boots", only.Spent, only.Boots)
				}
			})
		})
	}
}

func TestTheBidFollowsTheTariffsHours(t *testing.T) {
	for _, echo := range []bool{false, true} {
		t.Run(fmt.Sprint(echo), func(t *testing.T) {
			m := auction(1)
			m.vast.MinBidIsOwnBid = echo
			simulateOn(t, m, func(w *world) {
				testfiles.Tree{"t.yaml": `{timezone: UTC, periods: [{from: "00:00", factor: 1.1}, {from: "00:05", factor: 1.5}, {from: "00:10", factor: 1.2}]}`}.Write(w, w.dir)
				w.snipe(0, "--type 4090 --spot --tariff t.yaml --max-price 0.28 --then release -- train 12")
				w.wantBids(220, 280, 240)
				if late := w.vast.Bids()[2].At.Sub(time.Date(2000, 1, 1, 0, 10, 0, 0, time.UTC)); late < 0 || late > 5*time.Second {
					w.Errorf("the bid came %v after its hour", late)
				}
			})
		})
	}
}

func TestAQueuedStartIsWithdrawn(t *testing.T) {
	m := auction(1)
	m.vast.Instances = []sandbox.VastInstance{{Label: "mine", Host: cheap}}
	simulateOn(t, m, func(w *world) {
		w.vast.TakeOnDemand(cheap, true)
		w.vast.Stage(sandbox.VastPathState, sandbox.LoseReply)
		w.snipe(msg.StatusGaveUp, "--instance mine --max-retries 3 -- train 1")
		w.vast.TakeOnDemand(cheap, false)
		time.Sleep(5 * time.Minute)
		w.wantVast(0, "stopped")
		w.snipe(0, "--instance mine -- train 1")
		w.wantVast(0, "stopped")
	})
}

func TestAJobThatFailsUnwatchedIsNotTakenForLost(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, spotJob+"--detach -- train 3 7")
		time.Sleep(10 * time.Minute)
		w.vast.Rival(cheap, 900)
		if w.resume(7); w.spent() != 1 {
			w.Errorf("%d orders", w.spent())
		}
		if w.latest().Attempts[0].LastCheckpoint.IsZero() {
			w.Error("status would show no checkpoint")
		}
	})
}

func TestAMachineIsWonBackWhileTheMinimumEchoesOurOwnBid(t *testing.T) {
	m := auction(1)
	m.vast.MinBidIsOwnBid = true
	simulateOn(t, m, func(w *world) {
		w.afterStart(90*time.Second, func() { w.vast.Rival(cheap, 270) })
		w.snipe(0, spotJob+"--max-price 0.45 -- train 3")
		w.wantOrders(0, 1)
	})
}
