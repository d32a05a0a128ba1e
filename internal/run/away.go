package run

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/provider"
)

// This file learns what became of a run while no controller drove it. It changes nothing but the ledger.

// foundOff concludes an attempt whose machine went off by another hand: the agent's, the market's or the owner's.
func (c *controller) foundOff(ctx context.Context, claim provider.Claim) {
	a := c.Live()
	switch {
	case c.Outcome != nil || a.Rejected:
	case a.Result != nil:
		c.Outcome = outcomeOf(a.Result)
	case c.finishedInStore(ctx):
		c.Outcome = &ledger.Outcome{}
		c.notice(msg.FinishedUnseen.With())
	case c.attached || a.Phase != ledger.Running:
		c.Outcome = &ledger.Outcome{Status: msg.StatusFailed, Reason: msg.MachineLost.With("instance", a.Instance, "name", c.Name)}
		c.emit(&event.Lost{Message: c.Outcome.Reason})
	default:
		c.Outcome = &ledger.Outcome{Status: msg.StatusFailed, Reason: msg.EndedUnseen.With("instance", a.Instance)}
		c.notice(c.Outcome.Reason)
	}
	c.guard.cancel()
	c.disconnect()
	a.Release, a.LeftOn = false, a.Rebooted
	c.closeAttempt(claim)
}

func (c *controller) finishedInStore(ctx context.Context) bool {
	store, _ := c.reachableStore() // then the outcome stays unknown
	if store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	m, err := checkpoint.Latest(ctx, store, c.Name, c.ID)
	return err == nil && m.Finished
}

// watcher looks in on one run from time to time, keeping its connection in between.
type watcher struct {
	env *Env
	c   *controller
}

func newWatcher(env *Env) *watcher {
	quiet := *env
	quiet.Show = func(event.Event) {}
	return &watcher{env: &quiet}
}

func (w *watcher) close() {
	if w.c != nil {
		w.c.close()
	}
}

// refresh brings the ledger up to date, unless a controller is doing that.
func (w *watcher) refresh(ctx context.Context, id string) (state *ledger.State, driven bool, err error) {
	lock, err := w.env.Ledger.TryLock(id)
	if lock != nil {
		defer lock.Close()
	}
	state, findErr := w.env.Ledger.Find(id)
	if err = errors.Join(err, findErr); err != nil {
		return nil, false, err
	}
	if lock == nil || state.Live() == nil || state.Live().Phase == ledger.Booting {
		return state, lock == nil, nil
	}
	if w.c == nil {
		if w.c, err = reopen(w.env, id); err != nil {
			return state, false, err
		}
	}
	w.c.State = state
	return state, false, w.c.peek(ctx)
}

func (c *controller) peek(ctx context.Context) error {
	a := c.Live()
	var err error
	if a.Phase == ledger.Running {
		feed := c.openFeed()
		defer feed.close()
		err = c.tryAgent(ctx, func(client agent.Client) error {
			return client.Peek(ctx, feed.offsets(), func(update agent.Update) (bool, error) { return feed.take(update) || a.Result != nil, nil })
		})
		switch {
		case err != nil:
			c.disconnect()
			c.login = nil // so that the next try asks the market
		case a.Rebooted:
			err = machineOff{}
		default:
			err = feed.gone
		}
	} else if err = c.observe(ctx); err == nil && a.Rebooted && a.Phase != ledger.Delivering {
		err = machineOff{}
	}

	off, ok := errors.AsType[machineOff](err)
	if !ok {
		return err
	}
	if c.foundOff(ctx, off.claim); c.Outcome != nil {
		return c.closeRun(ctx)
	}
	return nil
}

// refreshTime bounds a look at a run that nobody drives; it may have to wait for the request budget.
const refreshTime = 75 * time.Second

// Sighting is a run's state as fresh as it could be had.
type Sighting struct {
	*ledger.State
	// Driven is set if a controller is at work on it.
	Driven bool
	// Stale is why the market or the machine could not be asked.
	Stale error
}

// Refresh asks the market and the machine about an open run that nobody drives.
func Refresh(ctx context.Context, env *Env, known *ledger.State) Sighting {
	if !known.Closed.IsZero() {
		return Sighting{State: known}
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	w := newWatcher(env)
	defer w.close()
	state, driven, err := w.refresh(ctx, known.ID)
	if state == nil {
		state = known
	}
	return Sighting{state, driven, err}
}

// Logs shows a run's output. With follow it goes on until the job has ended.
func Logs(ctx context.Context, env *Env, ref string, follow bool) error {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	w := newWatcher(env)
	defer w.close()
	copied, warned := map[int]int64{}, false
	for {
		state, driven, err := w.refresh(ctx, known.ID)
		if state == nil || ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
		for _, a := range state.Attempts {
			n, err := copyFrom(logShower{env, state.ID, a.Number}, env.Ledger.LogPath(state.ID, a.Number), copied[a.Number])
			if copied[a.Number] += n; err != nil {
				return err
			}
		}
		a := state.Live()
		over := state.Outcome != nil || a != nil && a.Result != nil || !driven && (a == nil || a.Phase != ledger.Running)
		if err != nil && !warned {
			warned = true
			env.Show(event.Event{Time: env.Now(), Run: state.ID, Body: &event.Warning{Message: msg.NotFresh.With("run", state.Name, "detail", err)}})
		}
		if !follow || over || definite(err) {
			return nil
		}
		wait := 400 * time.Millisecond
		if err != nil && w.c != nil {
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

// Target returns how to log in to a run's machine, and the job's folder there.
func Target(ctx context.Context, env *Env, ref string) (target remote.Target, a *ledger.Attempt, err error) {
	state, err := env.Ledger.Find(ref)
	if err != nil {
		return target, nil, err
	}
	if a = state.Attempt(); a == nil {
		return target, nil, msg.NoMachineYet.With("run", state.Name)
	}
	c, err := reopen(env, state.ID)
	if err != nil {
		return target, nil, err
	}
	defer c.close()
	claims, err := c.account.Provider.Claims(ctx)
	if err != nil {
		return target, nil, c.account.Explain(err)
	}
	claim, _ := findClaim(claims, a.Instance)
	if claim.State != provider.Running {
		return target, nil, msg.MachineNotOn.With("instance", a.Instance)
	}
	target, err = c.target(claim.Login)
	return target, a, err
}
