package run

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/budget"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// The market's shutdown timer guards a machine from the order until the agent runs, in case
// this process dies in between. Its calls run in the background, so that they never delay the job.

// guardTime outlasts the waits for the boot and for SSH.
const guardTime = bootPatience + sshPatience + 10*time.Minute

// background is one task at a time, owned by the controller's goroutine.
type background struct {
	stop context.CancelFunc
	done chan struct{}
	// set mirrors Attempt.Guarded for the task.
	set      atomic.Bool
	clearing bool
}

func (b *background) start(ctx context.Context, task func(context.Context)) {
	b.cancel()
	ctx, b.stop = context.WithCancel(budget.Quietly(context.WithoutCancel(ctx)))
	done := make(chan struct{})
	b.done = done
	go func() {
		defer close(done)
		task(ctx)
	}()
}

func (b *background) cancel() {
	if b.stop != nil {
		b.stop()
		<-b.done
	}
	b.stop, b.clearing = nil, false
}

func (c *controller) setGuard(ctx context.Context) {
	a := *c.Live()
	timer, ok := c.account.Provider.(provider.Timer)
	if !ok || a.OwnTimer || !c.startedByUs() {
		return
	}
	// Recorded first: a call whose reply is lost may have set it.
	c.markGuarded(a.Number, true)
	at := c.env.Now().Add(guardTime)
	c.guard.start(ctx, func(ctx context.Context) {
		// The market may not know a new instance yet.
		for range 4 {
			slot, err := c.account.Budget.Reserve(ctx, budget.Poll)
			// A call that has left is waited for, so that it cannot land after the one that clears it.
			if err != nil || timer.StopAt(context.WithoutCancel(slot), a.Instance, at) == nil || clock.Sleep(ctx, 6*c.pollEvery()) != nil {
				return
			}
		}
	})
}

func (c *controller) markGuarded(attempt int, guarded bool) {
	c.guard.set.Store(guarded)
	c.checkWrite(c.env.Ledger.SetGuarded(c.ID, attempt, guarded))
}

// clearGuard begins to clear the timer, which would otherwise cut a healthy job short.
func (c *controller) clearGuard(ctx context.Context) {
	if !c.guard.set.Load() || c.guard.clearing {
		return
	}
	a := *c.Live()
	timer, ok := c.account.Provider.(provider.Timer)
	if !ok {
		return
	}
	setting := c.guard.done
	if c.guard.stop != nil {
		c.guard.stop()
		c.guard.stop = nil // the new task waits for it instead of this goroutine
	}
	c.guard.start(ctx, func(ctx context.Context) {
		if setting != nil {
			<-setting
		}
		const triesBeforeAlarm = 4
		for try := 1; ; try++ {
			err := timer.StopAt(budget.For(ctx, budget.Reconcile), a.Instance, time.Time{})
			if err == nil {
				c.markGuarded(a.Number, false)
				return
			}
			if try == triesBeforeAlarm && ctx.Err() == nil {
				c.chat.Tell(c.append(&event.Error{Message: msg.TimerNotCleared.With("instance", a.Instance, "detail", err)}))
			}
			if clock.Sleep(ctx, min(time.Duration(try)*c.pollEvery(), time.Minute)) != nil {
				return
			}
		}
	})
	c.guard.clearing = true
}

// awaitGuardCleared is for when this process is about to go.
func (c *controller) awaitGuardCleared(ctx context.Context) {
	const patience = 150 * time.Second
	c.clearGuard(ctx)
	if c.guard.clearing {
		select {
		case <-c.guard.done:
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	if c.guard.cancel(); c.guard.set.Load() {
		c.warn(msg.TimerNotCleared.With("instance", c.Live().Instance, "detail", "no answer"))
	}
}
