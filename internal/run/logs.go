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
		for _, a := range state.Attempts {
			folder := a.Folder(state.ID)
			n, err := copyFrom(logShower{env, state.ID, a.Number}, env.Ledger.LogPath(state.ID, folder), copied[folder])
			if copied[folder] += n; err != nil {
				return err
			}
		}
		a := state.Live()
		ended := a != nil && a.Result != nil && (a.Claim == 0 || !driven)
		over := state.Outcome != nil || ended || !driven && !state.Committed() && (a == nil || a.Phase != ledger.Running)
		if err != nil && !warned {
			warned = true
			env.Show(event.Event{Time: env.Now(), Run: state.ID, Body: &event.Warning{Message: msg.NotFresh.With("run", state.Name, "detail", err)}})
		}
		if !follow || over || definite(err) {
			return nil
		}
		wait := 400 * time.Millisecond
		if w.c != nil && w.c.committed() != nil && w.c.committed().IsCluster() && !driven {
			wait = w.c.committed().Poll()
		} else if err != nil && w.c != nil {
			wait = max(wait, w.c.pollEvery())
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return err
		}
	}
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
