package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// postMortem finds out, and records, what had become of the job on a machine that went off by another hand:
// the agent's, the market's, a higher bidder's or its owner's. It changes nothing on the market, so a refresh uses it too.
type postMortem struct {
	*session
	watch   *market.Watch
	contact *lease.Contact
	// collect tries to bring the output home from the store, and reports whether it has.
	collect func(context.Context) bool
}

// finding is what is known of the job on a machine that is off.
type finding int

const (
	// nothingOpen: the run has its outcome, or has given the machine up already.
	nothingOpen finding = iota
	jobMoved
	jobEnded
	// jobSucceededUnseen: only its last checkpoint says so.
	jobSucceededUnseen
	// jobCutOff: the job is known not to have ended.
	jobCutOff
	// endUnknown: the job may have ended. spotEndUnknown is the same for a spot machine, which may still wake and tell.
	endUnknown
	spotEndUnknown
)

// evidence is what a finding rests on.
type evidence struct {
	moved, ended, lastCheckpointFinished bool
	// knownUnfinished is set if a witness, or the store, says that the job had not ended.
	knownUnfinished bool
	rebooted, spot  bool
}

// finding concludes that a job was cut off only if there is proof, because a finished job must not be run again.
func (e evidence) finding() finding {
	switch {
	case e.moved:
		return jobMoved
	case e.ended:
		return jobEnded
	case e.lastCheckpointFinished:
		return jobSucceededUnseen
	case e.rebooted:
		return endUnknown
	case e.knownUnfinished:
		return jobCutOff
	case e.spot:
		return spotEndUnknown
	}
	return endUnknown
}

func (p postMortem) attached() bool { return p.contact.Attached(p.env.Now()) }

// examine gives the run its outcome if the job is known to have ended, and then returns nothingOpen.
func (p postMortem) examine(ctx context.Context, instance provider.Claim) (finding, error) {
	l, a := p.watch.Lease, p.run.Attempt()
	if p.run.Outcome != nil || l.Rejected || l.Lost {
		p.watch.MarkOff(instance, time.Time{}, p.attached())
		return nothingOpen, nil
	}
	trace := p.work.Store.Trace(ctx, a)
	if ctx.Err() != nil {
		return nothingOpen, ctx.Err()
	}
	p.watch.MarkOff(instance, p.lastAlive(trace), p.attached())
	l.OffSince = clock.Later(l.OffSince, p.contact.Heard) // the machine was on when its agent was last heard, even if that was past a limit
	attempt.NoteLogCut(a)
	if result := cmp.Or(trace.Result, a.Exit); a.Result == nil && result != nil {
		p.recordEnd(ctx, result)
	}
	found := evidence{
		moved: p.hasMoved(), ended: a.Result != nil && a.Result.Ending != event.Terminated, lastCheckpointFinished: trace.Finished,
		knownUnfinished: p.witnessed(instance) || trace.Read || a.Result != nil, rebooted: l.Rebooted, spot: l.Spot(),
	}.finding()
	switch found {
	case jobEnded:
		p.concludeEnded(ctx, instance, attempt.OutcomeOf(a.Result))
	case jobSucceededUnseen:
		p.concludeEnded(ctx, instance, model.Outcome{})
		p.log.Notice(msg.FinishedUnseen.With())
	default:
		return found, nil
	}
	return nothingOpen, ctx.Err()
}

// concludeEnded gives the run its job's outcome. A job whose results have gone with the disk is no success.
func (p postMortem) concludeEnded(ctx context.Context, instance provider.Claim, outcome model.Outcome) {
	l := p.watch.Lease
	diskIsGone := l.Erases || instance.ID == "" && !l.Rebooted
	switch lost := outcome.Succeeded() && diskIsGone && !p.outputIsElsewhere(ctx); {
	case ctx.Err() != nil: // the store may not have been asked, so conclude nothing
	case lost:
		p.log.Conclude(model.Outcome{Status: msg.StatusFailed, Reason: msg.GoneUnseen.With("instance", l.Instance), Cause: model.DiskDeleted})
		p.log.Emit(&event.Error{Message: msg.ResultsGone.With("path", p.run.Job.Output, "instance", l.Instance)})
	default:
		p.log.Conclude(outcome)
	}
}

// outputIsElsewhere reports whether the run's --output, if it has one, is at home or in the store.
func (p postMortem) outputIsElsewhere(ctx context.Context) bool {
	output := p.run.Job.Output
	if output == "" || attempt.Collected(p.run, output) || attempt.Stored(p.run, p.run.Attempt(), output, false) {
		return true
	}
	found, _ := p.work.Results.FindStored(ctx, output) // if the store does not answer, nothing is known to be there
	return found.Complete
}

// lastAlive returns the latest time at which the machine can still have been on, or zero if the store does not tell.
func (p postMortem) lastAlive(trace attempt.Trace) time.Time {
	outlivesAgent := trace.Result != nil && (!trace.Result.HoldUntil.IsZero() || p.keepsAfterJob() || !p.watch.Lease.SelfStopping)
	switch {
	case trace.Pulse.IsZero() || outlivesAgent:
		return time.Time{}
	case trace.Result != nil && p.run.Job.Output == "":
		return trace.ResultAt.Add(time.Minute)
	}
	return trace.Pulse.Add(protocol.PulseEvery)
}

// witnessed reports whether this process saw the machine go off before its job had ended.
func (p postMortem) witnessed(instance provider.Claim) bool {
	const prompt = 5 * time.Minute
	a, now := p.run.Attempt(), p.env.Now()
	heardItSignalled := a.Result != nil && now.Sub(p.contact.Heard) < prompt
	return !a.Go || heardItSignalled || p.contact.SawItGo(now, p.watch.Market.Clock.Local(instance.StoppedAt))
}

// recordEnd records the result of a job that ended while this process was not listening.
func (p postMortem) recordEnd(ctx context.Context, result *event.Finished) {
	l, a, run := p.watch.Lease, p.run.Attempt(), p.run
	a.Result = result
	if a.Moved() { // the run is not over
		p.log.Commit(p.log.Stamp(result))
		return
	}
	a.JobStarted = a.JobStarted || result.Ending != event.SetupFailed && result.Ending != event.NotStarted
	p.checkpointIsSafe(ctx) // this notes when the last one was saved
	e := p.log.Stamp(result)
	p.log.Commit(e)
	// The agent has not told the chat if it was cut off during its last save, or if this process was attached.
	cutDuringSave := msg.CutBeforeSaved.Is(result.Problem)
	if p.attached() || cutDuringSave {
		p.log.Tell(e, costSoFar(p.session))
	}
	switch {
	case run.Job.Output == "":
	case p.collect(ctx):
		run.Collected = []string{run.Job.Output}
	case !cutDuringSave: // the message about a save that was cut already says how to fetch
		p.log.Warn(msg.ResultsUncollected.With("run", run.ID, "instance", l.Instance))
	}
	if run.Job.Then == job.Release {
		l.Delete, _ = disks{session: p.session}.mayDelete(ctx, l.Instance, thenRelease)
	}
	p.log.Commit()
}

// concludeUnknown ends a run whose job may or may not have ended, and returns the reason to give.
func (p postMortem) concludeUnknown() *msg.Message {
	l := p.watch.Lease
	outcome := model.Outcome{Status: msg.StatusFailed}
	switch {
	case l.Rebooted && (p.attached() || !p.run.Attempt().Go):
		outcome.Reason = msg.MachineLost.With("instance", l.Instance, "name", p.run.Name)
	case l.Erases && !l.SelfStopping:
		outcome.Reason = msg.GoneUnseen.With("instance", l.Instance)
	default:
		outcome.Reason, outcome.Cause = msg.EndedUnseen.With("instance", l.Instance, "run", p.run.ID), model.Unseen
	}
	p.log.Conclude(outcome)
	return outcome.Reason
}

// concludeSwitchedOff ends the run of a machine that was switched off or deleted under its job, by the job or by the user.
// The job may well have finished, so its disk is kept, and only the user can have it go on.
func (p postMortem) concludeSwitchedOff(ctx context.Context, instance provider.Claim) {
	a, run, id := p.run.Attempt(), p.run, p.watch.Lease.Instance
	by := msg.BySomeone.With()
	if run.PowerOff != "" && a.Go {
		by = msg.ByTheJob.With("command", run.PowerOff)
	}
	outcome := model.Outcome{Status: msg.StatusFailed, Reason: msg.SwitchedOff.With("instance", id, "cause", by, "run", run.ID), Cause: model.CutOff}
	if instance.ID == "" {
		outcome.Reason, outcome.Cause = msg.DeletedUnderJob.With("instance", id, "run", run.ID), model.DiskDeleted
	} else if limit := p.limitReached(instance); limit != nil {
		outcome.Status, outcome.Reason = msg.StatusGaveUp, msg.WentOffAtLimit.With("instance", id, "reason", limit, "run", run.ID)
	}
	a.JobStarted = a.JobStarted || a.Go
	p.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
	p.log.Conclude(outcome)
	p.log.Emit(&event.Error{Message: outcome.Reason})
}

// limitReached returns the limit that had run out when the machine went off. It returns nil if none had, or that moment is not known.
func (p postMortem) limitReached(instance provider.Claim) *msg.Message {
	const tolerance = 15 * time.Second
	if instance.StoppedAt.IsZero() && !p.attached() {
		return nil
	}
	l, meter := p.watch.Lease, p.accounts.Meter()
	meter.Now = func() time.Time { return cmp.Or(l.OffSince, p.env.Now()) }
	if first := meter.Of(l).First(); first.Left <= tolerance {
		return first.Reason
	}
	return nil
}
