package market

import (
	"context"
	"path"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Rental is a leased instance, with all that snipe may do to it. It is the [lease.Backend] of a market.
type Rental struct {
	*Watch
	contact *lease.Contact
	silence silence
	// bidTried is monotonic.
	bidTried time.Time
	// machineLead is how far the machine's clock has been seen ahead of this computer's.
	machineLead time.Duration
}

// Rental returns the rental of one of the pool's leases.
func (as *Accounts) Rental(l *model.Lease, contact *lease.Contact) *Rental {
	w := as.Watch(l)
	w.list = func(ctx context.Context) ([]provider.Claim, error) { return as.List(ctx, w.Market) }
	return &Rental{Watch: w, contact: contact}
}

// Connect implements [lease.Backend].
func (r *Rental) Connect(ctx context.Context, out *lease.Outage) (agent.Client, error) {
	if r.login == nil && r.Lease.Ownership == model.Guest {
		if client, _, ok := r.connectRemembered(ctx); ok {
			return client, nil
		}
	}
	if r.login == nil {
		if err := r.Observe(ctx); r.login == nil {
			return agent.Client{}, r.explainToken(err)
		}
	}
	client, err := r.logIn(ctx, out)
	if err != nil && !step.Permanent(err) {
		err = lease.NotUpYet{Cause: err}
	}
	return client, err
}

func (r *Rental) logIn(ctx context.Context, out *lease.Outage) (agent.Client, error) {
	if err := r.installKey(ctx); err != nil {
		return agent.Client{}, r.explainToken(err)
	}
	link, err := r.dial(ctx, out)
	if err != nil {
		return agent.Client{}, r.explainDial(err)
	}
	r.trustHostKey()
	client, facts, err := r.greet(ctx, link)
	if err != nil {
		return client, err
	}
	if err := r.as.Owner.Connected(ctx, client, facts); err != nil {
		_ = link.Close() // err is the one to report
		return agent.Client{}, err
	}
	return client, nil
}

// installKey lets this computer log in, where that takes a call.
func (r *Rental) installKey(ctx context.Context) error {
	installer, ok := provider.As[provider.KeyInstaller](r.Market.Provider)
	if !ok || r.Lease.KeyInstalled {
		return nil
	}
	err := installer.InstallKey(ratelimit.For(ctx, ratelimit.Reconcile), r.Lease.Instance, remote.PublicKey(r.Market.key.PublicKey()))
	r.Lease.KeyInstalled = err == nil
	return err
}

// trustHostKey lets the printed ssh line check the machine's key. Without that, ssh asks the user about it.
func (r *Rental) trustHostKey() {
	if key, _ := r.as.Env.Ledger.HostKeys().Get(r.Lease.Account, r.Lease.Instance); key != "" {
		_ = r.Market.sshFiles.Trust(remote.KnownAs(*r.login), key)
	}
}

// dial logs in. A dead host lets that hang, so during an outage the market is asked meanwhile.
func (r *Rental) dial(ctx context.Context, out *lease.Outage) (link agent.Link, err error) {
	target, err := r.target(*r.login)
	if err != nil {
		return nil, err
	}
	if key, err := r.Market.sshFiles.Key(); err == nil { // a full disk must not keep anyone from stopping a machine
		target.Authorize = remote.PublicKey(key.PublicKey())
	}
	dialling, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		link, err = r.as.Env.Connect(dialling, target, r.as.Log.Upload("snipe"))
	}()
	for !out.Since.IsZero() && r.as.Owner.Working() && ctx.Err() == nil {
		select {
		case <-done:
			return link, err
		case <-time.After(r.untilObservation(out)):
		}
		if verdict := r.observeIn(ctx, out); verdict != nil {
			cancel()
			<-done
			if err == nil {
				_ = link.Close() // it is of no use
			}
			return nil, verdict
		}
	}
	<-done
	return link, err
}

// Tend implements [lease.Backend].
func (r *Rental) Tend(ctx context.Context, client agent.Client, update protocol.Update) error {
	switch {
	case update.Gone && r.Lease.Rebooted:
		return step.MachineOff{}
	case update.Quiet():
		r.as.Leaks().Watch(ctx)
		r.Bid().followTariff(ctx, client)
	}
	return nil
}

// Fit gives a spec what the agent has to know of its machine, and notes in the lease what follows from that.
func (r *Rental) Fit(spec *protocol.Spec, facts protocol.Facts) {
	l, traits := r.Lease, r.Market.Traits()
	spec.Instance, spec.Need = l.Instance, gpu.Need{Count: l.GPUs, MemoryMiB: l.MemoryMiB}
	spec.Image = l.Image
	spec.SharedDir, spec.Spot, spec.DiskLasts = traits.SharedDir, l.Preemptible(), traits.DiskLasts
	spec.Limits, spec.Foreign, spec.KeepIfUnfit = r.as.Meter().Of(l), !l.MayStop(), !l.StartedByUs()
	spec.Fresh = l.Ownership == model.Created && !l.Rebooted
	spec.Maintenance, spec.Rehearsal = r.as.Purpose == Fetch, r.as.Purpose == Prepare || l.Ownership == model.Guest && l.GPUs == 0
	if l.Bills() {
		spec.Spent, _ = r.as.Meter().Spent(l.Currency()) // without an exchange rate, only this machine's currency is counted
		spec.PerHour = bidding.Money{Amount: l.PerHour(), Currency: l.Currency()}
	}
	if l.Disposable() {
		spec.DiskPrice = l.Extra
	}
	if traits.CondaDir != "" {
		spec.CondaDir = path.Join(facts.Home, traits.CondaDir)
	}
	if l.Ownership != model.Guest {
		r.givePower(spec, facts)
	}
}

// givePower tells the agent how to stop the machine, and how to start again with it.
func (r *Rental) givePower(spec *protocol.Spec, facts protocol.Facts) {
	l := r.Lease
	if !spec.Maintenance || !spec.Foreign {
		spec.Shutdown = r.Market.shutdownCommand(*r.login, facts)
		if stopper, ok := provider.As[provider.SelfStopper](r.Market.Provider); ok {
			spec.Recall = new(stopper.StopCall(l.Instance))
		}
	}
	if l.Wakes {
		spec.BootScript = r.Market.Traits().BootScript
	}
	// Only an instance that snipe made is known to have been given the key with which it stops itself.
	l.Boot, l.SelfStopping = facts.Boot, spec.Shutdown != "" || spec.Recall != nil && r.madeBySnipe()
}

func (r *Rental) madeBySnipe() bool {
	machine, _ := r.as.Env.Ledger.Machine(r.Lease.Account, r.Lease.Instance) // if that fails, the user is warned for nothing
	return machine.MadeBy != "" || r.as.Pool.Made(r.Lease.Instance, "")
}

// Reject gives a bad machine up. The hunt then goes on without it.
func (r *Rental) Reject(reason *msg.Message) {
	l := r.Lease
	l.Rejected = true
	r.as.Log.MoveLease(model.Stopping)
	l.Delete = r.as.Owner.NeverUsed(l.Instance)
	r.as.Log.Emit(&event.Rejected{Instance: l.Instance, Reason: reason})
}

// Untouched reports whether the machine's owner cannot have put anything on it yet. A stopped instance
// still counts against the account, but one that they have had time to use is not deleted.
func (r *Rental) Untouched() bool {
	const tooSoonToUse = 3 * time.Minute
	age := r.as.Env.Now().Sub(r.Lease.Began)
	neverUp := r.Lease.SSH == "" && age < r.Market.startupTime()
	return r.contact.Ordered && (neverUp || age < tooSoonToUse)
}

// limit is the price limit for the machine's model.
func (r *Rental) limit() (bidding.Limit, error) {
	limit, err := r.as.Limit(r.Market, r.Lease.Spot())
	return limit.For(r.Lease.GPU), err
}
