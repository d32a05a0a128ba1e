package market

import (
	"cmp"

	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// borrow opens a lease on an instance that was already on. It is snipe's to stop only if an earlier run has left it on, or the user says so.
func (o Orders) borrow(m *Market, find hunt.Find) error {
	as := o.as
	if as.Purpose == KeepAlive {
		return msg.OnAgain.With("instance", find.Claim.ID)
	}
	l := &model.Lease{State: model.Booting, Account: m.Name, Rental: as.RentalOf(find), Ownership: model.Borrowed, Began: as.Env.Now()}
	news := []event.Body{&event.Notice{Message: msg.AlreadyOn.With("instance", l.Instance)}}
	if as.Purpose == Work || as.Request.Then.LeavesOn() {
		holder, err := o.holderOf(m, *find.Claim)
		if err != nil {
			return err
		}
		if holder != nil {
			news = o.inherit(l, holder)
		}
		l.StopAllowed = holder != nil || as.Request.Then == job.Stop || as.Request.Then == job.Hold || as.Request.Named
	}
	as.Log.Emit(find.Poll)
	o.open(l, news...)
	return nil
}

// holderOf returns the run that has left an instance on in its present boot, and answers for its bill. It returns nil if there is none.
func (o Orders) holderOf(m *Market, instance provider.Claim) (*model.State, error) {
	others, err := o.as.otherRunsOn(m, instance.ID)
	for _, other := range others {
		if l := other.Live(); l != nil && l.State == model.Idle && l.MayStop() && !Rebooted(l, instance, o.as.Env.Now()) {
			return &other, nil
		}
	}
	return nil, err
}

// inherit makes a lease take over from the holder's, and returns the events that say so.
// A machine that was kept on purpose stays kept, under the same limits.
func (o Orders) inherit(l *model.Lease, holder *model.State) []event.Body {
	as, held := o.as, holder.Live()
	l.Ownership, l.TakesOver, l.Timer.UsersOwn = model.Inherited, holder.ID, held.Timer.UsersOwn
	news := []event.Body{&event.Notice{Message: msg.TakingOver.With("instance", l.Instance, "run", holder.Name)}}
	l.Limit, l.Wakes, l.Reused = held.Limit, held.Wakes, held.Disposable() && as.mayOwn()
	if holder.Job.Then.LeavesOn() {
		as.Request.Then = cmp.Or(as.Request.Then, holder.Job.Then)
		l.Limit = o.firstLimitOf(holder)
	}
	if as.Request.NewLimits {
		l.Limit = model.Limit{}
	}
	if l.Limit.Reason == nil {
		return news
	}
	return append(news, &event.Warning{Message: msg.LimitInherited.With("instance", l.Instance, "time", l.Limit.At.Local(), "reason", l.Limit.Reason)})
}

// firstLimitOf returns the time at which a run's limits, or those that it has inherited, stop its machine.
func (o Orders) firstLimitOf(holder *model.State) model.Limit {
	held := holder.Live()
	meter := lease.Meter{Pool: &holder.Pool, Request: &holder.Job.Request, Rates: o.as.Config.Rates(), Now: o.as.Env.Now}
	own := meter.For(held.Rental).First()
	at := o.as.Env.Now().Add(own.Left)
	if own.Reason == nil || held.Limit.Reason != nil && held.Limit.At.Before(at) {
		return held.Limit
	}
	return model.Limit{At: at, Reason: msg.LimitOfRun.With("reason", own.Reason, "run", holder.Name)}
}
