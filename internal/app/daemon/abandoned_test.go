package daemon

import (
	"context"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

const week = 7 * 24 * time.Hour

// killAt runs a job in a process of its own, which is killed when it shows an event of that type.
func (w *world) killAt(eventType, line string) {
	w.Helper()
	ctx, kill := context.WithCancel(w.Context())
	defer kill()
	env := w.env
	env.Show = func(e event.Event) {
		if e.Body.Type() == eventType {
			kill()
		}
	}
	_, err := app.NewService(&env, nil).Submit(ctx, app.SubmitRequest{Job: w.job(line)})
	w.must(err)
}

// comeBackAfter frees a card, and starts a daemon that long after the computer was switched off.
func (w *world) comeBackAfter(off time.Duration) {
	w.end()
	time.Sleep(off)
	w.market.SetIdle(host, 1)
	w.start()
	time.Sleep(15 * minute)
}

func (w *world) wantOrders(want int) {
	w.Helper()
	if got := len(w.market.Requests(sandbox.PathOrder)); got != want {
		w.Errorf("%d orders, want %d", got, want)
	}
}

func TestAnOldHuntIsAskedAboutOnceAndCanBeStopped(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.killAt("poll", "-- train 2")
		w.comeBackAfter(week)
		w.comeBackAfter(time.Hour)
		id := w.runs()[0].ID
		w.wantSaid(1, "`snipe resume "+id+"`")
		w.wantTold(1, "`snipe stop "+id+"`")
		w.wantRuns("01 00:00 open")

		w.stop(id)
		time.Sleep(minute)
		w.wantRuns("01 00:00 130")
		w.wantOrders(0)
	})
}

func TestAnOldHuntThatTheUserResumedIsWantedAgain(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.killAt("poll", "-- train 2")
		time.Sleep(week)
		ctx, kill := context.WithTimeout(w.Context(), minute)
		defer kill()
		_, err := app.NewService(&w.env, nil).Resume(ctx, app.ResumeRequest{})
		w.must(err)
		w.comeBackAfter(time.Hour)
		w.wantRuns("01 00:00 0")
	})
}

func TestALongHuntSurvivesARestartOfTheDaemon(t *testing.T) {
	simulate(t, 0, func(w *world) {
		w.start()
		w.daemon.Start(app.Work{Job: w.job("-- train 2")})
		time.Sleep(minute)
		w.slept.Add(int64(week))
		time.Sleep(15 * minute)
		w.comeBackAfter(time.Hour)
		w.wantRuns("01 00:00 0")
	})
}

func TestWhichKilledRunsAreTakenUp(t *testing.T) {
	const deadline = "--checkpoint out --store cloud --work 1h --deadline "
	for name, c := range map[string]struct {
		idle           int
		killedAt, line string
		off            time.Duration
		orders, asked  int
	}{
		"a hunt of last night":      {0, "poll", "", 12 * time.Hour, 1, 0},
		"a hunt within its timeout": {0, "poll", "--timeout 14d", week, 1, 0},
		"a hunt past its timeout":   {0, "poll", "--timeout 2d", week, 0, 0},
		"a hunt past --until":       {0, "poll", "--until 08:00", week, 0, 0},
		"a hunt past its deadline":  {0, "poll", deadline + "2h", week, 0, 1},
		"a machine that bills":      {1, "ordered", "", week, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulate(t, c.idle, func(w *world) {
				w.killAt(c.killedAt, c.line+" -- train 2")
				w.comeBackAfter(c.off)
				w.wantOrders(c.orders)
				w.wantTold(c.asked, "still want it")
				w.wantBilling(0)
				if open := w.runs()[0].Closed.IsZero(); open != (c.asked > 0) {
					t.Errorf("the run is open: %v", open)
				}
			})
		})
	}
}
