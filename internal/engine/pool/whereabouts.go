package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Whereabouts is how to log in to a run's machine.
type Whereabouts struct {
	Instance, Dir string
	// SharedAccount is set for a server or a cluster's login node. Otherwise the machine is a rental.
	SharedAccount *account.SharedAccount

	watch *market.Watch
}

// LogIn logs in to a rental with dial. It asks the market only if the remembered login fails.
func (w Whereabouts) LogIn(ctx context.Context, dial func(context.Context, remote.Target) error) error {
	if target, ok := w.watch.Remembered(); ok && dial(ctx, target) == nil {
		return nil
	}
	target, err := w.watch.Locate(ctx)
	if err != nil {
		return err
	}
	return dial(ctx, target)
}

// Locate finds a run's machine. It makes no request.
func Locate(env *engine.Env, ref string) (where Whereabouts, err error) {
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
		where.SharedAccount = &place.SharedAccount
		return where, nil
	}
	where.watch = s.watchOn(l)
	return where, nil
}

// watchOn returns a watch on a lease's machine. Once the lease is closed, the login is known only to the run that holds the machine now.
func (s *session) watchOn(l *model.Lease) *market.Watch {
	if holder := s.holderAfter(l); holder != nil {
		return s.accounts.WatchOf(holder)
	}
	return s.accounts.Watch(l)
}

// holderAfter returns the run that has the machine of a closed lease on, or nil.
func (s *session) holderAfter(l *model.Lease) *model.State {
	if l == nil || l.State != model.Closed || !l.Rented() {
		return nil
	}
	holder, _, _ := runsOn(s.env, l) // without it, the market is asked
	if holder == nil || holder.Live().Off() || holder.Live().Boot == "" || s.accounts.Named(l.Account) == nil {
		return nil
	}
	return holder
}
