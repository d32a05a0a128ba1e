package pool

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// RefreshDisks asks the markets whether the priced disks that those runs have left still exist. An account that cannot be asked is passed to unchecked.
func RefreshDisks(ctx context.Context, env *engine.Env, runs []model.State, unchecked func(*msg.Message)) {
	Leftovers(ctx, env, slices.DeleteFunc(slices.Clone(runs), func(run model.State) bool {
		return !slices.ContainsFunc(run.Pool.Leases, func(l *model.Lease) bool {
			return l.Made() && !l.Extra.IsZero() && isStopped(env, l)
		})
	}), unchecked)
}

func isStopped(env *engine.Env, l *model.Lease) bool {
	machine, _ := env.Ledger.Machine(l.Account, l.Instance) // one that cannot be read is not asked about
	return machine.State == model.MachineOff
}

// noteDisks takes a complete listing of an account for the stopped machines that those runs have made there.
// One that is missing has been deleted by hand, unless the listing may be another account's. Best effort: the next listing does it again.
func noteDisks(env *engine.Env, runs []model.State, opened *account.Account, instances []provider.Claim) {
	identity, now := opened.Limiter.Account, env.Now()
	for _, run := range runs {
		for _, l := range run.Pool.Leases {
			if l.Account != opened.Name || !l.Made() || l.Delete || !isStopped(env, l) {
				continue
			}
			listed := slices.ContainsFunc(instances, func(instance provider.Claim) bool { return instance.ID == l.Instance })
			_ = env.Ledger.ChangeMachine(l.Account, l.Instance, func(machine *model.Machine) error {
				switch {
				case machine.State != model.MachineOff:
				case listed: // the disk of a machine that the first release stopped is counted from now on
					machine.Identity, machine.DiskPrice = identity, machine.DiskPrice.Or(l.Extra)
					machine.BeginStop(run.Pool.ID, l.GPU, now)
				case machine.Identity == identity:
					return machine.MarkDeleted(now, true)
				}
				return nil
			})
		}
	}
}
