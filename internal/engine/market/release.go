package market

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// ErrNotOurs is a machine that is on, and is not snipe's to stop.
var ErrNotOurs = errors.New("the machine is not snipe's to stop")

// Recheck asks the market about the machine before a stop, unless this process has seen it already.
// It may have been off meanwhile, and been started again by its owner.
func (r *Rental) Recheck(ctx context.Context) error {
	switch l := r.Lease; {
	case r.login != nil || l.Off() || l.SSH == "" && r.contact.Ordered:
	case r.as.Purpose == KeepAlive:
		return r.keepAlive().recogniseBoot(ctx)
	default:
		_ = r.Observe(ctx) // if this fails, the stop fails the same way and reports it
	}
	return nil
}

// Release implements [lease.Backend]. It stops the machine, and deletes it if the lease says so. It returns [ErrNotOurs] for one that has to stay on.
func (r *Rental) Release(ctx context.Context) error {
	l := r.Lease
	instance := provider.Claim{ID: l.Instance}
	if l.MayStop() {
		var err error
		instance, err = r.endBill(ctx)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
	}
	if !l.MayStop() && !l.Off() { // it may also have been switched on again before its stop was confirmed
		return ErrNotOurs
	}
	r.as.Owner.Ended(ctx)
	if l.Delete || instance.ID == "" {
		l.Timer.MayBeSet = false
	}
	r.Timer().Clear(ctx) // a timer left behind would stop the owner's next session
	if l.Timer.MayBeSet && ctx.Err() != nil {
		return ctx.Err()
	}
	r.Close(instance, instance.StoppedAt, r.as.Owner.Scope().OnlyOnDisk)
	return nil
}

// endBill stops the machine, and deletes it if that is due. It returns how the market last showed it.
func (r *Rental) endBill(ctx context.Context) (provider.Claim, error) {
	l, m := r.Lease, r.Market
	// On a market where a stopped machine can come back on, try deleting first: that is the surest way to end the bill.
	if l.Delete && m.Traits().Wakes && m.delete(ctx, l.Instance, 1, false) == nil {
		return provider.Claim{}, nil
	}
	wasOn := !l.Off()
	instance, err := r.powerOff(ctx)
	// A machine that is stuck may refuse to stop, and still allow being deleted.
	if err != nil && l.Delete && ctx.Err() == nil && m.delete(ctx, l.Instance, deleteTries, true) == nil {
		return provider.Claim{}, nil
	}
	if err != nil || instance.ID == "" || m.Traits().StopErases {
		l.Delete = l.Delete || err == nil && l.Erases
		return instance, err
	}
	// Where a stop is meant to erase the machine, delete it explicitly: such a market may go on billing for one that is merely off.
	l.Delete = l.Delete || l.Erases && wasOn
	if l.Delete {
		if err := m.delete(ctx, l.Instance, deleteTries, true); err != nil {
			l.Delete = false
			r.as.Log.Warn(msg.ReleaseFailed.With("instance", l.Instance, "detail", err))
		}
	}
	if !l.Delete && l.Spot() {
		return instance, r.Bid().drop(ctx, instance)
	}
	return instance, nil
}

// powerOff returns the instance with the time of its stop by this computer's clock.
func (r *Rental) powerOff(ctx context.Context) (provider.Claim, error) {
	s := r.as.newStop(r.Market, r.Lease.Instance, r.Lease.SSH != "")
	if r.as.Purpose == KeepAlive {
		s.overtaken = r.keepAlive().overtaken
	}
	instance, err := s.run(ctx)
	instance.StoppedAt = r.Market.Clock.Local(instance.StoppedAt)
	if !s.accepted.IsZero() && instance.StoppedAt.Before(r.Lease.Began) {
		instance.StoppedAt = s.accepted
	}
	return instance, err
}

// ConcludeOff closes the lease of a machine that this process did not switch off.
// If the machine may come back, may still bill or is to be deleted, it moves the lease to stopping instead.
func (r *Rental) ConcludeOff(ctx context.Context, instance provider.Claim) {
	l := r.Lease
	toDelete := l.Delete && instance.ID != ""
	if (r.MayWake(instance) || r.Lingers(instance) || toDelete) && l.MayStop() {
		r.as.Log.MoveLease(model.Stopping)
		r.as.Log.Commit()
		return
	}
	r.NoteFoundOff(instance)
	r.Timer().Clear(ctx)
	r.as.Owner.Ended(ctx)
	r.Close(instance, l.OffSince, r.as.Owner.Scope().OnlyOnDisk)
}
