package market

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// checkFree refuses an instance that another run is using or waiting for.
func (o ownInstances) checkFree(ctx context.Context, m *Market, instance string) error {
	others, err := o.as.otherRunsOn(m, instance)
	for _, other := range others {
		if o.as.Purpose == KeepAlive && onlyWaits(&other, instance) {
			continue
		}
		if o.as.Owner.InUse(ctx, &other) {
			return msg.InstanceInUse.With("instance", instance, "run", other.ID)
		}
	}
	return err
}

// onlyWaits reports whether a run waits for the instance's cards, and would let a boot without them pass.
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
