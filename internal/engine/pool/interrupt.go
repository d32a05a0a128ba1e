package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// departure ends this process's part in a run that is still open.
type departure struct{ status int }

func (departure) Error() string { return "left the run open" }

// interruption is a signal to this process.
type interruption struct{ engine.Command }

func (interruption) Error() string { return "interrupted" }
func (interruption) Unwrap() error { return msg.Interrupted.With() }

// orPart returns the step, or in its place the departure that Leave asks for, or what a daemon does about a lost shell.
func (c *controller) orPart(step func(context.Context) error) func(context.Context) error {
	switch a := c.Live(); {
	case c.shellless() != nil:
		return c.giveUpThisComputer
	case !c.leaving, c.Unsettled(), c.Outcome != nil, c.StopRequested, a != nil && a.Phase != model.Running:
		return step
	case a != nil || c.committed() != nil:
		return func(ctx context.Context) error { return c.detach(ctx, 0) }
	}
	return func(ctx context.Context) error {
		c.withdrawLosers(ctx)
		c.awaitWithdrawals()
		c.notice(msg.HuntPaused.With("run", c.Name))
		return departure{}
	}
}

// shellless returns this computer's seat if the daemon would have to make a new claim there. A job on this computer
// inherits the environment of the process that claims for it, and only a schedule's is meant to have the daemon's.
func (c *controller) shellless() *seat {
	if !c.env.Unattended || c.Job.Firing.Schedule != "" || !c.Job.HasWork() ||
		c.Live() != nil || c.Outcome != nil || c.Unsettled() || c.StopRequested || c.committed() != nil {
		return nil
	}
	seats, _ := c.field()
	for _, s := range seats {
		if s.Host == "" && !s.IsCluster() {
			return s
		}
	}
	return nil
}

// giveUpThisComputer leaves the run its other places, or ends it.
func (c *controller) giveUpThisComputer(context.Context) error {
	s, reason := c.shellless(), msg.ShellGone.With()
	if seats, market := c.field(); len(seats) == 1 && !market {
		return msg.RunItAgain.With("detail", reason)
	}
	s.out = reason
	c.warn(msg.SiteDropped.With("place", s, "detail", reason))
	return nil
}

var errStopRequested = errors.New("stop requested")

// interruptible runs a step until it ends, a signal comes, or another process asks for a stop.
func (c *controller) interruptible(parent context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(parent)
	a := c.Live()
	ending := a != nil && (a.Phase == model.Delivering || a.Phase == model.Stopping)
	var poll <-chan time.Time
	if c.recorded.Load() && !c.StopRequested && !ending {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		poll = ticker.C
	}

	var cause error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for cause == nil {
			select {
			case <-ctx.Done():
				return
			case signal := <-c.env.Commands:
				cause = interruption{signal}
			case <-poll:
				if requested, _ := c.env.Ledger.StopRequested(c.ID); requested { // else asked again soon
					cause = errStopRequested
				}
			}
		}
		cancel(cause)
	})
	err := step(ctx)
	cancel(nil)
	watcher.Wait()
	if _, leaving := errors.AsType[departure](err); leaving {
		return err
	}
	return cmp.Or(cause, err)
}

// onSignal stops what has not begun, and asks before it stops a job. A second signal leaves at once.
func (c *controller) onSignal(ctx context.Context, signal engine.Command) error {
	a := c.Live()
	switch {
	case signal == engine.Leave && !c.leaving:
		c.leaving = true
		return nil
	case c.StopRequested, c.leaving:
		c.warnOfBill(msg.Interrupted.With())
		return departure{msg.StatusInterrupted}
	case c.canGoOnAlone(signal) && !c.env.StopOnInterrupt:
		stop := false
		if signal == engine.Interrupt && c.env.Confirm != nil && (a == nil || a.Phase != model.Delivering) {
			_ = c.interruptible(ctx, func(ctx context.Context) error { // another signal is a no
				stop = c.env.Confirm(ctx, msg.AskStopOrDetach.With())
				return nil
			})
		}
		if !stop {
			return c.interruptible(ctx, func(ctx context.Context) error { return c.detach(ctx, msg.StatusInterrupted) })
		}
	}
	if a != nil && a.Claim == 0 || c.Unsettled() {
		c.notice(msg.CleaningUp.With())
	}
	c.StopRequested = true
	c.checkWrite(c.env.Ledger.RequestStop(c.ID))
	return nil
}

// canGoOnAlone reports whether a signal should leave the job be. Ctrl-C during a first wait ends it,
// but a terminal that closes does not cost a place in the queue.
func (c *controller) canGoOnAlone(signal engine.Command) bool {
	if a := c.Live(); a != nil {
		return !c.inForeground() && (a.Phase == model.Running || a.Phase == model.Delivering)
	}
	s := c.committed()
	return s != nil && (s.Host != "" || s.IsCluster()) && (signal != engine.Interrupt || lastWorked(c.State) != nil)
}
