package market

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// offlineTimeout is how long a silent machine may be shown as neither running nor off.
	offlineTimeout = 10 * time.Minute
	// silenceAlarm is when the user hears of a machine that bills and does not answer.
	silenceAlarm = 15 * time.Minute
	// pulseTimeout is how long such a machine may also give no sign in the store.
	pulseTimeout = 4 * protocol.PulseEvery
	// silenceTimeout is how long it gets where there is no store to ask.
	silenceTimeout = 2 * time.Hour
)

// silence is what the market and the store have shown during one outage. Its times are monotonic, but for pulse.
type silence struct {
	// outage is the one that this is about, as it was last seen.
	outage lease.Outage
	// These start over whenever the market cannot be reached either.
	billingSince, notRunningSince time.Time
	alarmed                       bool
	// pulse is the machine's latest sign in the store, first seen at pulseSince and last read at pulseRead.
	pulse, pulseSince, pulseRead time.Time
}

// during brings the record up to date with the outage, and starts it afresh for a new one.
// If the machine has answered in between, the time that it has billed in silence starts again.
func (s *silence) during(out *lease.Outage) *silence {
	if !s.outage.Since.Equal(out.Since) {
		*s = silence{}
	} else if !s.outage.Resumed.Equal(out.Resumed) {
		s.billingSince = time.Time{}
	}
	s.outage = *out
	return s
}

// notePulse takes a reading of the store, and reports whether the machine has given no sign there for too long.
func (s *silence) notePulse(pulse time.Time, err error) (dead bool) {
	changed := !pulse.Equal(s.pulse)
	if err == nil && changed && !s.pulseSince.IsZero() {
		s.billingSince = time.Now() // a new pulse shows that the machine is alive
	}
	if err != nil || pulse.IsZero() || changed {
		s.pulseSince = time.Now()
	}
	if err == nil {
		s.pulse = pulse
	}
	return time.Since(s.pulseSince) >= pulseTimeout
}

// Pause implements [lease.Backend]. Now and then it asks the market: the machine may be off, or have a new login.
func (r *Rental) Pause(ctx context.Context, out *lease.Outage, justBroke bool) error {
	if justBroke || r.untilObservation(out) <= 0 {
		if err := r.observeIn(ctx, out); err != nil {
			return err
		}
	}
	if r.login == nil { // the market itself is failing
		return clock.Sleep(ctx, max(out.Pause, r.Market.PollInterval()))
	}
	return clock.Sleep(ctx, min(out.Pause, max(r.untilObservation(out), time.Millisecond)))
}

// untilObservation paces the listings. Work is at stake only once the job has begun, and most losses show soon.
func (r *Rental) untilObservation(out *lease.Outage) time.Duration {
	every := r.Market.PollInterval()
	if !r.as.Owner.Working() {
		every *= 3
	}
	return time.Until(clock.Later(r.observedAt, out.Since).Add(every))
}

// observeIn asks the market about the machine during an outage. It returns an error only if trying to reconnect is pointless.
func (r *Rental) observeIn(ctx context.Context, out *lease.Outage) error {
	s := r.silence.during(out)
	switch err := r.Observe(ctx); {
	case step.Permanent(err):
		return err
	case err == nil:
		s.notRunningSince, r.contact.Unsure = time.Time{}, true
	case errors.Is(err, ErrNotRunning):
		s.notRunningSince = cmp.Or(s.notRunningSince, time.Now())
	default:
		s.billingSince, s.notRunningSince = time.Time{}, time.Time{}
		// This computer may be cut off, and the agent acting alone.
		r.contact.Unsure = r.contact.Unsure || !errors.Is(err, provider.ErrThrottled)
		if errors.Is(err, provider.ErrCredentials) && !out.Since.IsZero() && time.Since(out.Since) >= outageTimeout {
			r.as.WarnOfBill(r.Market.Explain(err))
			return step.Detach{Status: msg.StatusFailed}
		}
		return nil
	}
	s.billingSince = cmp.Or(s.billingSince, time.Now())
	if !r.as.Owner.Working() || !r.Lease.MayStop() {
		return nil
	}
	return r.judgeSilence(ctx, s)
}

// judgeSilence decides whether to give up a silent machine that the market does not show as off.
// The fault may be this computer's network, so the market or the store must confirm it, or the silence must last very long.
func (r *Rental) judgeSilence(ctx context.Context, s *silence) error {
	id := r.Lease.Instance
	if first := r.as.Meter().Of(r.Lease).First(); first.Reason != nil && first.Left < -LimitMargin {
		return step.MachineSilent{Reason: msg.SilentAtLimit.With("instance", id, "reason", first.Reason), PastLimit: true}
	}
	reason, dead := msg.WentSilent.With("instance", id, "duration", time.Since(s.outage.Since)), false
	if time.Since(s.pulseRead) >= protocol.PulseEvery/2 {
		s.pulseRead = time.Now()
		if pulse, asked, err := r.as.Owner.Pulse(ctx); asked {
			dead = s.notePulse(pulse, err)
		}
	}
	silent := time.Since(s.billingSince)
	offline := !s.notRunningSince.IsZero() && min(time.Since(s.notRunningSince), silent) >= offlineTimeout
	switch {
	case offline, dead, silent >= silenceTimeout:
		return step.MachineSilent{Reason: reason, Offline: offline}
	case silent >= silenceAlarm && !s.alarmed:
		s.alarmed = true
		until := r.as.Env.Now().Add(silenceTimeout - silent).Local()
		r.as.Log.Emit(&event.Billing{Instance: id, Reason: msg.StaysSilent.With("instance", id, "duration", silent, "until", until)})
	}
	return nil
}
