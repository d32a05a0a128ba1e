package pool

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestAMachineThatIsKeptTwiceIsStillSnipes(t *testing.T) {
	for name, second := range map[string]string{"kept again": "--then keep", "with no word on it": ""} {
		t.Run(name, func(t *testing.T) {
			simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
				w.snipe(0, "--name first --instance my-box --then keep -- train 1")
				time.Sleep(10 * time.Minute)
				w.snipe(0, "--name second --instance my-box "+second+" -- train 1")
				time.Sleep(time.Hour)
				w.wantAccount("running")

				runs, err := w.env.Ledger.All()
				w.must(err)
				var counted float64
				for _, run := range runs {
					counted += float64(run.Pool.Costs(time.Now())[0].Amount) / float64(bidding.One)
				}
				if spent := w.market.Instances()[0].Spent; math.Abs(counted-spent) > 0.05 {
					w.Errorf("¥%.2f is counted of ¥%.2f", counted, spent)
				}

				w.must(Stop(w.Context(), w.env, "first"))
				w.wantSaid("snipe stop " + runs[0].ID)
				w.must(Stop(w.Context(), w.env, ""))
				w.wantAccount("shutdown")
			})
		})
	}
}

func TestAKeptMachinesLimitOutlastsLaterRuns(t *testing.T) {
	for _, limit := range []string{"--max-time 1h", "--budget 1.88"} {
		t.Run(limit, func(t *testing.T) {
			simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
				w.snipe(0, "--name first --instance my-box --then keep "+limit+" -- train 1")
				w.snipe(0, "--instance my-box --then keep -- train 1")
				w.snipe(0, "--instance my-box --max-time 5h --detach -- train 600")
				w.wantSaid("of run first")
				if took := w.billedUntil().Sub(w.seen("ordered")[0].Time); took < 50*time.Minute || took > 61*time.Minute {
					w.Errorf("it billed for %v", took)
				}
			})
		})
	}
}

func TestARunThatEndsBeforeItsJobLeavesAKeptMachineToItsHolder(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.snipe(0, "--name first --instance my-box --then keep -- train 1")
		time.Sleep(10 * time.Minute)
		w.machines.Cut.Store(true)
		w.interruptAfter(time.Minute)
		w.snipe(msg.StatusInterrupted, "--instance my-box -- train 1")
		w.wantAccount("running")
		w.must(Stop(w.Context(), w.env, "first"))
		w.wantAccount("shutdown")
	})
}

func TestAKeptMachineThatGoesOffAsItIsTakenOverIsStartedAgain(t *testing.T) {
	simulate(t, withMyBox("shutdown", 4, false), func(w *world) {
		w.snipe(0, "--name first --instance my-box --then keep -- train 1")
		time.Sleep(10 * time.Minute)
		show := w.env.Show
		w.env.Show = func(e event.Event) {
			if notice, ok := e.Body.(*event.Notice); ok && msg.TakingOver.Is(notice.Message) {
				w.market.Fail(myBox)
			}
			show(e)
		}
		w.snipe(0, "--instance my-box --then stop -- train 1")
		if strings.Contains(w.transcript(), "stays on, and bills") {
			w.Error("a machine that is off is said to bill")
		}
		w.must(Stop(w.Context(), w.env, "first"))
		w.wantAccount("shutdown")
	})
}
