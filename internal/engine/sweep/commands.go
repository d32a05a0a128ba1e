package sweep

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Find returns the sweep that a reference means: by its id or name, or as that of one of its holders. The empty one means the latest run's.
// For a trial it also returns that run. It returns nil for any other run, and for what is not known.
func Find(book *ledger.Ledger, ref string) (sweep *model.Sweep, trial *model.State, err error) {
	run, err := book.Find(ref)
	switch {
	case msg.UnknownRun.Is(err), msg.NoRuns.Is(err):
		sweep, err = book.Sweeps().Find(ref)
		return sweep, nil, err
	case err != nil || run.Job.InSweep.ID == "" || run.Job.Fetches != "" && run.ID == ref:
		return nil, nil, err
	case run.Job.IsTrial():
		trial = run
	}
	sweep, err = book.Sweeps().Find(run.Job.InSweep.ID)
	return sweep, trial, err
}

// reload reads a sweep again, once its lock is held.
func reload(env *engine.Env, known *model.Sweep) (*model.Sweep, error) {
	return env.Ledger.Sweeps().Find(known.ID)
}

// Resume takes a sweep up where it stands, and returns its exit status.
func Resume(ctx context.Context, env *engine.Env, known *model.Sweep, detach bool) (int, error) {
	held, err := lock(ctx, env, known.Name)
	if err != nil {
		return 0, err
	}
	defer held.Close()
	sweep, err := reload(env, known)
	if err != nil {
		return 0, err
	}
	holders, err := holdersOf(env.Ledger, sweep)
	switch {
	case err != nil:
		return 0, err
	case sweep.Outcome == nil || slices.ContainsFunc(holders, atWork):
		return drive(ctx, sharingRequests(env), sweep, detach)
	case sweep.Outcome.Reason != nil:
		return 0, msg.SweepIsOver.With("name", sweep.Name)
	}
	env.Show(event.Event{Time: env.Now(), Run: sweep.ID, Body: &event.Notice{Message: msg.SeeResults.With("name", sweep.Name)}})
	return sweep.Outcome.Status, nil
}

// StopRequest asks for a sweep to be ended.
type StopRequest struct {
	// Release also deletes its machines. Force allows the loss of results that were never fetched.
	Release, Force bool
}

// Stop ends a sweep's trials and its bill, and returns once that is done. If another process drives it, that one does the work.
func Stop(ctx context.Context, env *engine.Env, known *model.Sweep, request StopRequest) error {
	runs, err := env.Ledger.Sweeps().Runs(known.ID)
	if err != nil {
		return err
	}
	open := slices.DeleteFunc(runs, func(run model.State) bool { return !run.Closed.IsZero() })
	news := msg.StoppingRun.With("run", known.Name)
	if known.Outcome != nil && len(open) == 0 {
		news = msg.RunIsOver.With("run", known.Name)
	} else if err := requestStop(env.Ledger.StopFlags(), known, open, request.Force); err != nil {
		return ledger.WriteFailure(err)
	}
	env.Show(event.Event{Time: env.Now(), Run: known.ID, Body: &event.Notice{Message: news}})
	held, err := pool.AwaitLock(ctx, env, lockName(known.Name))
	if err != nil {
		return err
	}
	defer held.Close()
	if err := finishStop(ctx, env, known); err != nil || !request.Release {
		return err
	}
	holders, err := holdersOf(env.Ledger, known)
	outcomes := []error{err, env.Ledger.Provisional()} // a deletion must be on record
	for _, holder := range holders {
		if cmp.Or(outcomes[:2]...) == nil && holder.Pool.Order != nil { // one that has to stay does not keep the others
			outcomes = append(outcomes, pool.Release(ctx, env, holder.ID, request.Force))
		}
	}
	return cmp.Or(outcomes...)
}

func requestStop(flags ledger.StopFlags, sweep *model.Sweep, open []model.State, force bool) error {
	errs := []error{flags.RequestStop(lockName(sweep.Name))}
	for _, run := range open {
		if force {
			errs = append(errs, flags.AllowErasing(run.ID))
		}
		errs = append(errs, flags.RequestStop(run.ID))
	}
	return errors.Join(errs...)
}

// finishStop does what the process that had the lock, if any, has left.
func finishStop(ctx context.Context, env *engine.Env, known *model.Sweep) error {
	sweep, err := reload(env, known)
	if err != nil {
		return err
	}
	holders, err := holdersOf(env.Ledger, sweep)
	if err != nil {
		return err
	}
	if sweep.Outcome != nil && !slices.ContainsFunc(holders, func(holder model.State) bool { return holder.Closed.IsZero() }) {
		return endTrips(ctx, env, sweep)
	}
	_, err = drive(ctx, env, sweep, false)
	return err
}

// endTrips stops the machines that an earlier process started only to fetch from them. The caller holds the sweep's lock.
func endTrips(ctx context.Context, env *engine.Env, sweep *model.Sweep) error {
	runs, err := env.Ledger.Sweeps().Runs(sweep.ID)
	for _, run := range runs {
		if run.Closed.IsZero() && run.Job.Trials == nil {
			err = cmp.Or(err, pool.Stop(ctx, env, run.ID))
		}
	}
	return err
}

// StopTrial ends one trial that is running. The sweep goes on.
func StopTrial(ctx context.Context, env *engine.Env, sweep *model.Sweep, trial *model.State) error {
	trials, err := env.Ledger.Sweeps().Trials(sweep.ID)
	at := slices.IndexFunc(trials, func(t *model.Trial) bool { return sweep.RunID(t) == trial.ID && t.State == model.TrialRunning })
	if err != nil || at < 0 {
		return cmp.Or[error](err, msg.RunIsOver.With("run", trial.Name))
	}
	holder, err := env.Ledger.Find(trials[at].Holder)
	if err != nil {
		return err
	}
	env.Show(event.Event{Time: env.Now(), Run: trial.ID, Body: &event.Notice{Message: msg.StoppingRun.With("run", trial.Name)}})
	post, _ := pool.PostOf(holder)
	return pool.Visit(ctx, env, post, func(client agent.Client) error {
		client.Trial = trial.Folder(trial.Attempt())
		return client.Ask(ctx, protocol.Stop)
	})
}

// Fetch brings home the results of the trials that have ended. It may start stopped machines for that, and begins no trial.
func Fetch(ctx context.Context, env *engine.Env, known *model.Sweep) error {
	held, err := lock(ctx, env, known.Name)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := endTrips(ctx, env, known); err != nil {
		return err
	}
	err = survey{env: env, collects: true}.run(ctx, known, func(b *board, holder *model.State) error {
		w := b.newWorker(holder.ID)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for {
				select {
				case command := <-env.Commands:
					w.command(command)
				case <-ctx.Done():
					return
				}
			}
		}()
		return w.settleAfter(ctx, holder, func() bool { return true })
	})
	holders, holdersErr := holdersOf(env.Ledger, known)
	if err = cmp.Or(err, holdersErr); err != nil {
		return err
	}
	for _, holder := range holders {
		if has, _ := env.Ledger.Sweeps().HasTrialsOn(&holder); has && holder.Outcome != nil {
			return msg.TrialsUnfetched.With("name", known.Name)
		}
	}
	env.Show(event.Event{Time: env.Now(), Run: known.ID, Body: &event.Notice{Message: msg.SeeResults.With("name", known.Name)}})
	return nil
}
