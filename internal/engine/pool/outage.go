package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// notRunningPatience is how long a silent machine may be shown as neither running nor off.
	notRunningPatience = 10 * time.Minute
	// silenceAlarm is when the user hears of a machine that bills and does not answer.
	silenceAlarm = 15 * time.Minute
	// pulsePatience is how long such a machine may also give no sign in the store.
	pulsePatience = 4 * agent.PulseEvery
	// silencePatience is how long it gets where there is no store to ask.
	silencePatience = 2 * time.Hour
)

// outage is a stretch of failing to reach a machine.
type outage struct {
	since    time.Time
	pause    time.Duration
	restarts int

	// These go by the monotonic clock, and start over whenever the market cannot be reached either.
	billingSince, notRunningSince time.Time
	alarmed                       bool
	// pulse is the machine's latest sign in the store, first seen at pulseSince and last read at pulseRead.
	pulse, pulseSince, pulseRead time.Time
}

// note records a failure, and reports whether it begins the outage. One that comes after progress does, a few times.
func (o *outage) note(afterProgress bool) (first bool) {
	const mostRestarts = 5
	if o.pause = min(o.pause*5/4, 5*time.Second); o.since.IsZero() || afterProgress && o.restarts < mostRestarts {
		*o = outage{since: time.Now(), pause: 100 * time.Millisecond, restarts: o.restarts + 1}
		return true
	}
	if afterProgress {
		o.billingSince = time.Time{}
	}
	return false
}

// machineSilent is a machine that bills without a sign of life. offline is set if the market, too, has lost sight of it.
type machineSilent struct {
	reason  *msg.Message
	offline bool
}

func (s machineSilent) Error() string { return s.reason.Error() }

// pauseIn waits before the next try. Now and then it asks the market: the machine may be off, or have a new login.
func (c *controller) pauseIn(ctx context.Context, out *outage, justBroke bool) error {
	if c.Live().Claim != 0 {
		return clock.Sleep(ctx, out.pause)
	}
	if justBroke || c.untilObservation(out) <= 0 {
		if err := c.observeIn(ctx, out); err != nil {
			return err
		}
	}
	if c.login == nil { // the market itself is failing
		return clock.Sleep(ctx, max(out.pause, c.market().pollEvery()))
	}
	return clock.Sleep(ctx, min(out.pause, max(c.untilObservation(out), time.Millisecond)))
}

// untilObservation paces the listings. Work is at stake only once the job has begun, and most losses show soon.
func (c *controller) untilObservation(out *outage) time.Duration {
	every := c.market().pollEvery()
	if c.Live().Phase != model.Running {
		every *= 3
	}
	return time.Until(clock.Later(c.observedAt, out.since).Add(every))
}

// observeIn asks the market, and returns an error only if that ends the outage for the worse.
func (c *controller) observeIn(ctx context.Context, out *outage) error {
	switch err := c.observe(ctx); {
	case definite(err):
		return err
	case err != nil && !errors.Is(err, errNotRunning):
		out.billingSince, out.notRunningSince = time.Time{}, time.Time{}
		// This computer may be cut off, and the agent acting alone.
		c.unsure = c.unsure || !errors.Is(err, provider.ErrThrottled)
		if errors.Is(err, provider.ErrCredentials) && !out.since.IsZero() && time.Since(out.since) >= outagePatience {
			c.warnOfBill(c.explain(err))
			return departure{msg.StatusFailed}
		}
		return nil
	case err == nil:
		out.notRunningSince, c.unsure = time.Time{}, true
	default:
		out.notRunningSince = cmp.Or(out.notRunningSince, time.Now())
	}
	if out.billingSince = cmp.Or(out.billingSince, time.Now()); c.Live().Phase != model.Running || !c.mayStop() {
		return nil
	}
	return c.judgeSilence(ctx, out)
}

// judgeSilence gives a machine up that the market shows as on. The fault may be this computer's network,
// so that takes a second witness, or a long time.
func (c *controller) judgeSilence(ctx context.Context, out *outage) error {
	a, silent := c.Live(), time.Since(out.billingSince)
	given := machineSilent{reason: msg.WentSilent.With("instance", a.Instance, "duration", time.Since(out.since))}
	if first := c.limitsOf(a).First(); first.Reason != nil && first.Left < -backstopMargin {
		return machineSilent{reason: msg.SilentAtLimit.With("instance", a.Instance, "reason", first.Reason)}
	}
	dead := false
	if notes := c.notes(); notes != nil && time.Since(out.pulseRead) >= agent.PulseEvery/2 {
		out.pulseRead = time.Now()
		pulse, err := notes.Pulse(ctx)
		if err == nil && !out.pulseSince.IsZero() && !pulse.Equal(out.pulse) {
			out.billingSince, silent = time.Now(), 0 // it lives
		}
		if err != nil || pulse.IsZero() || !pulse.Equal(out.pulse) {
			out.pulseSince = time.Now()
		}
		if err == nil {
			out.pulse = pulse
		}
		dead = time.Since(out.pulseSince) >= pulsePatience
	}
	given.offline = !out.notRunningSince.IsZero() && time.Since(out.notRunningSince) >= notRunningPatience && silent >= notRunningPatience
	switch {
	case given.offline, dead, silent >= silencePatience:
		return given
	case silent >= silenceAlarm && !out.alarmed:
		out.alarmed = true
		c.emit(&event.Billing{Instance: a.Instance, Reason: msg.StaysSilent.With("instance", a.Instance, "duration", silent, "until", c.env.Now().Add(silencePatience-silent).Local())})
	}
	return nil
}

// giveUpSilent stops the machine. Only the market's word that it is offline leads to another rental.
func (c *controller) giveUpSilent(ctx context.Context, silent machineSilent) {
	a := c.Live()
	c.noteLogCut()
	defer c.recoverLog(ctx, a)
	switch result := cmp.Or(c.trace(ctx).result, a.Exit); {
	case result != nil:
		c.endedAway(ctx, result)
		if c.hasMoved() {
			c.moveOn(ctx)
			return
		}
		c.Outcome = outcomeOf(result)
		c.enter(model.Stopping)
	case silent.offline && c.PowerOff == "": // a virtual machine that its job has shut down looks the same
		c.lose(ctx, silent.reason, true)
	case msg.WentSilent.Is(silent.reason):
		a.JobStarted = a.JobStarted || a.Go
		c.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
		c.fail(msg.StoppedForSilence.With("reason", silent.reason, "run", c.ID))
	default:
		c.fail(silent.reason)
	}
}
