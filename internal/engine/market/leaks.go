package market

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// leakWatch is how often an account is listed while it may have a leaked instance.
const leakWatch = time.Minute

// Leaks looks for leaked instances: machines of the pool's that are on, or may come on, although it has no use for them.
// One may be made late by an order that seemed void, or be a lost spot machine that was kept and wakes.
type Leaks struct{ as *Accounts }

// Leaks returns the watch for the pool's leaked instances.
func (as *Accounts) Leaks() Leaks { return Leaks{as} }

// stopAll stops the leaked instances in a listing. What fails is tried again at the next one.
func (ls Leaks) stopAll(ctx context.Context, m *Market, instances []provider.Claim) {
	ctx = ratelimit.For(ctx, ratelimit.Stop)
	void, kept := ls.voidNames(), ls.keptAndWaking(m)
	for _, instance := range instances {
		leased := slices.ContainsFunc(ls.as.Pool.Leases, func(l *model.Lease) bool { return l.Instance == instance.ID })
		switch {
		case slices.Contains(void, instance.Name) && !leased:
			ls.stopLate(ctx, m, instance)
		case IsOn(instance) && slices.Contains(kept, instance.ID):
			ls.report(instance.ID, msg.LostCameBack.With("instance", instance.ID))
			_ = m.Provider.Stop(ctx, instance.ID)
		}
	}
}

// stopLate deletes a late instance where a stopped one could come on by itself, and otherwise stops it.
func (ls Leaks) stopLate(ctx context.Context, m *Market, instance provider.Claim) {
	releaser, deletable := provider.As[provider.Releaser](m.Provider)
	switch {
	case deletable && m.Traits().Wakes && ls.as.Owner.NeverUsed(instance.ID):
		ls.report(instance.ID, msg.LateInstance.With("instance", instance.ID))
		_ = releaser.Release(ctx, instance.ID)
	case IsOn(instance):
		ls.report(instance.ID, msg.LateInstance.With("instance", instance.ID))
		if instance.State == provider.Running {
			_ = m.Provider.Stop(ctx, instance.ID)
		}
	}
}

func (ls Leaks) report(id string, reason *msg.Message) {
	if !ls.as.reported[id] {
		ls.as.reported[id] = true
		ls.as.Log.Emit(&event.Billing{Instance: id, Reason: reason})
	}
}

// Watch lists the accounts that may have a leaked instance, unless something else has done so lately.
func (ls Leaks) Watch(ctx context.Context) { ls.list(ctx, leakWatch) }

// CheckAtTheEnd lists those accounts once more, before the pool closes.
func (ls Leaks) CheckAtTheEnd(ctx context.Context) { ls.list(ctx, 0) }

func (ls Leaks) list(ctx context.Context, maxAge time.Duration) {
	for _, m := range ls.as.All {
		if time.Since(m.listedAt) >= maxAge && ls.possibleOn(m) {
			m.listedAt = time.Now()
			_, _ = ls.as.List(ratelimit.For(ctx, ratelimit.Reconcile), m) // best effort: this is a second line of defence
		}
	}
}

func (ls Leaks) possibleOn(m *Market) bool {
	recentlyVoid := !m.voidAt.IsZero() && time.Since(m.voidAt) < time.Hour
	return recentlyVoid || len(ls.keptAndWaking(m)) > 0
}

// keptAndWaking lists the lost spot machines that were kept. Only those come on by themselves: any other was started by its owner.
func (ls Leaks) keptAndWaking(m *Market) (ids []string) {
	for _, l := range ls.as.Pool.Leases {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == l.Instance })
		kept := l.Lost && l.Spot() && l.State == model.Closed && !l.Delete
		if l.Account == m.Name && kept && !slices.Contains(ls.as.Request.Instances, l.Instance) {
			ids = append(ids, l.Instance)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	open, _ := ls.as.Env.Ledger.Recent(0) // a later run may have been told to use one
	return slices.DeleteFunc(ids, func(id string) bool {
		return slices.ContainsFunc(open, func(run model.State) bool { return slices.Contains(run.Job.Instances, id) })
	})
}

// voidNames are those of the orders that are believed to have made nothing.
func (ls Leaks) voidNames() (names []string) {
	orders, _ := ls.as.Env.Ledger.Orders(ls.as.Pool.ID) // best effort: the watch for leaked instances is a second line of defence
	for _, order := range orders {
		if order.Name != "" && (order.State == model.OrderVoid || order.State == model.OrderRefused) {
			names = append(names, order.Name)
		}
	}
	return names
}

// Resume lets a new process carry on the watch that an earlier one began.
func (ls Leaks) Resume() {
	orders, _ := ls.as.Env.Ledger.Orders(ls.as.Pool.ID) // best effort: the watch for leaked instances is a second line of defence
	for _, order := range orders {
		if m := ls.as.Named(order.Account); m != nil && order.State == model.OrderVoid {
			m.voidAt = time.Now()
		}
	}
}
