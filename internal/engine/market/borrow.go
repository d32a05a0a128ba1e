package market

import (
	"errors"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// borrow opens a lease on an instance that was already on. It is snipe's to stop only if an earlier run is still holding it, or the user says so.
func (o Orders) borrow(m *Market, find hunt.Find) error {
	as := o.as
	if as.Purpose == KeepAlive {
		return msg.OnAgain.With("instance", find.Claim.ID)
	}
	l := &model.Lease{State: model.Booting, Account: m.Name, Rental: as.RentalOf(find), Ownership: model.Borrowed, Began: as.Env.Now()}
	others, err := as.otherRunsOn(m, l.Instance)
	if err != nil {
		return err
	}
	for _, other := range others {
		if held := handOn(as.Env, other.ID, *find.Claim); held {
			l.Ownership = model.Inherited
		}
	}
	l.StopAllowed = as.Purpose == Work && (l.Ownership == model.Inherited || as.Request.Then == job.Stop)
	as.Log.Emit(find.Poll)
	o.open(l, &event.Notice{Message: msg.AlreadyOn.With("instance", l.Instance)})
	return nil
}

// handOn closes an earlier run that left the instance on, so that stopping that run cannot end this one's job.
// It reports whether that run was only holding the instance.
func handOn(env *engine.Env, id string, instance provider.Claim) (held bool) {
	lock, _ := env.Ledger.TryLock(id) // without it, the instance is merely borrowed
	if lock == nil {
		return false
	}
	defer lock.Close()
	run, err := env.Ledger.Find(id)
	if err != nil {
		return false
	}
	l, now := run.Live(), env.Now()
	if l == nil || !l.State.Kept() {
		return false
	}
	held = now.Before(l.HoldUntil) && !Rebooted(l, instance, now)
	l.Ended, l.LeftOn, run.Closed = now, true, now
	if errors.Join(run.MoveLease(l, model.Closed), run.Pool.MoveTo(model.PoolClosed)) != nil {
		return false
	}
	return errors.Join(env.Ledger.Save(run), env.Ledger.DropPrivate(id)) == nil && held
}
