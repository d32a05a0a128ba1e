package pool

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Logs shows a run's output. With follow it goes on until the job has ended.
func Logs(ctx context.Context, env *engine.Env, ref string, follow bool) error {
	known, err := findFetchable(env, ref)
	if err != nil {
		return err
	}
	show := func(number int, body event.Body) {
		env.Show(event.Event{Time: env.Now(), Run: known.ID, Attempt: number, Body: body})
	}
	view := newReadOnlyView(env)
	view.onlyLog = true
	defer view.close()
	shown, warned := map[string]int64{}, false
	for {
		run, driven, stale := view.refresh(ctx, known.ID)
		if run == nil || ctx.Err() != nil {
			return errors.Join(ctx.Err(), stale)
		}
		if err := attempt.ShowLogs(env.Ledger, run, shown, func(a *model.Attempt, body event.Body) { show(a.Number, body) }); err != nil {
			return err
		}
		if stale != nil && !warned {
			warned = true
			show(0, &event.Warning{Message: msg.NotFresh.With("run", run.Name, "detail", stale)})
		}
		if follow && !driven && run.Outcome == nil && run.Live() == nil && !run.Pool.Committed() {
			show(0, &event.Notice{Message: msg.WaitsForResume.With("run", run.Name)})
		}
		if !follow || !mayLogMore(run, driven) || step.Permanent(stale) {
			sayIfIncomplete(run, show)
			return nil
		}
		if err := clock.Sleep(ctx, view.pause(driven, stale != nil)); err != nil {
			return err
		}
	}
}

func mayLogMore(run *model.State, driven bool) bool {
	switch l := run.Live(); {
	case run.Outcome != nil:
		return false
	case l != nil && run.Attempt().Result != nil:
		return driven && !l.Rented() // a queue may give it another attempt
	}
	return driven || run.Pool.Committed() || run.At(model.Running)
}

// pause is the time until the next refresh: short, unless that would ask a scheduler or a market.
func (v *readOnlyView) pause(driven, failed bool) time.Duration {
	const short = 400 * time.Millisecond
	if v.r == nil || driven {
		return short
	}
	if place := v.r.places.Committed(); place != nil && place.IsCluster() {
		return place.Poll()
	}
	if failed {
		return max(short, v.r.accounts.Current().PollInterval())
	}
	return short
}

// sayIfIncomplete speaks of the last attempt only. An earlier one's machine was lost, so its log is expected to break off.
func sayIfIncomplete(run *model.State, show func(attempt int, body event.Body)) {
	a := run.LastWorked()
	if a == nil || !a.LogCut {
		return
	}
	l := run.LeaseOf(a)
	note := msg.LogIncomplete.With("instance", l.Instance)
	if !l.Delete {
		note = msg.LogOnDisk.With("reason", note, "run", run.ID)
	}
	show(a.Number, &event.Warning{Message: note})
}
