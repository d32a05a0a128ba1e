package daemon

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

const (
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
)

// sleepUntil moves the wall clock on, as a closed lid does.
func (w *world) sleepUntil(d time.Duration) { w.slept.Add(int64(w.began.Add(d).Sub(w.now()))) }

func TestAScheduleHuntsOnlyWithinItsWindow(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.configure(`night: {cron: "10 0 * * *", window: 20m, job: {command: [train, 1]}}`)
		w.start()
		w.until(31 * minute)
		w.market.SetIdle(host, 1)
		w.until(hour)
		w.wantRuns("01 00:10 124")
		w.wantSaid(1, "01 00:10:00 Schedule night")
		w.wantTold(1, "the time for hunting ended at 2000-01-01 00:30")
		if len(w.market.Instances()) > 0 {
			t.Error("it rented after its window")
		}
	})
}

func TestAScheduleFiresOnceAcrossRestarts(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.configure(`night: {cron: "1 0 * * *", job: {command: [train, 5]}}`)
		w.start()
		w.until(3 * minute)
		w.start() // while it hunts
		w.wantSaid(1, "The hunt is paused")
		w.until(5 * minute)
		w.market.SetIdle(host, 1)
		w.until(9 * minute)
		w.start() // while its job runs
		w.wantBilling(1)
		w.until(20 * minute)
		w.start() // after it
		w.until(30 * minute)
		w.wantRuns("01 00:01 0")
		w.wantTold(1, "Job finished")
		w.wantBilling(0)
		if len(w.market.Instances()) != 1 {
			t.Errorf("it rented %+v", w.market.Instances())
		}
	})
}

func TestAScheduleCatchesUpWhileItsWindowIsOpen(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.configure(`night: {cron: "0 1 * * *", job: {max_price: 1, max_retries: 1, command: [train, 1]}}`)
		w.start()
		w.until(minute)
		w.sleepUntil(7*hour + minute)
		w.until(7*hour + 5*minute)
		w.wantRuns()

		w.offline.Store(true) // the network is the last to wake
		w.sleepUntil(3*day + 4*hour)
		w.until(3*day + 4*hour + 2*minute)
		w.offline.Store(false)
		w.until(3*day + 4*hour + 15*minute)
		w.wantRuns("04 04:03 124")
		w.wantTold(1, "cannot start, and is tried again")
	})
}

func TestAScheduleNeverOverlapsItself(t *testing.T) {
	simulate(t, 4, func(w *world) {
		w.configure(`often: {cron: "*/2 * * * *", window: 1m, job: {checkpoint: out, store: cloud, command: [train, 3]}}`)
		w.start()
		for w.now().Before(w.began.Add(20 * minute)) {
			time.Sleep(5 * time.Second)
			if w.billing() > 1 {
				t.Fatal("two machines are on")
			}
		}
		w.configure()
		w.until(30 * minute)
		runs := w.runs()
		w.wantTold(len(runs), "Job finished in 3m")
		if len(runs) < 3 { // each from its beginning
			t.Errorf("there were %d runs", len(runs))
		}
	})
}

func TestUntilCarriesAJobOnFromNightToNight(t *testing.T) {
	for name, keys := range map[string]string{"in a store": "store: cloud, ", "on the machine": ""} {
		for _, watched := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", watched ", watched), func(t *testing.T) {
				t.Parallel()
				simulate(t, 4, func(w *world) { nightAfterNight(w, keys, watched) })
			})
		}
	}
}

func nightAfterNight(w *world, keys string, watched bool) {
	w.configure(`night: {cron: "1 0 * * *", until: "00:11", job: {` + keys + `checkpoint: out, command: [train, 12]}}`)
	for night := range 3 {
		midnight := time.Duration(night) * day
		w.until(midnight)
		w.start()
		w.until(midnight + 5*minute)
		if night == 0 && !watched {
			w.end()
		}
		w.until(midnight + 11*minute)
		w.wantBilling(0)
		w.until(midnight + 15*minute)
		w.end()
	}
	runs := w.runs()
	if len(runs) != 2 || !runs[1].Outcome.Succeeded() || w.daemon.Schedules()[0].State != "done" {
		w.Fatalf("got %+v", runs)
	}
	if result := runs[1].Attempt().Result; result.Seconds.Duration() > 5*minute {
		w.Errorf("the second night took %v", result.Seconds.Duration())
	}
	w.wantTold(1, "--until 00:11")
}

func TestAWrongConfigurationIsReportedAndTheOldOneKept(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.configure(`old: {cron: "5 0 * * *", job: {max_retries: 1}}`)
		w.start()
		w.until(minute)
		w.configure(`new: {cron: "9 0 * * *", job: train.yaml}`)
		w.until(7 * minute)
		w.wantTold(1, "keeps the old one")
		w.save("train.yaml", "max_retries: 1")
		w.until(11 * minute)
		w.wantRuns("01 00:05 124", "01 00:09 124")

		w.save("train.yaml", "until: 07:00")
		w.until(12 * minute)
		if all := w.daemon.Schedules(); len(all) != 1 || all[0].Until != "07:00" || all[0].LastRun != w.runs()[1].ID {
			t.Errorf("got %+v", all)
		}
	})
}

func TestUnattendedRunsAreTakenUp(t *testing.T) {
	for _, after := range []string{"poll", "ordered", "started"} {
		t.Run(after, func(t *testing.T) {
			t.Parallel()
			simulate(t, 0, func(w *world) {
				w.start()
				time.AfterFunc(30*time.Second, func() { w.market.SetIdle(host, 1) })
				ctx, kill := context.WithCancel(w.Context())
				env := w.env
				env.Show = func(e event.Event) {
					if e.Body.Type() == after {
						kill()
					}
				}
				_, err := pool.StartWith(ctx, &env, w.job("--output results -- train 2"), "")
				w.must(err)
				w.until(10 * minute)
				w.wantRuns("01 00:00 0")
				w.wantBilling(0)
				if len(w.runs()[0].Collected) != 1 {
					t.Error("the results were not downloaded")
				}
			})
		})
	}
}

func TestAKeptMachineIsLeftAloneUntilItIsStopped(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.start()
		w.daemon.Start(app.Work{Job: w.job("--then keep")})
		w.until(25 * minute)
		w.wantBilling(1)
		w.wantTold(1, "[snipe]")
		w.stop(w.runs()[0].ID)
		w.until(26 * minute)
		w.wantBilling(0)
	})
}

func TestTheEndSeesABootThrough(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.start()
		w.daemon.Start(app.Work{Job: w.job("-- train 2")})
		for w.billing() == 0 {
			time.Sleep(time.Second)
		}
		w.until(time.Since(w.began) + 45*time.Second)
		w.end()
		if a := w.runs()[0].Attempt(); a.State != model.Running {
			t.Errorf("it was left %s", a.State)
		}
		w.until(10 * minute)
		w.wantBilling(0)
	})
}

func TestTheEndSaysWhatItCannotSeeThrough(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.start()
		w.daemon.Start(app.Work{Job: w.job("-- train 2")})
		for w.billing() == 0 {
			time.Sleep(time.Second)
		}
		w.offline.Store(true)
		asked := time.Now()
		w.end()
		w.wantSaid(1, "BILLING")
		if time.Since(asked) > minute {
			t.Errorf("it took %v to end", time.Since(asked))
		}
	})
}

func TestThereIsOneDaemon(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.start()
		if _, err := New(w.Context(), w.env); !msg.DaemonRuns.Is(err) || !Running(w.env.Ledger.Home()) {
			t.Errorf("got %v", err)
		}
		w.end()
		if Running(w.env.Ledger.Home()) {
			t.Error("it still seems to run")
		}
	})
}

func TestHuntsShareTheirPollsAndTheCards(t *testing.T) {
	const hunts = 20
	simulate(t, 0, func(w *world) {
		w.start()
		for i := range hunts {
			w.daemon.Start(app.Work{Job: w.job(fmt.Sprintf("--max-price %d -- train 30", 2+i))})
		}
		w.until(10 * minute)
		polls := len(w.market.Requests(sandbox.PathPoll))
		for _, r := range w.runs() {
			if r.Pool.Polls < polls-1 || polls > 20 {
				t.Errorf("%s has seen %d of %d looks", r.ID, r.Pool.Polls, polls)
			}
		}
		w.market.SetIdle(host, 2)
		w.until(15 * minute)
		if orders := len(w.market.Requests(sandbox.PathOrder)); orders != 2 || len(w.runs()) != hunts {
			t.Errorf("%d orders from %d runs for two cards", orders, len(w.runs()))
		}

		slots, err := w.env.Ledger.History().Slots(ledger.Series{Account: "sandbox", GPU: "RTX 4090"}, time.Time{})
		w.must(err)
		if len(slots) != 2 || slots[0].Polls != polls || slots[0].Stocked != 0 || slots[1].IdleSum != 2 || !strings.HasPrefix(slots[1].Lowest.String(), "1.88") {
			t.Errorf("the history is %+v", slots)
		}
	})
}

func TestATypoInAConfiguredScheduleIsToldAtOnce(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.offline.Store(true)
		w.configure(`night: {cron: "0 3 * * *", job: {command: [train, 1]}}`)
		w.start()
		w.until(10 * minute)
		w.offline.Store(false)
		for i := range 2 { // the second leaves the job as it is
			w.configure(`night: {cron: "0 3 * * *", job: {region: nowhere, command: [train, 1]}}`)
			w.until(time.Duration(15+5*i) * minute)
		}
		w.wantTold(1, "schedule night cannot start at 2000-01-01 03:00")
		w.wantSaid(0, "balance") // a rehearsal is quiet
		w.wantRuns()
	})
}

func TestAConfiguredScheduleFollowsItsScript(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.save("job.sh", "train 1")
		w.configure(`night: {cron: "9 0 * * *", job: {script: job.sh}}`)
		w.start()
		w.until(minute)
		w.save("job.sh", "train 2")
		w.until(2 * minute)
		if script := w.daemon.settings.Load().schedules[0].Job.Script; script != "train 2" {
			t.Errorf("it would run %q", script)
		}
	})
}

func TestAStopDoesNotWaitForAFailingRunsNextTry(t *testing.T) {
	simulate(t, 1, func(w *world) {
		j := w.job("-- train 300")
		j.Detach = true
		_, err := pool.StartWith(w.Context(), &w.env, j, "")
		w.must(err)
		w.save("config.yaml", "") // without the run's account
		w.start()
		w.until(20 * minute)
		w.wantSaid(1, "cannot resume")
		w.configure()
		w.until(21 * minute)
		w.stop(w.runs()[0].ID)
		w.until(23 * minute)
		w.wantBilling(0)
	})
}

func TestAPriceThatRoseIsSeenByAHuntThatDidNotLookItself(t *testing.T) {
	options := market(4)
	options.Surcharge = 300
	simulateOn(t, options, func(w *world) {
		w.start()
		for range 2 {
			w.daemon.Start(app.Work{Job: w.job("--gpus 2 --max-price 2 --max-retries 1 -- train 30")})
		}
		w.until(10 * minute)
		w.wantBilling(0)
		if len(w.market.Released()) < 2 {
			t.Errorf("they gave back %+v", w.market.Released())
		}
	})
}
