package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Whereabouts is how to log in to a run's machine.
type Whereabouts struct {
	Instance, Dir string
	// Site is set for a server or a cluster's login node, and Target for a rental.
	Site   *account.Site
	Target remote.Target
}

// Locate finds a run's machine.
func Locate(ctx context.Context, env *engine.Env, ref string) (where Whereabouts, err error) {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return where, err
	}
	s, err := loadSession(env.ReadOnly(), known.ID)
	if err != nil {
		return where, err
	}
	defer s.close()
	l := s.run.Pool.Lease()
	place := s.places.Of(l)
	if l == nil || !l.Rented() && (place == nil || place.Host == "") {
		return where, msg.NoMachineYet.With("run", s.run.Name)
	}
	where = Whereabouts{Instance: l.Instance, Dir: s.run.Attempt().Dir}
	if place != nil {
		where.Site = &place.Site
		return where, nil
	}
	where.Target, err = s.accounts.Watch(l).Locate(ctx)
	return where, err
}
