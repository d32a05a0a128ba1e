package market

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Reconcile finds out what a pending order did. Only a complete listing, asked for after
// reconcileTime, shows that it did nothing. Until then nothing else is ordered.
func (o Orders) Reconcile(ctx context.Context) error {
	as := o.as
	order, m := as.Pool.Order, as.Current()
	var doubts []string
	err := as.awaitListing(ctx, m, ratelimit.Reconcile, outageTimeout, func(instances []provider.Claim, asked time.Time) (bool, error) {
		doubts = nil
		for _, instance := range instances {
			if order.Name != "" && instance.Name == order.Name {
				as.Log.Notice(msg.OrderFound.With("instance", instance.ID))
				if sent := o.hunter.unanswered; sent != nil {
					sent.hunt.Answered(sent.find)
				}
				o.won(instance.ID, false)
				return true, nil
			}
			if o.mayComeFrom(order, instance) {
				doubts = append(doubts, instance.ID)
			}
		}
		// A doubtful instance ends the wait only for a power-on. After an order for a new instance, ours may still appear.
		return len(doubts) > 0 && order.Name == "" || as.mustShowOrder(asked), nil
	})
	switch {
	case err != nil && ctx.Err() == nil:
		as.WarnOfBill(err)
		return step.Detach{Status: msg.StatusFailed}
	case err != nil || !as.Pool.HasPendingOrder():
		return err
	case len(doubts) > 0:
		order.State, order.Doubts = model.OrderDoubtful, doubts
		as.Log.Conclude(model.Outcome{Status: msg.StatusFailed, Reason: msg.MayBeOurs.With("instance", doubts)})
		o.ReportDoubts()
		return nil
	}
	return o.void(ctx, m)
}

func (o Orders) mayComeFrom(order *model.Order, instance provider.Claim) bool {
	if order.Name == "" {
		return instance.ID == order.Instance && !instance.State.Off() && instance.WithoutGPU == (order.GPUs == 0)
	}
	if o.as.Current().Traits().Pooled { // on such a market our instance would bear the order's name
		return false
	}
	// Whether the market stores an order's name is not known, and the user may have ordered too.
	return instance.Host == order.Host && !slices.Contains(order.Existing, instance.ID) && !o.madeByAnotherOrder(instance)
}

// madeByAnotherOrder reports whether an instance provably comes from an order of this computer's, other than the pending one.
func (o Orders) madeByAnotherOrder(instance provider.Claim) bool {
	runs, _ := o.as.Env.Ledger.Recent(50) // if the ledger cannot be read, the instance stays doubtful
	return slices.ContainsFunc(runs, func(run model.State) bool { return run.Pool.Made(instance.ID, instance.Name) })
}

// void closes a pending order that has left no trace.
func (o Orders) void(ctx context.Context, m *Market) error {
	order := o.as.Pool.Order
	if order.Name == "" && m.Traits().Wakes {
		if err := o.withdrawStart(ctx, m); err != nil {
			return err
		}
	}
	order.State = model.OrderVoid
	m.voidAt = time.Now()
	o.as.Log.Notice(msg.OrderVoid.With())
	if sent := o.hunter.unanswered; sent != nil {
		return o.count(*sent)
	}
	return nil
}

// ReportDoubts tells the user of the instances that the latest order may have made or started.
func (o Orders) ReportDoubts() {
	var reports []event.Body
	for _, id := range o.as.Pool.Order.Doubts {
		reports = append(reports, &event.Billing{Instance: id, Reason: msg.MayBeOurs.With("instance", id)})
	}
	o.as.Log.Emit(reports...)
}
