package market

import (
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// deleteTries is how often the deletion of a stopped instance is asked for.
const deleteTries = 3

// SwitchOff stops an instance that no lease holds. The caller has decided that this is wanted, and safe.
func (as *Accounts) SwitchOff(ctx context.Context, m *Market, id string) error {
	if _, err := as.newStop(m, id, true).run(ctx); err != nil {
		return msg.StillBilling.With("instance", id, "run", as.Name, "detail", err)
	}
	return nil
}

// Delete stops one of the pool's instances if need be, and deletes it. The caller has decided that this is safe.
func (as *Accounts) Delete(ctx context.Context, m *Market, instance provider.Claim) error {
	erases := m.Traits().StopErases
	if !instance.State.Off() || erases {
		if err := as.SwitchOff(ctx, m, instance.ID); err != nil {
			return err
		}
	}
	if !erases {
		if err := m.delete(ctx, instance.ID, deleteTries, true); err != nil {
			return msg.ReleaseFailed.With("instance", instance.ID, "detail", err)
		}
	}
	as.Log.CheckWrite(as.Env.Ledger.ChangeMachine(m.Name, instance.ID, func(machine *model.Machine) error { return machine.MarkDeleted(as.Env.Now(), false) }))
	for _, l := range as.Pool.Leases {
		if l.Instance == instance.ID {
			l.Delete = true
			as.Log.CheckWrite(as.Env.Ledger.SaveLease(as.Pool.ID, l))
		}
	}
	as.Log.CheckWrite(as.Env.Ledger.HostKeys().Forget(m.Name, instance.ID))
	as.Log.Notice(msg.Deleted.With("instance", instance.ID))
	return nil
}

// delete deletes an instance, and returns nil once a listing lacks it.
// "Not found" counts as deleted only if wasListed is set, because the market may not know a new instance yet.
func (m *Market) delete(ctx context.Context, id string, tries int, wasListed bool) error {
	releaser, ok := provider.As[provider.Releaser](m.Provider)
	if !ok {
		return msg.Unsupported.With("account", m.Name, "flag", "--then release")
	}
	ctx = ratelimit.For(ctx, ratelimit.Reconcile)
	return retry.Policy{Tries: tries, Pause: m.PollInterval(), MaxPause: 3 * m.PollInterval()}.Do(ctx, func() error {
		err := releaser.Release(ctx, id)
		if alreadyGone := wasListed && errors.Is(err, provider.ErrNotFound); err != nil && !alreadyGone {
			return err
		}
		instances, err := m.Provider.Claims(ctx)
		if _, listed := findInstance(instances, id); err == nil && listed {
			return msg.StillListed.With()
		}
		return err
	})
}
