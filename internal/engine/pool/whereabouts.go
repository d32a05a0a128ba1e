package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Whereabouts is how to log in to a run's machine.
type Whereabouts struct {
	Instance, Dir string
	// Site is set for a server or a cluster's login node, and Target for a rental.
	Site   *account.Site
	Target remote.Target
}

// Locate finds a run's machine.
func Locate(ctx context.Context, env *engine.Env, ref string) (Whereabouts, error) {
	state, err := env.Ledger.Find(ref)
	if err != nil {
		return Whereabouts{}, err
	}
	c, err := reopen(env.ReadOnly(), state.ID)
	if err != nil {
		return Whereabouts{}, err
	}
	defer c.close()
	a := c.Attempt()
	s := c.seatOf(a)
	if a == nil || a.Claim != 0 && (s == nil || s.Host == "") {
		return Whereabouts{}, msg.NoMachineYet.With("run", c.Name)
	}
	where := Whereabouts{Instance: a.Instance, Dir: a.Dir}
	if s != nil {
		where.Site = &s.Site
		return where, nil
	}

	claims, err := c.marketNamed(a.Account).Provider.Claims(ctx)
	if err != nil {
		return where, c.marketNamed(a.Account).Explain(err)
	}
	claim, _ := findClaim(claims, a.Instance)
	if claim.State != provider.Running {
		return where, msg.MachineNotOn.With("instance", a.Instance)
	}
	where.Target, err = c.target(claim.Login)
	return where, err
}
