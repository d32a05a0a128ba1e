package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A named machine is a definition, and the runs of `snipe up` that bear its name. While it is on, the latest of those holds its lease.
// The jobs that run on it are runs of their own, with guests' leases.

// Named is a named machine as the ledger has it.
type Named struct {
	*job.Definition
	// Latest is its last run of `snipe up`. Run is the last that had a machine, and Lease its lease on that. Each may be nil.
	Latest, Run *model.State
	Lease       *model.Lease
	// Machine is zero for a lab server.
	Machine model.Machine
	// Holder is the run that has the rental on, or nil.
	Holder *model.State
}

// FindNamed looks a named machine up. It makes no request.
func FindNamed(env *engine.Env, name string) (*Named, error) {
	def, err := env.Ledger.Definitions().Get(name)
	if err != nil {
		return nil, err
	}
	return namedBy(env, def)
}

func namedBy(env *engine.Env, def *job.Definition) (*Named, error) {
	runs, err := env.Ledger.Named(def.Name)
	if err != nil {
		return nil, err
	}
	n := &Named{Definition: def}
	for _, run := range runs {
		if run.Job.Up == nil || !run.Job.Up.Defined.Equal(def.Created) {
			continue
		}
		n.Latest = cmp.Or(n.Latest, &run)
		if a := run.LastAttempt(func(a *model.Attempt, l *model.Lease) bool { return a.Go || a.Result != nil || l.State != model.Closed }); a != nil {
			n.Run, n.Lease = &run, run.LeaseOf(a)
			break
		}
	}
	if n.Lease == nil || !n.Lease.Rented() {
		return n, nil
	}
	if n.Machine, err = env.Ledger.Machine(n.Lease.Account, n.Lease.Instance); err != nil {
		return nil, err
	}
	n.Holder, _, err = runsOn(env, n.Lease)
	return n, err
}

// Exists reports whether there is a disk to go back to.
func (n *Named) Exists() bool { return n.Lease != nil && n.Machine.State != model.MachineDeleted }

// runsOn returns the open run that has the bill of a lease's machine, if any, and its guests, the latest first.
func runsOn(env *engine.Env, l *model.Lease) (holder *model.State, guests []model.State, err error) {
	open, err := env.Ledger.Recent(0)
	for _, run := range slices.Backward(open) { // of two holders, the earlier answers for the machine until the later has taken over
		switch live := run.Live(); {
		case live == nil || !live.Rented() || live.Account != l.Account || live.Instance != l.Instance:
		case live.Ownership == model.Guest:
			guests = slices.Insert(guests, 0, run)
		case holder == nil && live.Ownership != model.Borrowed || live.StopAllowed && live.TakesOver == "":
			holder = &run
		}
	}
	return holder, guests, err
}

// awaitPrepared returns the machine once no `snipe up` is at work on it.
func (n *Named) awaitPrepared(ctx context.Context, env *engine.Env) (*Named, error) {
	if n.Latest == nil || n.Latest.Outcome != nil {
		return n, nil
	}
	ctx, cancel := engine.UntilCommand(ctx, env.Commands)
	defer cancel()
	for said := false; ; said = true {
		seen := Refresh(ctx, env, n.Latest)
		switch {
		case seen.Outcome != nil:
			return namedBy(env, n.Definition)
		case !seen.Driven && seen.At(model.Ended):
			finishQuietly(ctx, env, seen.ID)
		case !seen.Driven && !seen.At(model.Running):
			return nil, msg.UpUnfinished.With("name", n.Name, "run", seen.ID)
		case !said:
			env.Show(event.Event{Time: env.Now(), Body: &event.Notice{Message: msg.AwaitingUp.With("name", n.Name)}})
		}
		if clock.Sleep(ctx, time.Second) != nil {
			return nil, msg.Interrupted.With()
		}
	}
}

// quietly returns an environment for work on another run, which shows no events and takes no commands.
func quietly(env *engine.Env) *engine.Env {
	quiet := *env
	quiet.Show, quiet.Commands = func(event.Event) {}, nil
	return &quiet
}

// finishQuietly takes the last steps of a run whose job has ended. If it cannot, the run stays as it is.
func finishQuietly(ctx context.Context, env *engine.Env, id string) {
	if s, leave, err := takeUp(ctx, quietly(env), id); err == nil {
		defer leave()
		s.drive(ctx)
	}
}

// refresh asks the market whether a machine that the ledger shows as on still is.
func (n *Named) refresh(ctx context.Context, env *engine.Env) (*Named, error) {
	if n.Holder == nil {
		return n, nil
	}
	seen := Refresh(ctx, env, n.Holder)
	if seen.Stale != nil {
		return nil, msg.MachineUnreachable.With("name", n.Name, "detail", seen.Stale)
	}
	finishCleanup(ctx, env, seen.ID)
	return namedBy(env, n.Definition)
}
