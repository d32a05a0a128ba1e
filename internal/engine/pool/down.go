package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// DownRequest asks for a named machine to be stopped.
type DownRequest struct {
	Name string
	// Release also deletes it and frees its name. Force allows the loss of results that were never fetched.
	Release, Force bool
}

// Down ends a named machine's jobs, and then its bill.
func Down(ctx context.Context, env *engine.Env, request DownRequest) error {
	n, err := FindNamed(env, request.Name)
	if err != nil {
		return err
	}
	open, err := n.openRuns(env)
	if err != nil {
		return err
	}
	var failures []error // a job that cannot be reached must not keep the machine billing
	for _, run := range open {
		if request.Force {
			failures = append(failures, env.Ledger.StopFlags().AllowErasing(run.ID))
		}
		err := Stop(ctx, env, run.ID)
		if msg.Interrupted.Is(err) {
			return err
		}
		failures = append(failures, err)
	}
	switch err := cmp.Or(failures...); {
	case err != nil:
		return err
	case request.Release:
		return n.release(ctx, env, request.Force)
	case n.Holder == nil:
		return n.stopUnheld(ctx, env)
	}
	return nil
}

// stopUnheld stops a machine that no run holds, if the user has started it on the market's website.
func (n *Named) stopUnheld(ctx context.Context, env *engine.Env) error {
	news := msg.AlreadyDown.With("name", n.Name)
	if !n.Exists() || !n.Lease.Rented() || n.Lease.Erases {
		env.Show(event.Event{Time: env.Now(), Body: &event.Notice{Message: news}})
		return nil
	}
	s, leave, err := takeUp(ctx, env, n.Run.ID)
	if err != nil {
		return err
	}
	defer leave()
	return s.interruptible(ctx, func(ctx context.Context) error {
		m := s.accounts.Named(n.Lease.Account)
		instances, err := account.Ask(ctx, m.Account, m.Provider.Claims)
		if slices.ContainsFunc(instances, func(i provider.Claim) bool { return i.ID == n.Lease.Instance && market.IsOn(i) }) {
			news, err = msg.SwitchedOffByName.With("name", n.Name), s.accounts.SwitchOff(ctx, m, n.Lease.Instance)
		}
		if err == nil {
			s.show(&event.Notice{Message: news})
		}
		return m.Explain(err)
	})
}

// openRuns lists the runs that use the machine or wait for it, in the order in which to stop them: a job before those that it waits for.
func (n *Named) openRuns(env *engine.Env) ([]model.State, error) {
	open, err := env.Ledger.Recent(0)
	return slices.DeleteFunc(open, func(run model.State) bool {
		holds := n.Holder != nil && run.ID == n.Holder.ID
		return !holds && run.Job.Machine != n.Name && (run.Job.Up == nil || run.Name != n.Name)
	}), err
}

// release deletes the machine if snipe has made it, and frees the name.
func (n *Named) release(ctx context.Context, env *engine.Env, force bool) error {
	n, err := namedBy(env, n.Definition)
	if err = cmp.Or(err, env.Ledger.Provisional()); err != nil { // a deletion must be on record
		return err
	}
	switch {
	case !n.Exists():
	case n.Machine.MadeBy != "":
		err = Release(ctx, env, n.Machine.MadeBy, force)
	default:
		env.Show(event.Event{Time: env.Now(), Body: &event.Notice{Message: msg.NotOursToDelete.With("name", n.Name, "instance", n.Lease.Instance)}})
	}
	if err != nil {
		return err
	}
	return env.Ledger.Definitions().Forget(n.Name)
}

// stopGuests ends the jobs that run on a holder's machine, the latest first, so that none starts in the place of another.
// Only an interruption is an error: a job that cannot be reached must not keep the machine billing.
func stopGuests(ctx context.Context, env *engine.Env, holder *model.State) error {
	l := holder.Live()
	if l == nil || !l.Bills() || !l.MayStop() || l.TakesOver != "" {
		return nil
	}
	_, guests, _ := runsOn(env, l)
	for _, guest := range guests {
		if err := Stop(ctx, env, guest.ID); msg.Interrupted.Is(err) || errors.Is(err, context.Canceled) {
			return err
		}
	}
	return nil
}
