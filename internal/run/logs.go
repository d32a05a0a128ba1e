package run

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Logs shows a run's output. With follow it goes on until the job has ended.
func Logs(ctx context.Context, env *Env, ref string, follow bool) error {
	known, err := env.Ledger.Find(ref)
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
			return nil
		}
		if err := clock.Sleep(ctx, w.pause(driven, err != nil)); err != nil {
			return err
		}
	}
}

func mayLogMore(state *ledger.State, driven bool) bool {
	switch a := state.Live(); {
	case state.Outcome != nil:
		return false
	case a != nil && a.Result != nil:
		return driven && a.Claim != 0 // a queue may give it another attempt
	default:
		return driven || state.Committed() || a != nil && a.Phase == ledger.Running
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
func showLogs(env *Env, state *ledger.State, copied map[string]int64) error {
	for _, a := range state.Attempts {
		folder := a.Folder(state.ID)
		n, err := copyFrom(logShower{env, state.ID, a.Number}, env.Ledger.LogPath(state.ID, folder), copied[folder])
		if copied[folder] += n; err != nil {
			return err
		}
	}
	return nil
}

// logShower shows what is written to it as a job's output.
type logShower struct {
	env     *Env
	run     string
	attempt int
}

func (l logShower) Write(p []byte) (int, error) {
	l.env.Show(event.Event{Time: l.env.Now(), Run: l.run, Attempt: l.attempt, Body: &event.Log{Output: string(p)}})
	return len(p), nil
}

func copyFrom(out io.Writer, path string, offset int64) (int64, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(out, file)
}
