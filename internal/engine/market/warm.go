package market

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Warm is a connection to a machine that another run holds. Getting one, and a lease from it, costs no request.
type Warm struct {
	Holder *model.State
	Client agent.Client
	Facts  protocol.Facts

	held  *model.Lease
	login provider.Login
}

// Dial logs in to the machine of another run, as that last did. It returns nil unless the machine answers, in the holder's boot.
// Any goroutine may call it.
func (as *Accounts) Dial(ctx context.Context, holder *model.State) *Warm {
	held := holder.Live()
	if as.Named(held.Account) == nil || held.Boot == "" {
		return nil
	}
	w := as.WatchOf(holder)
	client, facts, ok := w.connectRemembered(ctx)
	if !ok {
		return nil
	}
	login, _ := as.Env.Ledger.Files().Login(holder.Pool.ID, held.Number) // it has just been used
	return &Warm{Holder: holder, Client: client, Facts: facts, held: w.Lease, login: login}
}

// Close gives the connection up.
func (w *Warm) Close() { _ = w.Client.Link.Close() }

// lease returns a lease on the machine as it is now.
func (w *Warm) lease(as *Accounts) *model.Lease {
	held := w.held
	l := &model.Lease{
		State: model.Connecting, Account: held.Account, Rental: held.Rental, Began: as.Env.Now(), SelfStopping: held.SelfStopping,
		SSH: held.SSH, Volume: held.Volume, KeyInstalled: held.KeyInstalled, Boot: held.Boot, StartedAt: held.StartedAt,
	}
	l.Clone = model.Clone{}
	return l
}

// Join opens a guest's lease on a warm machine. The holder keeps the bill, the bid and the say over the machine.
func (o Orders) Join(w *Warm, news event.Body) {
	l := w.lease(o.as)
	l.Rental = model.Rental{Instance: l.Instance, Host: l.Host, Region: l.Region, GPU: l.GPU, GPUs: l.GPUs, MemoryMiB: l.MemoryMiB, Price: l.Price, Extra: l.Extra}
	l.Ownership, l.Limit = model.Guest, o.firstLimitOf(w.Holder)
	o.open(l, news)
}

// TakeOver opens a lease that replaces the holder's. It reports false if the holder no longer has the machine to give.
func (o Orders) TakeOver(ctx context.Context, w *Warm) (bool, error) {
	m, instance := o.as.Named(w.held.Account), w.held.Instance
	end, err := m.Question("take "+instance).Turn(ctx, nil)
	if err != nil {
		return false, err
	}
	defer end()
	others, err := o.as.otherRunsOn(m, instance)
	others = slices.DeleteFunc(others, func(other model.State) bool { return other.Live() == nil || !other.Live().Bills() })
	if err != nil || len(others) != 1 || others[0].ID != w.Holder.ID || others[0].Live().State != model.Idle || others[0].StopRequested {
		return false, err
	}
	l := w.lease(o.as)
	l.StopAllowed = true
	news := o.inherit(l, w.Holder)
	if !o.as.Request.Named {
		news[0] = &event.Notice{Message: msg.TakingOverHeld.With("instance", instance, "run", w.Holder.Name)}
	}
	err = o.as.Owner.Admit(ctx, m, l.Rental, func() error {
		o.open(l, news...)
		return nil
	})
	return err == nil, err
}

// Adopt lets a rental that has come from a warm machine use its connection, and returns that.
func (r *Rental) Adopt(w *Warm) agent.Client {
	r.useLogin(w.login)
	return agent.Client{Link: w.Client.Link, Root: r.Lease.AgentRoot(), Folder: r.Lease.Folder(r.pool)}
}

// Affords reports whether the pool's price limit allows what another run pays for its machine.
func (as *Accounts) Affords(held *model.Lease) bool {
	limit, err := as.Limit(as.Named(held.Account), false)
	return err == nil && limit.For(held.GPU).Allows(as.Env.Now(), held.Price) && as.Meter().CheckAffordable(held.Rental) == nil
}
