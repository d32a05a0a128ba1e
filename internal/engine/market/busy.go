package market

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// This file keeps two runs on this computer off one instance.

// CheckInstancesLocally refuses, without a request, instances that no market can start or that other runs all have.
func (as *Accounts) CheckInstancesLocally(ctx context.Context) error {
	if len(as.Request.Instances) == 0 {
		return nil
	}
	err := as.KeepThoseThatPass(ctx, func(_ context.Context, m *Market) error { return m.checkStarts() })
	if err != nil {
		return err
	}
	var first error
	for _, ref := range as.Request.Instances {
		var inUse error
		for _, m := range as.All {
			inUse = cmp.Or(inUse, as.checkFree(ctx, m, as.knownID(m, ref)))
		}
		if inUse == nil {
			return nil
		}
		first = cmp.Or(first, inUse)
	}
	return first
}

func (m *Market) checkStarts() error {
	if !provider.Has[provider.Starter](m.Provider) {
		return msg.Unsupported.With("account", m.Name, "flag", "--instance")
	}
	return nil
}

// instanceIDs maps the names of instances to the ids that they lately had.
func (as *Accounts) instanceIDs(m *Market) ledger.Cache {
	return ledger.Cache{Ledger: as.Env.Ledger, Account: m.Limiter.Account + " instance ", Now: as.Env.Now}
}

// knownID returns ref itself if it is no name that a run has lately used.
func (as *Accounts) knownID(m *Market, ref string) string {
	id, _ := as.instanceIDs(m).Get(ref)
	return cmp.Or(string(id), ref)
}

// checkFree refuses an instance that another run is using. It also refuses one that another run waits for, unless this run has a choice.
func (as *Accounts) checkFree(ctx context.Context, m *Market, instance string) error {
	others, err := as.otherRunsOn(m, instance)
	for _, other := range others {
		keepAliveMayPass := as.Purpose == KeepAlive && onlyWaits(&other, instance)
		mayWaitToo := len(as.Request.Instances) > 1 && !hasTaken(&other, instance)
		if !keepAliveMayPass && !mayWaitToo && as.Owner.InUse(ctx, &other) {
			return msg.InstanceInUse.With("instance", instance, "run", other.ID)
		}
	}
	return err
}

// takenByAnother reports whether another run has ordered an instance, works on it, is stopping it, or has kept it on since this run began.
func (as *Accounts) takenByAnother(m *Market, instance provider.Claim) bool {
	others, _ := as.otherRunsOn(m, instance.ID) // if the ledger cannot be read, the hunt may still take the instance
	return slices.ContainsFunc(others, func(other model.State) bool {
		switch l := other.Live(); {
		case !hasTaken(&other, instance.ID):
			return false
		case other.Outcome == nil || l == nil:
			return true
		case l.State.Kept():
			return IsOn(instance) && !slices.Contains(as.Pool.AlreadyOn, instance.ID)
		}
		// Until the other run has confirmed its stop, it may send the stop again, even to an instance that is listed as off.
		return as.isDriven(other.ID)
	})
}

// isDriven reports whether a process is at work on a run.
func (as *Accounts) isDriven(run string) bool {
	lock, err := as.Env.Ledger.Files().TryLock(run)
	if lock != nil {
		_ = lock.Close() // it ends with the process at the latest
	}
	return lock == nil && err == nil
}

// hasTaken reports whether a run that names the instance holds a machine or has ordered this one, as opposed to only waiting.
func hasTaken(run *model.State, instance string) bool {
	return run.Live() != nil || run.Pool.HasPendingOrder() && run.Pool.Order.Instance == instance
}

// onlyWaits reports whether a run is only waiting for the instance's cards, and would not restart it if it were on without a GPU.
func onlyWaits(run *model.State, instance string) bool {
	mayRestart := run.Job.AllowRestart || slices.Contains(run.Pool.MayRestart, instance)
	return run.Live() == nil && !run.Pool.HasPendingOrder() && !mayRestart
}

// otherRunsOn returns the other open runs that use an instance or wait for it.
func (as *Accounts) otherRunsOn(m *Market, instance string) ([]model.State, error) {
	runs, err := as.Env.Ledger.Recent(0)
	return slices.DeleteFunc(runs, func(run model.State) bool {
		uses := slices.Contains(run.Job.Instances, instance)
		if l := run.Live(); l != nil {
			uses = l.Instance == instance && l.Rented() || l.Clone.Of == instance && !l.Clone.Adopted
		}
		return run.Pool.ID == as.Pool.ID || !slices.Contains(run.Pool.Markets, m.Name) || !uses
	}), err
}

// unlessTaken calls record, which writes the found machine down as this pool's, unless another run has just taken the same instance.
// It reports whether the pool now has the machine.
func (o Orders) unlessTaken(ctx context.Context, m *Market, find hunt.Find, record func() error) (bool, error) {
	if find.Claim != nil {
		end, err := m.Question("take "+find.Claim.ID).Turn(ctx, nil)
		if err != nil {
			return false, err
		}
		defer end()
		if o.as.takenByAnother(m, *find.Claim) {
			return false, nil
		}
	}
	err := o.as.Owner.Admit(ctx, m, o.as.RentalOf(find), record)
	if errors.Is(err, ErrNotYet) {
		return false, clock.Sleep(ctx, m.PollInterval())
	}
	return err == nil, err
}

// hostsOfOwnBids returns the hosts on which this computer's other runs hold a spot machine, or have bid for one.
// A market offers those cards to any higher bid, so an order there could take them from the user's own job.
func (as *Accounts) hostsOfOwnBids() (hosts []string) {
	if !as.Request.Spot || len(as.Request.Instances) > 0 {
		return nil
	}
	open, _ := as.Env.Ledger.Recent(0) // if the ledger cannot be read, we may outbid our own run
	for _, other := range open {
		switch l := other.Live(); {
		case other.Pool.ID == as.Pool.ID:
		case l != nil && l.Spot():
			hosts = append(hosts, l.Host)
		case other.Pool.HasPendingOrder() && other.Pool.Order.Spot():
			hosts = append(hosts, other.Pool.Order.Host)
		}
	}
	return hosts
}
