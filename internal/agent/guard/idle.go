package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// silentFactor is how many times as long a machine may be idle with a session open, or a signal that cannot be read.
	silentFactor = 4
	// maxNotice is how long before an idle machine's stop the warning comes, unless its hold is short.
	maxNotice = 5 * time.Minute
	// leastHold stands in for a hold of 0 on a machine that was found in use.
	leastHold = 5 * time.Minute
	day       = 24 * time.Hour
)

// idleness is the idle timer.
type idleness struct {
	// Since is the time of the last work or input.
	Since time.Time `json:"since"`
	// Uses are those of the last reading.
	Uses []protocol.Use `json:"uses,omitempty"`
	// Warned is when the stop was announced.
	Warned time.Time `json:"warned,omitzero"`
	// NotBefore is set if the user has asked for the machine to stay on until then.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Reminded is how long the machine had been idle at the last reminder.
	Reminded time.Duration `json:"reminded,omitempty"`
	// JoblessSince is the end of the last job, and Recalled the last reminder that the machine is still in use.
	JoblessSince time.Time `json:"jobless_since,omitzero"`
	Recalled     time.Time `json:"recalled,omitzero"`
}

func (i *idleness) restart(now time.Time) { i.Since, i.Warned, i.Reminded = now, time.Time{}, 0 }

// allowed returns how long the machine may be idle.
func (i *idleness) allowed(hold time.Duration) time.Duration {
	if slices.ContainsFunc(i.Uses, func(u protocol.Use) bool { return !u.Active() }) {
		return hold * silentFactor
	}
	return hold
}

// stopAt returns when a machine that stays idle is stopped. That is never without a whole notice.
func (i *idleness) stopAt(hold time.Duration, now time.Time) time.Time {
	return clock.Later(clock.Later(i.Since.Add(i.allowed(hold)), i.NotBefore), cmp.Or(i.Warned, now).Add(notice(hold)))
}

func notice(hold time.Duration) time.Duration { return min(hold/3, maxNotice) }

func (j *job) hold() time.Duration { return cmp.Or(j.Hold, leastHold) }

// stopsWhenIdle reports whether the guard is to stop the machine, and can.
func (s *state) stopsWhenIdle() bool {
	decider := s.decider()
	return decider != nil && decider.End.Fate != keep && decider.Power.CanStop()
}

// untilStop returns the time until a machine that stays idle is stopped, under that job's hold or at a limit.
func (s *state) untilStop(j *job, now time.Time) *event.Seconds {
	at := s.Idle.stopAt(j.hold(), now)
	if limit, _ := s.limit(); limit.Reason != nil {
		at = clock.Earlier(at, limit.At)
	}
	return new(event.SecondsOf(max(at.Sub(now), 0)))
}

// appointments returns the times at which the guard must wake exactly, and not just at its next tick.
func (s *state) appointments() []time.Time {
	limit, _ := s.limit()
	times := []time.Time{limit.At}
	if decider := s.decider(); decider != nil {
		times = append(times, decider.End.At)
	}
	return times
}

// decide reads the machine if that is due, and acts on the limits and on idleness.
func (g *guard) decide(ctx context.Context) {
	s := g.state
	if g.stopAtLimit(ctx) {
		return
	}
	decider := s.decider()
	awaitsStop := !s.hasLiveJob() && s.stopsAtOnce() && g.stopping == nil
	stopIsDue := awaitsStop && !g.Now().Before(decider.End.At)
	readingIsDue := g.Now().Sub(g.senses.readAt).Abs() >= s.senseEvery()
	if !stopIsDue && !readingIsDue {
		return
	}
	defer g.save()
	g.sense(ctx)
	g.warnOfLimit()
	switch {
	case s.hasLiveJob():
		g.watchJobs()
	case s.owner() == nil:
	case !s.stopsWhenIdle() || g.stopping.failed():
		g.remind()
	case !s.stopsAtOnce():
		g.stopIfIdle(ctx, s.decider())
	case !g.Now().Before(decider.End.At):
		g.stopUnlessInUse(ctx, decider)
	}
}

// stopsAtOnce reports whether the last job's end is to stop the machine, without a wait for it to be idle.
func (s *state) stopsAtOnce() bool {
	decider := s.decider()
	return s.stopsWhenIdle() && decider.End.Fate == Stop && !decider.Spared
}

// stopAtLimit reports whether one of the user's limits has been reached, which stops the machine whoever is using it.
func (g *guard) stopAtLimit(ctx context.Context) bool {
	limit, whose := g.state.limit()
	if limit.Reason == nil || g.Now().Before(limit.At) || !whose.Power.CanStop() {
		return false
	}
	if g.stopping == nil || !g.stopping.atLimit {
		for _, j := range g.state.Jobs {
			j.Folder.MarkEnded()
		}
		reason := msg.LimitShutdown.With("instance", whose.Instance, "reason", limit.Reason)
		g.senses.sensor.Warn(reason.In(whose.Lang))
		g.callOffShutdown()
		g.shutDown(ctx, whose, &event.Error{Message: reason}, hurriedChat)
		g.stopping.atLimit = true
	}
	return true
}

// warnOfLimit warns that a limit is about to stop a machine that has no job. While a job runs, its runner gives the warning.
func (g *guard) warnOfLimit() {
	s := g.state
	limit, whose := s.limit()
	left := limit.At.Sub(g.Now())
	if limit.Reason == nil || s.hasLiveJob() || s.stopsAtOnce() || !whose.Power.CanStop() || s.LimitWarned.Equal(limit.At) {
		return
	}
	if notice := whose.Limits.First().Notice(); left <= notice && !s.Idle.JoblessSince.After(limit.At.Add(-notice)) {
		s.LimitWarned = limit.At
		warning := msg.MachineLimitNear.With("instance", whose.Instance, "left", left.Round(time.Minute), "reason", limit.Reason, "run", whose.Origin.RunID)
		g.senses.sensor.Warn(warning.In(whose.Lang))
		g.warn(whose, warning)
	}
}

func (g *guard) stopUnlessInUse(ctx context.Context, decider *job) {
	s := g.state
	if len(s.Idle.Uses) > 0 && len(g.senses.personal)+len(firstReleaseJobs(decider.Folder)) > 0 {
		g.callOffShutdown()
		decider.Spared = true
		report := protocol.Report{Uses: s.Idle.Uses, StopsIn: s.untilStop(decider, g.Now())}
		g.announce(decider, &event.Notice{Message: report.Message(decider.Instance, decider.Origin.RunID, g.Now())})
		return
	}
	var why event.Body
	if decider.End.Reason != nil {
		why = &event.Error{Message: decider.End.Reason}
	}
	g.shutDown(ctx, decider, why, hurriedChat)
}

func (g *guard) stopIfIdle(ctx context.Context, decider *job) {
	timer, hold, now := &g.state.Idle, decider.hold(), g.Now()
	idle, left := now.Sub(timer.Since), timer.stopAt(hold, now).Sub(now)
	switch {
	case left > notice(hold):
		timer.Warned = time.Time{}
		g.callOffShutdown()
		g.recall(decider)
	case timer.Warned.IsZero():
		timer.Warned = now
		warning := msg.IdleWarning.With("instance", decider.Instance, "duration", idle, "left", left)
		g.senses.sensor.Warn(warning.In(decider.Lang))
		g.warn(decider, warning)
	case left <= 0:
		g.shutDown(ctx, decider, &event.Notice{Message: msg.HoldExpired.With("instance", decider.Instance, "duration", idle)}, unhurriedChat)
	}
}

// remind tells the chat, ever more rarely, of an idle machine that the guard is not to stop, or cannot.
func (g *guard) remind() {
	j, timer := cmp.Or(g.state.decider(), g.state.owner()), &g.state.Idle
	idle := g.Now().Sub(timer.Since)
	next := max(timer.allowed(j.hold()), min(4*timer.Reminded, timer.Reminded+day))
	if idle < next {
		g.recall(j)
		return
	}
	timer.Reminded = idle
	g.warn(j, msg.KeptIdle.With("instance", j.Instance, "duration", idle, "run", j.Origin.RunID))
}

// recall tells the chat once a day of a machine that never becomes idle. What keeps it on may be nothing that its user wants.
func (g *guard) recall(j *job) {
	timer, now := &g.state.Idle, g.Now()
	if !slices.ContainsFunc(timer.Uses, protocol.Use.Active) || now.Sub(clock.Later(timer.JoblessSince, timer.Recalled)) < day {
		return
	}
	timer.Recalled = now
	use := protocol.MainUse(timer.Uses).Message()
	g.warn(j, msg.StillInUse.With("instance", j.Instance, "duration", now.Sub(timer.JoblessSince), "use", use, "run", j.Origin.RunID))
}
