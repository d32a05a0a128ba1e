package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// deliver brings the results home, tells the chat, and decides what becomes of the machine.
func (r *rented) deliver(ctx context.Context) error {
	h, l := r.h, r.h.lease
	if h.hasMoved() {
		h.takeOver(ctx)
		r.recovery().moveOn(ctx)
		return ctx.Err()
	}
	undelivered := h.collect(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	tell, off := h.takeOver(ctx)

	outcome := attempt.OutcomeOf(h.attempt.Result)
	var signalled *msg.Message
	if h.attempt.Result.Ending == event.Terminated && !h.run.StopRequested {
		if err := r.recovery().awaitVerdict(ctx); err != nil {
			return err
		}
		signalled = msg.AgentSignalled.With("instance", l.Instance, "run", h.run.ID)
		outcome.Reason, outcome.Cause = signalled, model.CutOff
		h.log.Warn(signalled)
	}
	h.log.Conclude(delivered(outcome, undelivered))

	fate := r.decideFate(ctx, off)
	var disk *msg.Message
	if l.Disposable() && !l.Delete && h.run.Job.Up == nil {
		disk = protocol.DiskBill(l.Instance, h.run.ID, l.Extra)
	}
	howToFetch := r.howToFetch()
	if undelivered != nil && howToFetch != nil {
		h.log.Notice(howToFetch)
	}
	if tell {
		h.log.Tell(h.log.Stamp(h.attempt.Result), signalled, undelivered, howToFetch, costSoFar(h.session), fate, disk)
	}
	h.log.Commit()
	return nil
}

// howToFetch returns nil unless results stay on the machine.
func (r *rented) howToFetch() *msg.Message {
	h := r.h
	if !attempt.HoldsResults(h.run, h.lease.Instance) {
		return nil
	}
	stays := msg.ResultsUncollected.With("run", h.run.ID, "instance", h.lease.Instance)
	if lasts := r.rental.Market.Traits().DiskLasts; lasts > 0 && h.lease.State == model.Stopping {
		return msg.ResultsUntil.With("results", stays, "time", h.env.Now().Add(lasts).Local())
	}
	return stays
}

// decideFate moves the machine on to be kept or stopped, and says which. off is set if it was found off.
func (r *rented) decideFate(ctx context.Context, off bool) *msg.Message {
	h, l := r.h, r.h.lease
	if h.run.StopRequested || off || l.Rebooted {
		l.HoldUntil = time.Time{}
	}
	keep := h.keepsAfterJob() && !off
	if keep || !l.HoldUntil.IsZero() {
		h.log.MoveLease(model.Idle)
		return protocol.Fate(l.Instance, l.HoldUntil, keep)
	}
	h.log.MoveLease(model.Stopping)
	if !off && r.wouldErase(ctx) != "" {
		return nil // the stop step will retain the machine, and say why
	}
	left := !off && r.leaveIfInUse(ctx)
	if left {
		return protocol.Fate(l.Instance, l.HoldUntil, l.HoldUntil.IsZero())
	}
	if h.run.Job.Then == job.Release && h.attempt.Result.Ending != event.Terminated {
		l.Delete, _ = r.disks().mayDelete(ctx, l.Instance, thenRelease)
		if !l.Delete && !l.Erases {
			h.log.Warn(msg.NotReleased.With("instance", l.Instance))
		}
	}
	return protocol.Fate(l.Instance, l.HoldUntil, keep)
}

// stop ends the bill, and returns only when the market shows that, or the user has been told that it does not.
func (r *rented) stop(ctx context.Context) error {
	h := r.h
	if r.neverTookOver() {
		r.leaveToHolder(ctx)
		return nil
	}
	r.takeOverMachine(ctx)
	if r.holdDespiteFailure(ctx) {
		return nil
	}
	if err := r.rental.Recheck(ctx); err != nil {
		return r.leaveBilling(ctx, err)
	}
	path := r.onlyCopyAtRisk(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case path != "":
		return r.retain(path)
	case h.lease.Lost:
		r.fence(ctx)
	}
	left := r.leaveIfInUse(ctx)
	if left || ctx.Err() != nil {
		return ctx.Err()
	}
	h.keeper.Disconnect()
	switch err := h.keeper.Release(ctx); {
	case errors.Is(err, market.ErrNotOurs):
		return r.leaveOn(ctx)
	case err != nil:
		return r.leaveBilling(ctx, err)
	}
	sayKeptAlive(h.session)
	return nil
}

// holdDespiteFailure reports whether it has left a machine on whose files could not be sent. The user has asked for it to stay, and the card is hard to win.
func (r *rented) holdDespiteFailure(ctx context.Context) bool {
	h, l := r.h, r.h.lease
	client, connected := h.keeper.Client()
	wanted := h.run.Job.Then.LeavesOn() && h.run.Job.Named && !h.run.StopRequested && !l.Rejected && !l.Lost
	if !wanted || !connected || h.attempt.State != model.Staging || !l.SelfStopping {
		return false
	}
	_, err := client.TakeOver(ctx, h.attempt.Number)
	if cmp.Or(err, client.Ask(ctx, protocol.Stop)) != nil {
		return false
	}
	if h.run.Job.Then == job.Hold {
		l.HoldUntil = h.env.Now().Add(h.run.Job.Hold)
	}
	h.log.MoveLease(model.Idle)
	h.log.Commit()
	return true
}

// leaveBilling gives up trying to stop the machine, and warns that it may still bill, unless this process is ending.
func (r *rented) leaveBilling(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.h.accounts.WarnOfBill(cause)
	return step.Detach{Status: msg.StatusFailed}
}

// fence marks the attempt as lost in the store, so that its machine saves no checkpoints if it ever runs again.
// This backs up the stop that follows.
func (r *rented) fence(ctx context.Context) {
	h := r.h
	if notes := h.work.Store.Notes(h.attempt); notes != nil {
		if err := notes.MarkLost(ctx); err != nil && ctx.Err() == nil {
			h.log.Warn(msg.StoreUnusable.With("store", h.run.Job.Store, "detail", err))
		}
	}
}

// wouldErase returns a path whose only copy may go if the machine is stopped now, or "". On some markets a stop deletes the disk.
func (r *rented) wouldErase(ctx context.Context) string {
	h, why := r.h, stopErasesIt
	if !h.lease.Erases || h.lease.Off() {
		return ""
	}
	if stored, err := h.env.Ledger.Find(h.run.ID); err == nil && stored.MayErase {
		why = forced
	}
	_, obstacle := r.disks().mayDelete(ctx, h.lease.Instance, why)
	return obstacle.path
}

// onlyCopyAtRisk is wouldErase, once the market has been asked whether there still is a disk.
func (r *rented) onlyCopyAtRisk(ctx context.Context) string {
	path := r.wouldErase(ctx)
	if path == "" {
		return ""
	}
	if off, gone := errors.AsType[step.MachineOff](r.rental.Observe(ctx)); gone {
		r.rental.MarkOff(off.Instance, time.Time{}, r.h.attached())
		return ""
	}
	return path
}

// retain leaves a machine on whose stop would erase that path.
func (r *rented) retain(path string) error {
	h, l := r.h, r.h.lease
	reason := msg.KeptUnsafe.With("instance", l.Instance, "path", path, "run", h.run.ID)
	l.OnlyCopy, l.Lost, l.Delete = path, false, false
	h.log.MoveLease(model.Retained)
	if h.run.Outcome == nil || h.run.Outcome.Status == 0 {
		h.log.Conclude(model.Outcome{Status: msg.StatusFailed, Reason: reason})
	}
	h.log.CheckWrite(h.env.Ledger.StopFlags().RefuseStop(h.run.ID))
	h.log.Emit(&event.Billing{Instance: l.Instance, Reason: reason})
	return step.Detach{Status: h.run.Outcome.Status}
}

// leaveOn ends this process's part with the machine running on purpose.
func (r *rented) leaveOn(ctx context.Context) error {
	h, l := r.h, r.h.lease
	if stopIsDue := h.run.StopRequested || l.State == model.Retained; stopIsDue && l.MayStop() {
		h.log.MoveLease(model.Stopping)
		h.log.Commit()
		return nil
	}
	r.takeOverMachine(ctx)
	r.rental.Timer().MoveAside(ctx)
	h.keeper.Disconnect()
	if !l.MayStop() {
		r.giveBack(ctx, msg.NotOursToStop.With("instance", l.Instance))
		return nil
	}
	h.log.Emit(&event.Billing{Instance: l.Instance, Intended: true, Reason: r.whyOn()})
	return step.Detach{Status: h.run.Outcome.Status}
}

// whyOn says until when an idle machine stays on, and what to do with it.
func (r *rented) whyOn() *msg.Message {
	l, run := r.h.lease, r.h.run
	perHour := bidding.Money{Amount: l.PerHour(), Currency: l.Currency()}
	switch {
	case run.Job.Up != nil && l.HoldUntil.IsZero():
		return msg.UpForGood.With("name", run.Name, "cost", perHour)
	case run.Job.Up != nil:
		return msg.UpWhileUsed.With("name", run.Name, "cost", perHour, "hold", run.Job.Hold)
	case l.HoldUntil.IsZero():
		return msg.Kept.With("instance", l.Instance, "price", l.Price, "run", run.Name)
	}
	return msg.Held.With("instance", l.Instance, "price", l.Price, "until", l.HoldUntil.Local(), "run", run.Name)
}

// giveBack closes the lease of a machine that stays on, because it is not this run's to stop.
func (r *rented) giveBack(ctx context.Context, why *msg.Message) {
	h, l := r.h, r.h.lease
	r.keys().revoke(ctx)
	e := h.log.Stamp(&event.Billing{Instance: l.Instance, Intended: true, Reason: why})
	l.Ended, l.LeftOn = h.env.Now(), true
	h.log.MoveLease(model.Closed)
	h.log.Commit(e)
	sayKeptAlive(h.session)
}

// cleanUp does what a command that only reads had to leave undone when it found the machine off.
func (r *rented) cleanUp(ctx context.Context) error {
	timer, key := cleanupLeft(r.h.session)
	if timer {
		r.rental.Timer().Clear(ctx)
	}
	if key {
		r.keys().revoke(ctx)
	}
	r.h.lease.CleanupDue = ctx.Err() != nil
	return ctx.Err()
}

// cleanupLeft reports whether the latest lease, which is closed, has left the market's timer set, and whether it has left its key in the store.
// The key does not count once the job has ended, because the agent has then removed the secrets from the disk.
func cleanupLeft(s *session) (timer, key bool) {
	l, a := s.run.Pool.Lease(), s.run.Attempt()
	if l == nil || !l.CleanupDue {
		return false, false
	}
	return l.Timer.MayFire(s.env.Now()), l.Wakes && l.Boot != "" && a.Result == nil && s.work.Store.Notes(a) != nil
}
