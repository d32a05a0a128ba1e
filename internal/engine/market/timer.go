package market

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// LimitMargin is how long after the agent should have ended the bill at a limit someone else does.
const LimitMargin = 2 * time.Minute

const timerTries = 4

// Timer is the market's shutdown timer on a rental. It protects a machine from the order until the agent runs, in case this
// process dies in between. Before the job begins it is moved past the user's own limit, where it stands
// behind the agent, or else cleared: it can never cut a healthy job short.
type Timer struct{ r *Rental }

// Timer returns the rental's timer.
func (r *Rental) Timer() Timer { return Timer{r} }

// setForBoot tries once to set the timer, unless it is set. The market may not know a new instance yet.
func (t Timer) setForBoot(ctx context.Context) error {
	l, m := t.r.Lease, t.r.Market
	if !l.Timer.Until.IsZero() {
		return nil
	}
	after := m.startupTime()
	// No agent can enforce the user's limit here, so the timer must.
	if first := t.r.as.Meter().Of(l).First(); first.Reason != nil && !m.StopsItself() {
		after = min(after, max(first.Left, 0)+LimitMargin)
	}
	return t.set(ctx, after)
}

// usable reports whether the market has a timer for this machine, and snipe may set it.
func (t Timer) usable() bool {
	l := t.r.Lease
	takenOver := l.Ownership == model.Inherited && l.Timer.MayBeSet
	return t.r.Market.HasTimer(l.Discounted) && !l.Timer.UsersOwn && (l.StartedByUs() || takenOver)
}

func (t Timer) set(ctx context.Context, after time.Duration) error {
	l, m, as := t.r.Lease, t.r.Market, t.r.as
	timer, ok := provider.As[provider.Timer](m.Provider)
	if !ok || !t.usable() {
		return nil
	}
	slot, err := m.Limiter.Reserve(ctx, ratelimit.Reconcile)
	if err != nil {
		return err
	}
	// It is recorded first, because a call whose reply is lost may have set it.
	l.Timer.MayBeSet = true
	as.Log.Commit()
	if lead := m.Traits().TimerLead; lead > 0 {
		after = max(after, lead+time.Minute) // the call takes time, and clocks differ
	}
	until, atMarket := as.Env.Now().Add(after), t.marketNow().Add(after)
	// A call that has left is waited for, so that it cannot land after the one that clears it.
	if err := timer.StopAt(context.WithoutCancel(slot), l.Instance, atMarket); err != nil {
		return err
	}
	l.Timer.Until = until
	as.Log.Commit()
	return nil
}

// marketNow is the time from which the timer is counted. Where the clocks disagree it errs late,
// because a timer that is early cuts a job short, and one that is late still has snipe and the agent before it.
func (t Timer) marketNow() time.Time {
	l, m, local := t.r.Lease, t.r.Market, t.r.as.Env.Now()
	estimate := m.Clock.Now()
	late := clock.Later(estimate, local) // a Date header that is behind may be a proxy's

	// The instance started after its order, and within the time that a boot takes.
	// So the start time that the market reports gives both an upper and a lower bound for the market's clock.
	atMost := l.StartedAt.Add(local.Sub(l.Began))
	startIsThisBoots := !l.StartedAt.IsZero() && l.StartedByUs() && l.Ownership != model.Cloned && atMost.After(estimate.Add(-time.Minute))
	switch {
	case !startIsThisBoots:
		return clock.Later(late, local.Add(t.r.machineLead))
	case atMost.Sub(late).Abs() > m.bootTimeout():
		return clock.Later(atMost, estimate)
	}
	return clock.Later(late, clock.Earlier(atMost, local.Add(t.r.machineLead)))
}

// NoteMachineTime takes in a time that the machine's own clock has reached. It may put the timer later, and never earlier.
func (r *Rental) NoteMachineTime(at time.Time) {
	r.machineLead = max(r.machineLead, at.Sub(r.as.Env.Now()))
}

// MoveAside gets the timer out of a job's way.
func (t Timer) MoveAside(ctx context.Context) {
	const furthest = 30 * 24 * time.Hour
	l := t.r.Lease
	if l.Timer.BehindLimit && l.MayStop() {
		return
	}
	if first := t.r.as.Meter().Of(l).First(); first.Reason != nil && first.Left < furthest && l.MayStop() {
		l.Timer.BehindLimit = t.setBehindLimit(ctx)
		if l.Timer.BehindLimit {
			t.r.as.Log.Commit()
			return
		}
	}
	t.Clear(ctx)
}

// Follow moves a timer that stands behind a limit which has changed.
func (t Timer) Follow(ctx context.Context) {
	if l := t.r.Lease; l.Timer.BehindLimit || !l.SelfStopping {
		l.Timer.BehindLimit = false
		t.MoveAside(ctx)
	}
}

// setBehindLimit sets the timer to just after the user's limit, and reports whether that worked.
// It retries if the machine cannot stop itself, because the timer is then the only thing that holds the limit.
func (t Timer) setBehindLimit(ctx context.Context) bool {
	l, m, as := t.r.Lease, t.r.Market, t.r.as
	policy := t.retries()
	policy.If = func(error) bool { return !m.StopsItself() }
	err := policy.Do(ctx, func() error { return t.set(ctx, as.Meter().Of(l).First().Left+LimitMargin) })
	if err != nil && !m.StopsItself() && ctx.Err() == nil {
		as.Log.AppendWarning(msg.NoShutdownTimer.With("instance", l.Instance, "detail", err))
	}
	return err == nil && l.Timer.MayBeSet
}

// Clear clears the timer, or tells the user to.
func (t Timer) Clear(ctx context.Context) {
	l, log := t.r.Lease, t.r.as.Log
	timer, ok := provider.As[provider.Timer](t.r.Market.Provider)
	if !ok || !l.Timer.MayBeSet {
		return
	}
	err := t.retries().Do(ctx, func() error { return timer.StopAt(ratelimit.For(ctx, ratelimit.Reconcile), l.Instance, time.Time{}) })
	switch {
	case err == nil, errors.Is(err, provider.ErrNotFound): // a deleted instance has taken its timer with it
		l.Timer = model.Timer{UsersOwn: l.Timer.UsersOwn}
		log.Commit()
	case ctx.Err() == nil:
		log.Emit(&event.Error{Message: msg.TimerNotCleared.With("instance", l.Instance, "detail", err)})
	}
}

func (t Timer) retries() retry.Policy {
	pause := t.r.Market.PollInterval()
	return retry.Policy{Tries: timerTries, Pause: pause, MaxPause: 3 * pause}
}
