package run

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Release deletes the instances that a closed run made. Results that were never collected take force.
func Release(ctx context.Context, env *Env, ref string, force bool) error {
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
		deleted := 0
		for _, m := range c.markets {
			claims, err := account.Ask(ctx, m.Account, m.Provider.Claims)
			for _, claim := range claims {
				if err == nil && made(c.State, claim) {
					err, deleted = c.delete(ctx, m, claim, force), deleted+1
				}
			}
			if err != nil {
				return m.Explain(err)
			}
		}
		if deleted == 0 {
			c.show(c.stamp(&event.Notice{Message: msg.NothingToDelete.With("run", c.Name)}))
		}
		return nil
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
	for _, run := range runs { // a later run may have used it too
		if run.Closed.IsZero() && (inUse([]ledger.State{run}, claim) || slices.Contains(run.Job.Instances, claim.ID)) {
			return msg.InstanceInUse.With("instance", claim.ID, "run", run.ID)
		} else if paths := onlyCopies(&run, claim.ID); !force && len(paths) > 0 {
			return msg.WouldLoseResults.With("instance", claim.ID, "run", run.ID, "path", paths[0])
		}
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
