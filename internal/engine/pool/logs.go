package pool

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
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
	w := newWatcher(env)
	defer w.close()
	copied, warned := map[string]int64{}, false
	for {
		state, driven, err := w.refresh(ctx, known.ID)
		if state == nil || ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
		if err := showLogs(env, state, copied); err != nil {
			return err
		}
		if err != nil && !warned {
			warned = true
			env.Show(event.Event{Time: env.Now(), Run: state.ID, Body: &event.Warning{Message: msg.NotFresh.With("run", state.Name, "detail", err)}})
		}
		if follow && !driven && state.Outcome == nil && state.Live() == nil && !state.Committed() {
			env.Show(event.Event{Time: env.Now(), Run: state.ID, Body: &event.Notice{Message: msg.WaitsForResume.With("run", state.Name)}})
		}
		if !follow || !mayLogMore(state, driven) || definite(err) {
			sayIfIncomplete(env, state)
			return nil
		}
		if err := clock.Sleep(ctx, w.pause(driven, err != nil)); err != nil {
			return err
		}
	}
}

func mayLogMore(state *model.State, driven bool) bool {
	switch a := state.Live(); {
	case state.Outcome != nil:
		return false
	case a != nil && a.Result != nil:
		return driven && a.Claim != 0 // a queue may give it another attempt
	default:
		return driven || state.Committed() || a != nil && a.Phase == model.Running
	}
}

// pause is the time until the next look: short, unless that would ask a scheduler or a market.
func (w *watcher) pause(driven, failed bool) time.Duration {
	const short = 400 * time.Millisecond
	if w.c == nil || driven {
		return short
	}
	if s := w.c.committed(); s != nil && s.IsCluster() {
		return s.Poll()
	} else if failed {
		return max(short, w.c.market().pollEvery())
	}
	return short
}

// showLogs shows what this computer's copies have beyond the offsets in copied, and moves those on.
func showLogs(env *engine.Env, state *model.State, copied map[string]int64) error {
	for _, a := range state.Attempts {
		show := func(body event.Body) {
			env.Show(event.Event{Time: env.Now(), Run: state.ID, Attempt: a.Number, Body: body})
		}
		folder := a.Folder(state.ID)
		err := logOf(env, state.ID, &a).Read(copied[folder], math.MaxInt64, func(offset int64, data []byte) error {
			if offset > copied[folder] {
				show(logCut(offset - copied[folder]))
			}
			copied[folder] = offset + int64(len(data))
			show(&event.Log{Output: string(data)})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sayIfIncomplete speaks of the last attempt only. An earlier one's machine was lost, so its log is expected to break off.
func sayIfIncomplete(env *engine.Env, state *model.State) {
	a := lastWorked(state)
	if a == nil || !a.LogCut {
		return
	}
	note := msg.LogIncomplete.With("instance", a.Instance)
	if !a.Release {
		note = msg.LogOnDisk.With("reason", note, "run", state.ID)
	}
	env.Show(event.Event{Time: env.Now(), Run: state.ID, Attempt: a.Number, Body: &event.Warning{Message: note}})
}
