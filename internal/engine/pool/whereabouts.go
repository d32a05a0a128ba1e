package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Whereabouts is how to log in to a run's machine.
type Whereabouts struct {
	Instance, Dir string
	// SharedAccount is set for a server or a cluster's login node. Otherwise the machine is a rental.
	SharedAccount *account.SharedAccount
	// Config is the file that has its account.
	Config string
	// Job is the run's. Its variables are known only while the run is open.
	Job job.Job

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

// findWithMachine returns a run. For a machine's name that is the last `snipe up` that got a machine, which a later one may not have.
func findWithMachine(env *engine.Env, ref string) (*model.State, error) {
	n, err := FindNamed(env, ref)
	switch {
	case msg.UnknownMachine.Is(err):
		return env.Ledger.Find(ref)
	case err != nil:
		return nil, err
	case n.Run == nil:
		return nil, msg.MachineIsOff.With("name", n.Name)
	}
	return n.Run, nil
}

// Locate finds a named machine, or a run's. It makes no request.
func Locate(env *engine.Env, ref string) (where Whereabouts, err error) {
	known, err := findWithMachine(env, ref)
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
	where = Whereabouts{Instance: l.Instance, Dir: s.run.Attempt().Dir, Config: s.run.Pool.Config, Job: s.run.Job}
	if place != nil {
		where.SharedAccount = &place.SharedAccount
		return where, nil
	}
	where.watch = s.watchOn(l)
	return where, nil
}

// RememberedLogin returns how a named rental that is on was last logged in to, with its host key. It needs no account:
// an editor runs ssh without the variables that the configuration may refer to.
func (n *Named) RememberedLogin(env *engine.Env) (remote.Target, bool) {
	if n.Holder == nil || n.Holder.Live().Off() {
		return remote.Target{}, false
	}
	l := n.Holder.Live()
	login, known := env.Ledger.Files().Login(n.Holder.Pool.ID, l.Number)
	hostKey, _ := env.Ledger.HostKeys().Get(l.Account, l.Instance) // without it, the address may be a stranger's by now
	return remote.Target{Login: login, HostKey: hostKey}, known && hostKey != ""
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
