package pool

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Release deletes the instances that a closed run made. Results that were never collected take force.
func Release(ctx context.Context, env *engine.Env, ref string, force bool) error {
	state, err := findFetchable(env, ref)
	if err != nil {
		return err
	}
	c, leave, err := takeUp(ctx, env, state.ID)
	if err != nil {
		return err
	}
	defer leave()
	if c.Closed.IsZero() {
		return msg.StopIncomplete.With("run", c.Name)
	}
	return c.interruptible(ctx, func(ctx context.Context) error {
		var outcomes []error // an instance that has to stay does not keep the others
		for _, m := range c.markets {
			claims, err := account.Ask(ctx, m.Account, m.Provider.Claims)
			if err != nil {
				return m.Explain(err)
			}
			for _, claim := range claims {
				if made(c.State, claim) {
					outcomes = append(outcomes, m.Explain(c.delete(ctx, m, claim, force)))
				}
			}
		}
		if len(outcomes) == 0 {
			c.show(c.stamp(&event.Notice{Message: msg.NothingToDelete.With("run", c.Name)}))
		}
		return cmp.Or(outcomes...)
	})
}

func (c *controller) delete(ctx context.Context, m *market, claim provider.Claim, force bool) error {
	runs, err := c.env.Ledger.All()
	if err != nil {
		return err
	}
	if !force && c.Job.CloneAfter > 0 { // all that such a run makes are clones
		return msg.CloneHasData.With("clone", claim.ID, "run", c.ID)
	}
	for _, run := range runs {
		if run.Closed.IsZero() && (inUse([]model.State{run}, claim) || slices.Contains(run.Job.Instances, claim.ID)) {
			return msg.InstanceInUse.With("instance", claim.ID, "run", run.ID)
		}
	}
	why := userAsked
	if force {
		why = forced
	}
	switch ok, obstacle := c.mayDelete(ctx, claim.ID, why); {
	case ok:
	case obstacle.run == c.ID && workedOn(c.State, claim.ID) != lastWorked(c.State):
		return msg.EarlierDiskUnsafe.With("instance", claim.ID, "path", obstacle.path)
	case obstacle.path != "":
		return msg.WouldLoseResults.With("instance", claim.ID, "run", obstacle.run, "path", obstacle.path)
	default:
		return msg.CloneHasData.With("clone", claim.ID, "run", c.ID)
	}
	erases := m.traits().StopErases
	if !claim.State.Off() || erases {
		if _, err := c.powerOff(ctx, m, claim.ID, true); err != nil {
			return msg.StillBilling.With("instance", claim.ID, "run", c.Name, "detail", err)
		}
	}
	if !erases {
		if err := m.release(ctx, claim.ID, 3, true); err != nil {
			return msg.ReleaseFailed.With("instance", claim.ID, "detail", err)
		}
	}
	for i := range c.Attempts {
		if a := &c.Attempts[i]; a.Instance == claim.ID {
			a.Release = true
			c.checkWrite(c.env.Ledger.SaveAttempt(c.ID, *a))
		}
	}
	c.checkWrite(c.env.Ledger.ForgetHostKey(m.Name, claim.ID))
	c.notice(msg.Deleted.With("instance", claim.ID))
	return nil
}
