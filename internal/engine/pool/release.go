package pool

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Release deletes the instances that a closed run made. Results that were never collected take force.
func Release(ctx context.Context, env *engine.Env, ref string, force bool) error {
	known, err := findFetchable(env, ref)
	if err != nil {
		return err
	}
	s, leave, err := takeUp(ctx, env, known.ID)
	if err != nil {
		return err
	}
	defer leave()
	if s.run.Closed.IsZero() {
		return msg.StopIncomplete.With("run", s.run.Name)
	}
	why := userAsked
	if force {
		why = forced
	}
	return s.interruptible(ctx, func(ctx context.Context) error { return disks{session: s.session}.deleteAll(ctx, why) })
}

func (d disks) deleteAll(ctx context.Context, why grounds) error {
	var outcomes []error // an instance that has to stay does not keep the others
	for _, m := range d.accounts.All {
		instances, err := account.Ask(ctx, m.Account, m.Provider.Claims)
		if err != nil {
			return m.Explain(err)
		}
		for _, instance := range instances {
			if d.run.Pool.Owns(instance.ID, instance.Name) {
				outcomes = append(outcomes, m.Explain(d.delete(ctx, m, instance, why)))
			}
		}
	}
	if len(outcomes) == 0 {
		d.show(&event.Notice{Message: msg.NothingToDelete.With("run", d.run.Name)})
	}
	return cmp.Or(outcomes...)
}

// deleteIfUntouched deletes a machine that holds nothing unique, unless someone has started it since that lease.
func (d disks) deleteIfUntouched(ctx context.Context, m *market.Market, last *model.Lease) error {
	instances, err := account.Ask(ctx, m.Account, m.Provider.Claims)
	if err != nil {
		return m.Explain(err)
	}
	for _, instance := range instances {
		if instance.ID == last.Instance && instance.State.Off() && !instance.StartedAt.After(last.StartedAt) {
			return m.Explain(d.delete(ctx, m, instance, replaced))
		}
	}
	return msg.TouchedSince.With("instance", last.Instance)
}

func (d disks) delete(ctx context.Context, m *market.Market, instance provider.Claim, why grounds) error {
	id := instance.ID
	if why != forced && d.run.Job.CloneAfter > 0 { // all that such a run makes are clones
		return msg.CloneHasData.With("clone", id, "run", d.run.ID)
	}
	open, err := d.env.Ledger.Recent(0)
	if err != nil {
		return err
	}
	for _, other := range open {
		if uses(&other, instance) || slices.Contains(other.Job.Instances, id) {
			return msg.InstanceInUse.With("instance", id, "run", other.ID)
		}
	}
	switch ok, obstacle := d.mayDelete(ctx, id, why); {
	case ok:
		return d.accounts.Delete(ctx, m, instance)
	case obstacle.run == d.run.ID && attempt.WorkedOn(d.run, id) != d.run.LastWorked():
		return msg.EarlierDiskUnsafe.With("instance", id, "path", obstacle.path)
	case obstacle.path != "":
		return msg.WouldLoseResults.With("instance", id, "run", obstacle.run, "path", obstacle.path)
	}
	return msg.CloneHasData.With("clone", id, "run", d.run.ID)
}
