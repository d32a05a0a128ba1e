package pool

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// The market's shutdown timer guards a machine from the order until the agent runs, in case this
// process dies in between. Before the job begins it is moved past the run's own limit, where it stands
// behind the agent, or else cleared: it can never cut a healthy job short.

// guardTime outlasts the waits for the boot and for SSH.
func (m *market) guardTime() time.Duration { return m.bootPatience() + sshPatience + 10*time.Minute }

// backstopMargin is how long after the agent should have ended the bill someone else does.
const backstopMargin = 2 * time.Minute

// setGuard tries once to set the timer, unless it is set. The market may not know a new instance yet.
func (c *controller) setGuard(ctx context.Context) error {
	if !c.Live().GuardedUntil.IsZero() {
		return nil
	}
	after := c.market().guardTime()
	if first := c.limitsOf(c.Live()).First(); first.Reason != nil && !c.market().stopsItself() { // no agent will hold the limit
		after = min(after, max(first.Left, 0)+backstopMargin)
	}
	return c.setTimer(ctx, after)
}

func (c *controller) setTimer(ctx context.Context, after time.Duration) error {
	a, m := c.Live(), c.market()
	timer, ok := provider.As[provider.Timer](m.Provider)
	if !ok || !m.hasTimer(a.Discounted) || a.OwnTimer || !c.startedByUs() {
		return nil
	}
	slot, err := m.Limiter.Reserve(ctx, ratelimit.Reconcile)
	if err != nil {
		return err
	}
	// Recorded first: a call whose reply is lost may have set it.
	a.Guarded = true
	c.commit()
	if lead := m.traits().TimerLead; lead > 0 {
		after = max(after, lead+time.Minute) // the call takes time, and clocks differ
	}
	until := c.env.Now().Add(after)
	// A call that has left is waited for, so that it cannot land after the one that clears it.
	if err = timer.StopAt(context.WithoutCancel(slot), a.Instance, until); err == nil {
		a.GuardedUntil = until
		c.commit()
	}
	return err
}

// relaxGuard gets the timer out of a job's way.
func (c *controller) relaxGuard(ctx context.Context) {
	const furthest = 30 * 24 * time.Hour
	a := c.Live()
	if a.Claim != 0 || c.peeking || a.Backstop && c.mayStop() {
		return
	}
	if first := c.limitsOf(a).First(); first.Reason != nil && first.Left < furthest && c.mayStop() {
		if a.Backstop = c.setBackstop(ctx); a.Backstop {
			c.commit()
			return
		}
	}
	c.clearGuard(ctx)
}

// setBackstop reports whether the timer stands behind the run's limit. Where nothing else on the market does, it insists.
func (c *controller) setBackstop(ctx context.Context) bool {
	a, m := c.Live(), c.market()
	for try := 1; ; try++ {
		err := c.setTimer(ctx, c.limitsOf(a).First().Left+backstopMargin)
		if err == nil || m.stopsItself() || ctx.Err() != nil {
			return err == nil && a.Guarded
		} else if try == timerTries {
			c.alarm(msg.NoBackstop.With("instance", a.Instance, "detail", err))
			return false
		}
		_ = clock.Sleep(ctx, time.Duration(try)*m.pollEvery()) // the next call meets the context
	}
}

const timerTries = 4

// clearGuard clears the timer, or tells the user to.
func (c *controller) clearGuard(ctx context.Context) {
	a := c.Attempt()
	if !a.Guarded {
		return
	}
	timer, ok := provider.As[provider.Timer](c.market().Provider)
	for try := 1; ok; try++ {
		err := timer.StopAt(ratelimit.For(ctx, ratelimit.Reconcile), a.Instance, time.Time{})
		switch {
		case err == nil:
			a.Guarded, a.GuardedUntil, a.Backstop = false, time.Time{}, false
			c.commit()
			return
		case ctx.Err() != nil:
			return
		case try == timerTries:
			c.emit(&event.Error{Message: msg.TimerNotCleared.With("instance", a.Instance, "detail", err)})
			return
		}
		_ = clock.Sleep(ctx, time.Duration(try)*c.market().pollEvery()) // the next call meets the context
	}
}
