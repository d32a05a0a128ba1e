package pool

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// This file learns what became of a run while no controller drove it. It orders and stops nothing.

// watcher looks in on one run from time to time, keeping its connection in between.
type watcher struct {
	env *engine.Env
	c   *controller
}

func newWatcher(env *engine.Env) *watcher {
	quiet := env.ReadOnly()
	quiet.Show = func(event.Event) {}
	return &watcher{env: quiet}
}

func (w *watcher) close() {
	if w.c != nil {
		w.c.close()
	}
}

// refresh brings the ledger up to date, unless a controller is doing that.
func (w *watcher) refresh(ctx context.Context, id string) (state *model.State, driven bool, err error) {
	lock, err := w.env.Ledger.TryLock(id)
	if lock != nil {
		defer lock.Close()
	}
	state, findErr := w.env.Ledger.Find(id)
	if err = errors.Join(err, findErr); err != nil {
		return nil, false, err
	}
	if lock == nil || !state.Closed.IsZero() {
		return state, lock == nil, nil
	}
	if w.c == nil {
		if w.c, err = reopen(w.env, id); err != nil {
			return state, false, err
		}
	}
	state.Job.Private = w.c.Job.Private
	w.c.State, w.c.peeking = state, true
	w.c.loadClaims()
	err = w.c.peek(ctx)
	if now, findErr := w.env.Ledger.Find(id); findErr == nil { // with its claims as they are now
		state = now
	}
	return state, false, err
}

// peek takes the steps that only read.
func (c *controller) peek(ctx context.Context) error {
	for step := c.nextPeek(); step != nil; step = c.nextPeek() {
		err := c.survive(ctx, step(ctx))
		_, leaving := errors.AsType[departure](err)
		switch {
		case err == nil:
		case errors.Is(err, errCaughtUp), leaving:
			return nil
		case c.Live() == nil && c.committed() == nil && definite(err): // its claim has ended for good
			c.fail(err)
		default:
			c.disconnect()
			c.login = nil // so that the next try asks the market
			return err
		}
	}
	return nil
}

func (c *controller) nextPeek() func(context.Context) error {
	a, s := c.Live(), c.committed()
	switch {
	case !c.Closed.IsZero() || c.Unsettled() || a != nil && mayStillBoot(a):
		return nil
	case a == nil && c.Outcome != nil:
		return func(ctx context.Context) error {
			c.withdrawLosers(ctx)
			return c.closeRun(ctx)
		}
	case a != nil && a.Claim == 0 && a.Phase != model.Running:
		return c.peekAtMarket
	case a != nil && a.Claim == 0:
		return c.follow
	case s == nil || a != nil && a.Phase == model.Delivering && !c.goesOn() && c.hasOutputToFetch():
		return nil
	case a == nil:
		return c.compete
	}
	return c.stepFor(a.Phase)
}

// mayStillBoot reports whether a machine that looks off, or is not listed, may only be new.
func mayStillBoot(a *model.Attempt) bool {
	return a.Phase == model.Booting || a.Phase == model.Stopping && a.Claim == 0 && a.SSH == ""
}

func (c *controller) peekAtMarket(ctx context.Context) error {
	if err := c.observe(ctx); err != nil {
		return err
	}
	if a := c.Live(); a.Rebooted && a.Phase != model.Delivering {
		return machineOff{}
	}
	return errCaughtUp
}

// refreshTime bounds a look at a run that nobody drives; it may have to wait for the request budget.
const refreshTime = 75 * time.Second

// Sighting is a run's state as fresh as it could be had.
type Sighting struct {
	*model.State
	// Driven is set if a controller is at work on it.
	Driven bool
	// Stale is why the market or the machine could not be asked.
	Stale error
}

// Refresh asks the market and the machine about an open run that nobody drives.
func Refresh(ctx context.Context, env *engine.Env, known *model.State) Sighting {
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
