package sweep

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Request asks for a sweep.
type Request struct {
	// Job has been settled, which has given its Trials.
	Job    job.Job
	Trials []params.Values
}

// lockName names a sweep's lock and its stop flag.
// It goes by the sweep's name and not its id, so that two commands cannot begin the same sweep.
func lockName(name string) string { return "sweep-" + name }

// lock makes this process the only one that drives the sweep of that name.
func lock(ctx context.Context, env *engine.Env, name string) (io.Closer, error) {
	held, err := pool.LockRun(ctx, env, lockName(name))
	if msg.RunIsDriven.Is(err) {
		err = msg.RunIsDriven.With("run", name)
	}
	return held, err
}

// sharingRequests returns an environment in which the holders share their polls and their cached answers.
func sharingRequests(env *engine.Env) *engine.Env {
	shared := *env
	shared.SharedPolls, shared.Cache = cmp.Or(env.SharedPolls, &hunt.SharedPolls{}), cmp.Or(env.Cache, &account.Cache{})
	return &shared
}

// DryRun runs preflight, and shows what the first machine would be.
func DryRun(ctx context.Context, env *engine.Env, request Request) error {
	_, err := pool.PrepareSweep(ctx, env, request.Job, request.Trials[0], true)
	return err
}

// Start sees a sweep through, and returns its exit status. If its name has been used for the same command, it runs only what is unfinished or new.
func Start(ctx context.Context, env *engine.Env, request Request) (int, error) {
	env = sharingRequests(env)
	held, err := lock(ctx, env, request.Job.Name)
	if err != nil {
		return 0, err
	}
	defer held.Close()
	s := &start{env: env, Request: request}
	if err := s.findEarlier(ctx); err != nil {
		return 0, err
	}
	toRun := s.merge()
	if toRun == 0 && !s.underWay {
		s.say(&event.Notice{Message: msg.SweepIsDone.With("name", request.Job.Name)})
		return 0, nil
	}
	s.say(&event.Notice{Message: msg.SweepBegins.With("name", s.Job.Name, "count", toRun, "total", len(s.Trials), "machines", s.Job.Sweep.Machines)})
	if err := cmp.Or(s.prepare(ctx), ctx.Err()); err != nil {
		return 0, err
	}
	if err := s.save(); err != nil {
		return 0, ledger.WriteFailure(err)
	}
	if env.Entered != nil {
		env.Entered(s.sweep.ID)
	}
	return drive(ctx, env, s.sweep, request.Job.Detach)
}

func drive(ctx context.Context, env *engine.Env, sweep *model.Sweep, detach bool) (int, error) {
	b, err := openBoard(env, sweep)
	if err != nil {
		return 0, err
	}
	defer b.close()
	return newCoordinator(b, detach).drive(ctx)
}

// start is one call of [Start].
type start struct {
	Request
	env *engine.Env
	// sweep is nil until there is one to carry on, or preflight has made one. underWay is set if it has a holder at work.
	sweep    *model.Sweep
	trials   []*model.Trial
	underWay bool
}

func (s *start) say(body event.Body) { s.env.Show(event.Event{Time: s.env.Now(), Body: body}) }

// findEarlier finds the sweep that this one carries on.
func (s *start) findEarlier(ctx context.Context) error {
	book, name := s.env.Ledger, s.Job.Name
	earlier, err := book.Sweeps().Find(name)
	if earlier == nil || earlier.Name != name {
		return err
	}
	holders, err := holdersOf(book, earlier)
	if err != nil {
		return err
	}
	for _, holder := range holders {
		s.underWay = s.underWay || atWork(holder) && pool.Refresh(ctx, s.env, &holder).Outcome == nil
	}
	trials, err := book.Sweeps().Trials(earlier.ID)
	hasResults := slices.ContainsFunc(trials, func(t *model.Trial) bool { return t.State.Finished() || t.State.OnMachine() })
	switch same := earlier.Run.Job.Fingerprint() == s.Job.Fingerprint(); {
	case err != nil:
		return err
	case same && !s.Job.Fresh:
		s.sweep, s.trials = earlier, trials
	case s.underWay:
		return msg.SweepUnderWay.With("name", name)
	case hasResults && !s.Job.Fresh:
		return msg.SweepOtherCommand.With("name", name)
	}
	return nil
}

// merge adds the trials that are new, and lets those that have not finished wait again. It returns how many of those asked for are left.
func (s *start) merge() (toRun int) {
	known, folders := map[string]*model.Trial{}, map[string]bool{}
	for _, t := range s.trials {
		known[t.Values.Key()], folders[strings.ToLower(t.Folder)], t.Dropped = t, true, true
	}
	for _, values := range s.Trials {
		t := known[values.Key()]
		if t == nil {
			t = &model.Trial{Number: len(s.trials) + 1, Values: values, State: model.TrialWaiting}
			t.Folder = values.FolderName(folders[strings.ToLower(values.FolderName(false))]) // a disk may ignore case
			s.trials, folders[strings.ToLower(t.Folder)] = append(s.trials, t), true
		}
		if t.State == model.TrialFailed || t.State == model.TrialStopped {
			_ = t.MoveTo(model.TrialWaiting) // its table allows that
		}
		if t.Dropped = false; !t.State.Finished() {
			toRun++
		}
	}
	return toRun
}

// prepare runs preflight. A sweep that is under way has passed it, and takes only the new budget and the settings of the sweep itself.
func (s *start) prepare(ctx context.Context) error {
	j := &s.Job
	if unused := s.Trials[0].Unused(slices.Concat(j.Command, j.Env, []string{j.Setup, j.Script})...); len(unused) > 0 {
		s.say(&event.Warning{Message: msg.ParamsUnused.With("names", unused, "variable", params.Variable(unused[0]))})
	}
	if s.underWay {
		own := &s.sweep.Run.Job
		own.Budget, own.Sweep, own.Private, s.sweep.Trials.Goal = j.Budget, j.Sweep, j.Private, j.Sweep.Goal()
		return nil
	}
	prepared, err := pool.PrepareSweep(ctx, s.env, *j, s.Trials[0], false)
	if err != nil {
		return err
	}
	if s.sweep != nil {
		prepared.ID, prepared.Created = s.sweep.ID, s.sweep.Created
	}
	s.sweep = prepared
	return nil
}

func (s *start) save() error {
	book := s.env.Ledger
	s.sweep.Outcome, s.sweep.Run.Job.NoSecrets = nil, !s.sweep.Run.Job.HasSecrets()
	if err := cmp.Or(book.StopFlags().RefuseStop(lockName(s.sweep.Name)), book.Files().SavePrivate(s.sweep.ID, s.sweep.Run.Job.Private)); err != nil {
		return err
	}
	return book.Sweeps().Save(s.sweep, s.trials...)
}
