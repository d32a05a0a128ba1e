package pool

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

const deadlineJob = "--type 4090 --max-price 0.5 --checkpoint out --store cloud --then release "

// setSpot has rivals bid more than on-demand costs, or leave.
func (w *world) setSpot(available bool) {
	for _, host := range []int{cheap, spare} {
		w.vast.Rival(host, map[bool]int{false: 900}[available])
	}
}

// wantRentals checks how each machine was held.
func (w *world) wantRentals(want ...event.Choice) {
	w.Helper()
	var got []event.Choice
	for _, a := range w.latest().Pool.Leases {
		got = append(got, map[bool]event.Choice{true: event.Spot, false: event.OnDemand}[a.Preemptible()])
	}
	if !slices.Equal(got, want) {
		w.Errorf("the machines were %v, want %v", got, want)
	}
}

func (w *world) wantInTime() {
	w.Helper()
	if ended, _ := w.machines.JobTimes(); ended.IsZero() || ended.After(w.latest().Job.DueAt) {
		w.Errorf("the job ended at %v", ended)
	}
}

func (w *world) wantToldOnce(words string) {
	w.Helper()
	if told := strings.Join(w.chat.Texts(), "\n"); strings.Count(told, words) != 1 {
		w.Errorf("want %q once in %s", words, told)
	}
}

// bargains is an auction where spot is worth a move on either host.
func bargains() markets {
	m := auction(1)
	for i := range m.vast.Hosts {
		m.vast.Hosts[i].MinBid = 100
	}
	return m
}

// spotComesLate has none until the job has run on-demand for a while.
func (w *world) spotComesLate() (line string) {
	w.setSpot(false)
	w.afterStart(time.Minute, func() { w.setSpot(true) })
	return deadlineJob + "--deadline 40m --work 10m --changeover 1m -- train 10"
}

func TestWithSlackAndSpotADeadlineNeverRentsOnDemand(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, deadlineJob+"--deadline 30h --work 20h -- train 3")
		w.wantBids(260)
		w.wantInTime()
		w.wantSaid("can sell out too")
		w.wantSaid("Only a running snipe can switch")
	})
}

func TestADeadlineIsMetOnDemandWhenSpotIsLost(t *testing.T) {
	for name, flags := range map[string]string{"by default": "", "with a tariff that only bids": "--tariff spot ", "with a learned one": "--tariff learned "} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				w.afterStart(4*time.Minute+40*time.Second, func() { w.setSpot(false) })
				w.snipe(0, deadlineJob+flags+"--deadline 25m --work 12m --changeover 2m -- train 12")
				w.wantRentals(event.Spot, event.OnDemand)
				w.wantInTime()
				if safe := w.latest().Attempts[0].Safe; safe < 4*time.Minute || safe > 4*time.Minute+10*time.Second {
					w.Errorf("%v of the lost machine's time counts as done", safe)
				}
			})
		})
	}
}

func TestAShortJobDoesNotWaitOutItsSlack(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		began := time.Now()
		w.setSpot(false)
		w.snipe(0, deadlineJob+"--deadline 1h --work 3m -- train 3")
		w.wantRentals(event.OnDemand)
		w.wantSaid("waiting for spot would not pay")
		if waited := w.latest().Pool.Leases[0].Began.Sub(began); waited > 8*time.Minute {
			w.Errorf("it waited %v", waited)
		}
	})
}

func TestABlindMarketIsAFallbackThatOrdersNothingBeforeItsTime(t *testing.T) {
	both := on("autodl-pro")
	both.vast = bargains().vast
	simulateOn(t, both, func(w *world) {
		w.env.Transport = besideVast{w.env.Transport, sandbox.Transport{Handler: w.vast}}
		w.machines.Transport = w.env.Transport
		w.reconfigure("accounts:\n", "exchange_rates: {USD: ¥7}\naccounts:\n  vast: {provider: vast, token: "+sandbox.Token+", base_url: http://vast.test}\n")
		w.afterStart(4*time.Minute+40*time.Second, func() {
			w.wantAccount()
			w.vast.TakeOnDemand(cheap, true)
			w.vast.TakeOnDemand(spare, true)
		})
		w.snipe(0, "--type 4090,4090D --max-price ¥3.5 --checkpoint out --store cloud --then release --unguarded --deadline 24m --work 12m --changeover 3m -- train 12")
		w.wantRentals(event.Spot, event.OnDemand)
		if last := w.latest().Pool.Lease(); last.Account != "sandbox" {
			w.Errorf("it ended on %s", last.Account)
		}
		w.wantInTime()
	})
}

func TestADeadlineOutlivesTheLossOfAFixedDiscount(t *testing.T) {
	const line = "--type 4090 --region cn-wlcb --max-price 2 --checkpoint out --store cloud --then release --unguarded --changeover 3m "
	t.Run("with slack", func(t *testing.T) {
		simulateOn(t, on("compshare"), func(w *world) {
			w.reclaimAfter(150 * time.Second)
			w.snipe(0, line+"--deadline 30h --work 20h -- train 5")
			w.wantRentals(event.Spot, event.Spot)
			w.wantAccount("shutdown")
		})
	})
	t.Run("without", func(t *testing.T) {
		simulateOn(t, on("compshare"), func(w *world) {
			w.reclaimAfter(150 * time.Second)
			w.snipe(0, line+"--deadline 20m --work 12m -- train 12")
			w.wantRentals(event.Spot, event.OnDemand)
			w.wantInTime()
			w.wantAccount("shutdown")
		})
	})
}

func TestAJobMovesBackToSpotWithItsWork(t *testing.T) {
	simulateOn(t, bargains(), func(w *world) {
		var awake atomic.Bool
		w.reconfigure("keep_awake: false", "keep_awake: true")
		w.env.KeepAwake = func() func() { awake.Store(true); return func() { awake.Store(false) } }
		w.afterStart(30*time.Second, func() {
			state, err := w.env.Ledger.Find("")
			if text := view.StatusOf(state, time.Now()).StateText(msg.English); err != nil || !strings.HasPrefix(text, "running (on-demand, ") || !awake.Load() {
				w.Errorf("status says %q, %v; kept awake: %v", text, err, awake.Load())
			}
		})
		h := newHistory(w, newScenario(0))
		w.snipe(0, strings.Replace(w.spotComesLate(), "--then release", "", 1))
		w.wantRentals(event.OnDemand, event.Spot)
		w.wantInTime()
		w.wantVast(1, "stopped")
		w.wantChat("ssh -p", "ssh -p", "Job finished")
		if violations, epochs := h.verdict(judges), strings.Fields(w.output()); len(violations) > 0 || len(epochs) != 10 {
			w.Errorf("%q after the epochs %v", violations, epochs)
		}
	})
}

func TestAJobLeavesSpotThatHasBecomeTheDearerOne(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		testfiles.Tree{"t.yaml": `{timezone: UTC, periods: [{from: "00:00", factor: 1.1}, {from: "00:04", factor: 4}]}`}.Write(w, w.dir)
		w.snipe(0, deadlineJob+"--max-price 1 --tariff t.yaml --deadline 30h --work 20h -- train 8")
		w.wantSaid("the bid has passed its price")
		w.wantRentals(event.Spot, event.OnDemand)
		w.wantInTime()
	})
}

func TestAMoveFallsBackIfTheOfferIsGone(t *testing.T) {
	simulateOn(t, bargains(), func(w *world) {
		w.vast.Stage(sandbox.VastPathDestroy, sandbox.Before(func() { w.setSpot(false) }))
		w.snipe(0, w.spotComesLate())
		if state := w.latest(); !state.Attempts[0].Moved() || state.Pool.Lease().Spot() {
			w.Errorf("%+v", state.Attempts)
		}
		w.wantInTime()
	})
}

func TestAMoveThatItsControllerDidNotSeeThroughIsCarriedOn(t *testing.T) {
	simulateOn(t, bargains(), func(w *world) {
		line, l := w.spotComesLate(), w.newProcess(func() {})
		show := l.env.Show
		l.env.Show = func(e event.Event) {
			if show(e); e.Body.Type() == "plan" && e.Attempt == 1 {
				time.AfterFunc(500*time.Millisecond, l.kill) // the agent has been asked, and has yet to act
			}
		}
		_, _ = Start(l.ctx, l.env, w.job(line))
		time.Sleep(3 * time.Minute)
		w.wantVast(0, "stopped")
		w.wantToldOnce("snipe resume")
		if state := w.latest(); state.Outcome != nil {
			w.Fatalf("status ended the run: %+v", state.Outcome)
		}
		w.resume(0)
		w.wantRentals(event.OnDemand, event.Spot)
		w.wantVast(2)
	})
}

func TestWorkThatWasSavedUnwatchedCounts(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.snipe(0, deadlineJob+"--deadline 1h --work 12m --detach -- train 12")
		time.Sleep(10*time.Minute + 30*time.Second)
		w.setSpot(false)
		w.resume(0)
		if safe := w.latest().Attempts[0].Safe; safe.Round(time.Minute) != 10*time.Minute {
			w.Errorf("%v counts as done", safe)
		}
		w.wantInTime()
	})
}

func TestALateJobIsReportedAndNeverStopped(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		sellOut := func(out bool) { w.vast.TakeOnDemand(cheap, out); w.vast.TakeOnDemand(spare, out) }
		sellOut(true)
		w.reconfigure("secret:", "events: [warning, finished], secret:")
		time.AfterFunc(9*time.Minute, func() { sellOut(false) })
		w.snipe(0, deadlineJob+"--deadline 12m --work 5m --changeover 2m -- train 6")
		for _, words := range []string{"no on-demand machine is to be had", "will miss its deadline", "has passed", "Job finished"} {
			w.wantToldOnce(words)
		}
		w.wantOutput("1 2 3 4 5 6 ")
	})
}

func TestPriceLimitsHoldWhenTheSlackIsGone(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		testfiles.Tree{"t.yaml": `{timezone: UTC, currency: USD, periods: [{from: "00:00", base: 0.3}]}`}.Write(w, w.dir)
		const tight = "--deadline 6m --work 3m --changeover 2m "
		w.snipe(0, deadlineJob+tight+"--tariff t.yaml -- train 3")
		w.snipe(0, deadlineJob+tight+"--max-price 0.25 -- train 3")
		w.wantSaid("none to fall back on")
		w.wantSaid("spot is tried instead")
		w.snipe(msg.StatusGaveUp, deadlineJob+tight+"--max-price 0.1 --timeout 3m -- train 3")
		w.wantBids(300, 250)
	})
}

func TestTimeoutDoesNotCountAWaitThatWasChosen(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.setSpot(false)
		j := w.job(deadlineJob + "--deadline 40m --work 5m --changeover 2m --timeout 1m --max-retries 2 -- train 5")
		j.Firing.Opens, j.Firing.Closes = time.Now().Add(-time.Minute), time.Now().Add(time.Minute)
		if status, err := Start(w.Context(), w.env, j); status != 0 || err != nil {
			w.Fatalf("status %d, %v", status, err)
		}
		if due := w.latest().Job.DueAt; !due.Equal(j.Firing.Opens.Add(40 * time.Minute)) {
			w.Errorf("due at %v", due)
		}
	})
}

func TestADeadlineUsesEachMarketForWhatItHas(t *testing.T) {
	both := bargains()
	both.autodl = hosts(host(hostA))
	simulateOn(t, both, func(w *world) {
		const line = "--type 4090 --checkpoint out --store cloud --tariff spot --work 3m --changeover 2m "
		w.snipe(0, line+"--deadline 6m -- train 3")
		w.snipe(0, line+"--deadline 1h --on sandbox -- train 3")
		w.wantSaid("simply runs on-demand")
		w.wantAccount("shutdown", "shutdown")
		w.wantBids()
		w.snipe(0, line+"--deadline 1h -- train 3")
		w.wantRentals(event.Spot)
	})
}

func TestADeadlineThatCannotBeMetIsRefused(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.refused(msg.DeadlineTooSoon, deadlineJob+"--deadline 1h --work 55m -- train 1")
		w.refused(msg.DeadlineTooSoon, deadlineJob+"--deadline 1999-12-31T08:00 --work 1m -- train 1")
		w.refused(msg.DeadlineNeedsStore, deadlineJob+"--store bucket --deadline 2h --work 1h -- train 1")
		w.refused(msg.Unsupported, deadlineJob+"--on local,vast --deadline 2h --work 1h -- train 1")
	})
}

func TestTheAutomaticIntervalFollowsSavesAndLosses(t *testing.T) {
	simulateOn(t, auction(1), func(w *world) {
		w.afterStart(150*time.Second, func() { w.vast.TakeOnDemand(cheap, true) })
		w.snipe(0, spotJob+"--every auto -- train 4")
		w.wantSaid("Checkpoint interval: 13m25s, for saves of about 30s and a loss about every 3h")
		var lives []string
		for _, e := range w.seen("notice") {
			if notice, _ := e.Body.(*event.Notice); msg.IntervalChosen.Is(notice.Message) {
				lives = append(lives, notice.Fields["life"])
				if interval, _ := time.ParseDuration(notice.Fields["interval"]); len(lives) > 1 && interval > 6*time.Minute {
					w.Errorf("a save of %s gave %v", notice.Fields["save"], interval)
				}
			}
		}
		if len(lives) < 3 || lives[1] != "3h" || !strings.HasPrefix(lives[2], "1h3") {
			w.Errorf("a loss was expected every %v", lives)
		}
	})
}
