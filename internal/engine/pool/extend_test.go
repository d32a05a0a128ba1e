package pool

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func moreMoney(amount bidding.Decimal) job.Extension {
	return job.Extension{Budget: bidding.Money{Amount: amount * bidding.One}}
}

// extend extends the latest run. It may be called from any goroutine.
func (w *world) extend(more job.Extension, wantSaid string) {
	w.Helper()
	var answer *msg.Message
	run, err := w.env.Ledger.Find("")
	if err == nil {
		answer, err = Extend(w.Context(), w.env, run.ID, more)
	}
	if err != nil {
		answer = msg.From(err)
	}
	if !strings.Contains(answer.In(msg.English), wantSaid) {
		w.Errorf("extend says %q, want %q", answer.In(msg.English), wantSaid)
	}
}

func TestAnExtensionReachesTheGuard(t *testing.T) {
	for limit, more := range map[string]job.Extension{"--max-time 1h": {Time: time.Hour}, "--budget 1.88": moreMoney(2), "--until 01:00 --timezone UTC": {Time: time.Hour}} {
		t.Run(limit, func(t *testing.T) {
			simulate(t, hosts(host(hostA)), func(w *world) {
				began := time.Now()
				w.snipe(0, "--type 4090 --detach "+limit+" -- train 600")
				time.Sleep(52 * time.Minute)
				w.wantTold(1, "snipe extend")
				w.extend(more, "may now go on for 1h")
				if took := w.billedUntil().Sub(began); took < 113*time.Minute || took > 125*time.Minute {
					w.Errorf("it billed for %v", took)
				}
				w.wantTold(2, "snipe extend")
				time.Sleep(time.Minute)
				w.refreshed("")
				w.extend(more, "cannot be extended")
			})
		})
	}
}

func TestAnAttachedRunIsExtendedByItsDriver(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.afterStart(10*time.Minute, func() {
			w.extend(moreMoney(1), "no budget of its own")
			w.extend(job.Extension{Time: 20 * time.Minute}, "--max-time 40m")
		})
		w.snipe(0, "--type 4090 --max-time 20m -- train 30")
		w.wantNoBill()
	})
}

func TestAnExtensionThatCannotReachTheMachineChangesNothing(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach --max-time 1h -- train 600")
		w.machines.Cut.Store(true)
		w.extend(job.Extension{Time: time.Hour}, "are as they were")
		w.machines.Cut.Store(false)
		if limit := w.latest().Job.MaxTime; limit != time.Hour {
			w.Errorf("the ledger has %v", limit)
		}
	})
}

func TestAnExtensionKeepsAnIdleMachineOn(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.up("--type 4090 --hold 30m")
		time.Sleep(10 * time.Minute)
		w.extend(job.Extension{Time: 2 * time.Hour}, "stays on for at least 2h")
		w.wantOnFor(2 * time.Hour)
	})
}

func TestAnExtensionStaysWithinTheMonthlyLimit(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.limit("monthly: 4")
		w.snipe(0, "--type 4090 --detach --budget 1 -- train 600")
		w.extend(moreMoney(100), "monthly limit")
		if w.billedUntil(); w.paid() > 4 || w.paid() < 3.5 {
			w.Errorf("¥%.2f was paid", w.paid())
		}
	})
}

func TestAnExtensionReachesALabServer(t *testing.T) {
	simulate(t, hosts(), func(w *world) {
		w.withLab("one")["one"].busy.Store(false)
		w.afterStart(2*time.Minute, func() { w.extend(job.Extension{Time: 10 * time.Minute}, "--max-time 15m") })
		w.snipe(0, "--on lab --max-time 5m -- train 10")
	})
}

func TestAnExtensionMovesTheMarketsTimer(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		began := time.Now()
		w.snipe(0, "--type 4090 --detach --max-time 1h -- train 600")
		w.extend(job.Extension{Time: time.Hour}, "may now go on for")
		w.machines.Halt(w.market.Instances()[0].ID) // so only the timer is left to stop it
		if took := w.billedUntil().Sub(began); took < 2*time.Hour || took > 150*time.Minute {
			w.Errorf("it billed for %v, after %d timers", took, len(w.market.Requests(sandbox.PathTimer)))
		}
	})
}

func TestTheMachineReportsProgressWithTheLaptopClosed(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.snipe(0, "--type 4090 --detach --report 1h --env SNIPE_PARAM_LOSS=0.5 -- train 150")
		w.billedUntil()
		texts := w.chat.Texts()
		if len(texts) != 4 {
			w.Fatalf("the chat got %q", texts)
		}
		for i, words := range [][]string{1: {"/150", "loss 0.51", "1h3", "¥2.8", "¥1.8"}, 2: {"/150", "¥3.7"}, 3: {"Job finished", "loss 0.5067"}} {
			for _, word := range words {
				if !strings.Contains(texts[i], word) {
					w.Errorf("%q lacks %q", texts[i], word)
				}
			}
		}
	})
}
