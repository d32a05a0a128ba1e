package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// maxLosses in a row, with no progress saved between them, end a run that is getting nowhere.
const maxLosses, maxSpotLosses = 3, 10

// recovery acts on a rental that is found off or has fallen silent.
// The machine is lost, and replaced, only on the market's own evidence. Anything else ends the run.
type recovery struct {
	postMortem
	rented *rented
	rental *market.Rental
	lease  *model.Lease
}

func (r *rented) recovery() recovery {
	h := r.h
	return recovery{postMortem{h.session, r.rental.Watch, h.contact, h.work.Results.CollectStored}, r, r.rental, h.lease}
}

func (r recovery) foundOff(ctx context.Context, instance provider.Claim) error {
	r.rented.letGo()
	found, err := r.examine(ctx, instance)
	if err != nil {
		return err
	}
	defer r.work.RecoverLog(ctx, r.run.Attempt()) // it must not hold up the news of a loss
	stopping := r.run.StopRequested
	switch {
	case found == nothingOpen:
	case found == jobMoved:
		r.moveOn(ctx)
		return ctx.Err()
	case found == jobCutOff && stopping:
		r.log.Conclude(interrupted())
	case found == jobCutOff:
		return r.judge(ctx, instance, r.witnessed(instance))
	// A machine that its agent has stopped stays off whatever the bid.
	case found == spotEndUnknown && market.Outbid(instance) && !stopping && r.winBack(ctx, instance):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default: // it may have been lost without a word
		r.log.Emit(&event.Lost{Message: r.concludeUnknown()})
	}
	r.concludeOff(ctx, instance)
	return nil
}

func (r recovery) concludeOff(ctx context.Context, instance provider.Claim) {
	r.rental.ConcludeOff(ctx, instance)
	sayKeptAlive(r.session)
}

// judge deals with a machine that went off before its job had ended, by what the market says of it.
// witnessed is set if this process saw it go. If it did not, the market's present state may have come about later.
func (r recovery) judge(ctx context.Context, instance provider.Claim, witnessed bool) error {
	instance, off, err := r.awaitFinalState(ctx, instance)
	if err != nil || !off {
		return err
	}
	// A job that switches its own machine off leaves it looking like one that was taken away.
	suspect := r.run.PowerOff != "" && r.run.Attempt().Go
	switch l := r.lease; {
	case market.Outbid(instance) && (witnessed || !suspect):
		return r.outbid(ctx, instance, witnessed)
	case instance.State == provider.Failed:
		r.lose(ctx, msg.WentOff.With("instance", l.Instance, "status", cmp.Or(instance.Status, "?")), !suspect)
		return nil
	case instance.ID == "":
	case l.Discounted && instance.State == provider.Stopped && !suspect:
		// A renter cannot stop such a machine, only delete it.
		// So the market has stopped it, unless the job shut it down in a way that preflight missed.
		r.lose(ctx, msg.Reclaimed.With("instance", l.Instance), false)
		return nil
	case l.Spot() && (witnessed || !suspect):
		return r.judgeStoppedBid(ctx, instance, witnessed && !suspect)
	}
	r.switchedOff(ctx, instance)
	return nil
}

func (r recovery) switchedOff(ctx context.Context, instance provider.Claim) {
	r.concludeSwitchedOff(ctx, instance)
	r.concludeOff(ctx, instance)
}

// awaitFinalState waits while a machine is going down, because only the state that it ends in tells a failure from a stop.
func (r recovery) awaitFinalState(ctx context.Context, instance provider.Claim) (_ provider.Claim, off bool, err error) {
	const timeout = 2 * time.Minute
	off = true
	for deadline := time.Now().Add(timeout); off && instance.State == provider.Stopping && time.Now().Before(deadline); {
		if err := clock.Sleep(ctx, r.rental.Market.PollInterval()); err != nil {
			return instance, true, err
		}
		instance, off = r.observeAgain(ctx, instance)
	}
	return instance, off, nil
}

// observeAgain asks about a machine that was found off. If the market no longer shows it so, the attempt goes on as before.
func (r recovery) observeAgain(ctx context.Context, before provider.Claim) (_ provider.Claim, off bool) {
	err := r.rental.Observe(ctx)
	if now, ok := errors.AsType[step.MachineOff](err); ok {
		return now.Instance, true
	}
	if err != nil && !errors.Is(err, market.ErrNotRunning) {
		return before, true
	}
	r.backOn()
	return before, false
}

func (r recovery) backOn() {
	r.lease.OffSince, r.run.Attempt().LogCut = time.Time{}, false
	r.log.Commit()
}

// judgeStoppedBid finds out whether a stopped spot machine lost its host to an on-demand renter, or was switched off.
// Both are listed alike, but only the second leaves its cards on offer. Offers may lag, so it polls several times.
// proves is set if finding the host taken now is proof that this is why the machine went off.
func (r recovery) judgeStoppedBid(ctx context.Context, instance provider.Claim, proves bool) error {
	const pollsNeeded, maxPolls, between = 2, 6, 15 * time.Second
	for polls, taken := 1, 0; ; polls++ {
		offered, err := r.rental.Bid().HostOnOffer(ctx, instance)
		if err == nil && !offered {
			taken++
		}
		if taken == pollsNeeded {
			r.lose(ctx, msg.Reclaimed.With("instance", r.lease.Instance), proves)
			return nil
		}
		if err := clock.Sleep(ctx, between); err != nil {
			return err
		}
		// A rival may have come and gone, and the machine be on its way back.
		var off bool
		instance, off = r.observeAgain(ctx, instance)
		switch {
		case !off:
			return nil
		case market.Outbid(instance):
			return r.outbid(ctx, instance, proves)
		case offered, instance.ID == "", polls == maxPolls:
			r.switchedOff(ctx, instance)
			return nil
		}
	}
}

// outbid wins the machine back if the limit allows, which keeps its disk and its setup. Otherwise it is lost.
func (r recovery) outbid(ctx context.Context, instance provider.Claim, proven bool) error {
	reason := msg.Outbid.With("instance", r.lease.Instance, "min", instance.MinBid)
	if r.run.Attempt().Result != nil { // its agent has given the job up, and would not run it again
		r.lose(ctx, reason, proven)
		return ctx.Err()
	}
	if !r.rental.Bid().Raise(instance).IsZero() {
		r.log.Emit(&event.Lost{Message: msg.LostRaising.With("reason", reason)})
	}
	if !r.winBack(ctx, instance) && ctx.Err() == nil {
		r.lose(ctx, reason, proven)
	}
	return ctx.Err()
}

func (r recovery) winBack(ctx context.Context, instance provider.Claim) bool {
	back := r.rental.Bid().WinBack(ctx, instance)
	if back {
		r.backOn()
	}
	return back
}

// awaitVerdict gives the market time to show why the agent was told to end. It returns a [step.MachineOff], or nil if the machine stays on.
func (r recovery) awaitVerdict(ctx context.Context) error {
	const timeout = 40 * time.Second
	for deadline := time.Now().Add(timeout); ; {
		err := r.rental.Observe(ctx)
		if step.MachineGone(err) {
			return err
		}
		agentHasWaited := err == nil && r.lease.Preemptible()
		if agentHasWaited || time.Now().After(deadline) {
			return nil
		}
		if err := clock.Sleep(ctx, max(r.rental.Market.PollInterval(), timeout/8)); err != nil {
			return err
		}
	}
}

// foundSilent stops a machine that does not answer. Only the market's word that it is offline leads to another rental.
func (r recovery) foundSilent(ctx context.Context, silent step.MachineSilent) {
	a := r.run.Attempt()
	attempt.NoteLogCut(a)
	defer r.work.RecoverLog(ctx, a)
	switch result := cmp.Or(r.work.Store.Trace(ctx, a).Result, a.Exit); {
	case result != nil:
		r.recordEnd(ctx, result)
		if r.hasMoved() {
			r.moveOn(ctx)
			return
		}
		r.log.Conclude(attempt.OutcomeOf(result))
		r.log.MoveLease(model.Stopping)
		r.log.Commit()
	case silent.Offline && r.run.PowerOff == "": // a virtual machine that its job has shut down looks the same
		r.lose(ctx, silent.Reason, true)
	case silent.PastLimit:
		r.fail(silent.Reason)
	default:
		a.JobStarted = a.JobStarted || a.Go
		r.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
		r.failFor(model.CutOff, msg.StoppedForSilence.With("reason", silent.Reason, "run", r.run.ID))
	}
}

// lose gives the machine up and says so. The hunt goes on once its stop is confirmed.
// Unless it is proven that the market took the machine from a running job, its disk is kept.
func (r recovery) lose(ctx context.Context, reason *msg.Message, proven bool) {
	l, a, sup := r.lease, r.run.Attempt(), r.rented.sup
	a.JobStarted = a.JobStarted || a.Go
	l.Lost, l.Evicted, r.run.Collected, r.run.Pool.Polls = true, proven, nil, 0
	r.log.MoveLease(model.Stopping)
	r.work.Store.CatchUpSaves(ctx, a)
	defer r.decideLostDisk(ctx) // its questions to the store must not hold up the news
	sup.hunter.StartOver()
	if r.run.Job.HasDeadline() && l.Preemptible() {
		sup.steering.learn(false) // count spot as unavailable from now, even if another host has some at once
	}

	losses := fruitlessLosses(r.run, l.Preemptible())
	switch {
	case losses >= maxSpotLosses || losses >= maxLosses && !l.Preemptible():
		r.log.Emit(&event.Lost{Message: reason})
		r.fail(msg.LostTooOften.With("count", losses))
	case scopeOf(r.session).OnlyOnDisk:
		r.log.Emit(&event.Lost{Message: msg.LostWaiting.With("reason", reason)})
	default:
		r.log.Emit(&event.Lost{Message: msg.LostHunting.With("reason", reason)})
	}
}

func (r recovery) decideLostDisk(ctx context.Context) {
	switch l := r.lease; {
	case !r.run.Attempt().Go:
		l.Delete, _ = r.rented.disks().mayDelete(ctx, l.Instance, neverUsed)
	case l.Evicted:
		l.Delete, _ = r.rented.disks().mayDelete(ctx, l.Instance, preempted)
	default:
		r.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
	}
	r.log.Commit()
}

// moveOn gives up a machine whose job snipe has pre-empted itself, to move it to a cheaper one.
func (r recovery) moveOn(ctx context.Context) {
	l := r.lease
	l.Evicted = true
	mayDelete, _ := r.rented.disks().mayDelete(ctx, l.Instance, preempted)
	if ctx.Err() != nil {
		return
	}
	l.Lost, l.Delete, r.rented.sup.hunter.Unattended = true, mayDelete, true
	r.log.MoveLease(model.Stopping)
	r.log.Commit()
}

// fruitlessLosses counts those since the last checkpoint that held something new. A run with a deadline counts spot and on-demand apart.
func fruitlessLosses(run *model.State, spot bool) (n int) {
	for _, a := range slices.Backward(run.Attempts) {
		if a.Progressed {
			break
		}
		if l := run.LeaseOf(a); l.Lost && (l.Preemptible() == spot || !run.Job.HasDeadline()) {
			n++
		}
	}
	return n
}
