package pool

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// FetchRequest says what `snipe fetch` brings. Empty fields mean what the run itself would have done.
type FetchRequest struct {
	Run string
	// Path is relative to the job's folder, and To is a folder here.
	Path, To string
}

// Fetch brings a run's results home, from wherever that costs least, and returns the exit status.
// Starting a machine for it is a run of its own, with all of a run's care for the bill.
func Fetch(ctx context.Context, env *engine.Env, request FetchRequest) (int, error) {
	known, err := findFetchable(env, request.Run)
	if err != nil {
		return 0, err
	}
	now := Refresh(ctx, env, known)
	isOff := now.Live() != nil && now.Live().Off()
	// With no store, only the disk can tell whether the job of a machine that is off has ended.
	if isOff && !now.Driven && !now.Attempt().StoreOutlives {
		if err := Stop(ctx, env, known.ID); err != nil {
			return 0, err
		}
	}
	trip, done, err := fetchCheaply(ctx, env, known.ID, request)
	switch {
	case err != nil && (!done || !attempt.FoundEmpty(err)):
		return 0, err
	case !done:
		return StartWith(ctx, env, trip, known.Pool.Config)
	}
	// The job may have ended during the fetch, and a machine that is off may have more than the store.
	if hasEnded(now.State) && !isOff {
		markCollected(env, known.ID, trip.Output, err)
	}
	return 0, cmp.Or(err, afterFetch(ctx, env, known.ID, trip.Output))
}

// afterFetch finishes a run that stayed open only because that path had not been fetched.
// Its delivery step brings home, or reports, whatever else is missing.
func afterFetch(ctx context.Context, env *engine.Env, id, path string) error {
	lock, _ := env.Ledger.Files().TryLock(id) // without it, another process drives the run
	if lock == nil {
		return nil
	}
	s, leave, err := superviseUnder(lock, env, id)
	if err != nil {
		return err
	}
	defer leave()
	nothingLeftToFetch := s.run.At(model.Ended) && (path == s.run.Job.Output || !s.hasOutputToFetch())
	if nothingLeftToFetch && isLastResult(s.session) && s.checkAccount(ctx) == nil {
		s.drive(ctx)
	} else if reminder := (Refreshed{State: s.run}).NeedsAHand(); reminder != nil {
		s.show(&event.Warning{Message: reminder})
	}
	return nil
}

// isLastResult reports whether the live job, which has ended, is certain to have no further attempt.
func isLastResult(s *session) bool {
	return !goesOn(s) && !s.hasMoved() && s.run.Attempt().Result.Ending != event.Terminated
}

// findFetchable returns the run that ref names, or the one that it is fetching from.
func findFetchable(env *engine.Env, ref string) (*model.State, error) {
	state, err := env.Ledger.Find(ref)
	if err == nil && state.Job.Fetches != "" {
		return env.Ledger.Find(state.Job.Fetches)
	}
	return state, err
}

// hasEnded reports whether the run's job will write nothing more.
func hasEnded(run *model.State) bool {
	if run.Outcome != nil {
		return true
	}
	if run.Live() == nil || run.Attempt().Result == nil {
		return false
	}
	return !slices.Contains([]event.Ending{event.TimeLimit, event.Terminated, event.Moved}, run.Attempt().Result.Ending)
}

// markCollected records that a path has been brought home, if the job had ended and the fetch missed nothing. failure is the fetch's error.
// An empty path counts as collected only for a job that failed: one that succeeded may have put its results elsewhere on the disk.
func markCollected(env *engine.Env, run, path string, failure error) {
	amend(env, run, func(state *model.State) {
		a := state.LastWorked()
		failed := a != nil && a.Result != nil && !a.Result.Succeeded()
		nothingIsMissing := failure == nil || failed && attempt.FoundEmpty(failure)
		if hasEnded(state) && nothingIsMissing && !attempt.Collected(state, path) {
			state.Collected = append(state.Collected, path)
		}
	})
}

// fetcher brings a run's results home without starting anything. Another process may be driving the run, so it records nothing.
type fetcher struct {
	*session
	// worked is the last attempt whose job began, or nil, and held its lease.
	worked *model.Attempt
	held   *model.Lease
}

// fetchCheaply tries the store, and a machine that is on anyway. If neither will do, trip is the job that starts the machine.
func fetchCheaply(ctx context.Context, env *engine.Env, id string, request FetchRequest) (trip job.Job, done bool, err error) {
	s, err := loadSession(env.ReadOnly(), id)
	if err != nil {
		return trip, false, err
	}
	defer s.close()
	f := fetcher{s, s.run.LastWorked(), s.run.LeaseOf(s.run.LastWorked())}
	if trip, err = f.trip(request); err != nil || trip.Output == "" {
		return trip, false, err
	}
	reachable := f.reachable()
	hasDisk := reachable != nil || len(trip.Instances) > 0 && !s.run.EndedBy(model.DiskDeleted)
	if done, err := f.fromStore(ctx, &trip, hasDisk); done || err != nil {
		return trip, done, err
	}
	switch {
	case !hasDisk:
		return trip, false, msg.NoDiskLeft.With("run", s.run.Name)
	case reachable == nil:
		return trip, false, nil
	}
	return trip, true, f.fromMachine(ctx, &trip, reachable)
}

// reachable returns the attempt whose folder can be read without starting a machine, or nil.
func (f fetcher) reachable() *model.Attempt {
	if l := f.run.Live(); l != nil && !l.Off() && f.run.Attempt().Dir != "" {
		if !hasEnded(f.run) || attempt.HasLastWork(f.run, l.Instance) {
			return f.run.Attempt()
		}
	}
	if f.places.Of(f.held) != nil || f.holderAfter(f.held) != nil {
		return f.worked
	}
	return nil
}

// trip returns the job that starts the run's last machine in order to fetch from it.
func (f fetcher) trip(request FetchRequest) (job.Job, error) {
	own, checkpoints := &f.run.Job, attempt.CheckpointPath(f.run)
	base := cmp.Or(own.Workdir, own.Cwd)
	j := job.Job{Fetches: f.run.ID, Request: job.Request{Timeout: time.Hour}}
	j.Output = path.Clean(filepath.ToSlash(cmp.Or(request.Path, own.Output, checkpoints)))
	j.OutputTo = cmp.Or(request.To, job.LandingPlace(base, j.Output))
	if request.Path+own.Output+own.Checkpoint == "" {
		j.Output = ""
		if f.worked == nil || !f.worked.LogCut { // with no path to fetch, start the machine only to get the missing end of the log
			return j, msg.NothingToFetch.With("run", f.run.Name)
		}
	}
	if f.worked == nil {
		return j, nil
	}
	// A last checkpoint that was meant for the store and did not get there comes with the results.
	missedStore := f.worked.StoreOutlives && slices.Contains(attempt.OnlyCopies(f.run, f.held.Instance), checkpoints)
	if _, included := protocol.Below(j.Output, checkpoints); missedStore && request.Path == "" && !included && checkpoints != "." {
		j.Rescue, j.RescueTo = checkpoints, job.LandingPlace(cmp.Or(request.To, base), checkpoints)
	}
	if l := f.held; l.Rented() && !l.Delete {
		j.On, j.Instances, j.RemoteDir, j.Spot = []string{l.Account}, []string{l.Instance}, f.worked.Dir, l.Spot()
		j.Notify, j.MaxPrice, j.Tariff = own.Notify, own.MaxPrice, own.Tariff
		if own.HasDeadline() && !l.Spot() {
			j.Request = j.OnDemand()
		}
	}
	return j, nil
}

// fromStore restores the results from the store, and reports whether that completes the fetch.
// A copy from before the job's last save is used only if there is no disk to read instead.
func (f fetcher) fromStore(ctx context.Context, trip *job.Job, hasDisk bool) (done bool, err error) {
	found, err := f.work.Results.FindStored(ctx, trip.Output)
	live := f.run.Live()
	// A spot machine that is off in the middle of its run would start its job again.
	hasDisk = hasDisk && (live == nil || !live.Off())
	if found.Exists() && !found.Complete && (live == nil || !hasDisk) {
		f.log.Warn(msg.StoreIsBehind.With("path", trip.Output, "time", found.Saved.Local()))
	}
	storeHasEverything := found.Complete && trip.Rescue == ""
	if err == nil && found.Exists() && (storeHasEverything || !hasDisk) {
		err = f.work.Results.Restore(ctx, found, trip.OutputTo)
		done = err == nil
	}
	if err == nil {
		return done, nil
	}
	problem := msg.RestoreFailed.With("name", f.run.Name, "detail", err)
	if !hasDisk || ctx.Err() != nil {
		return false, problem
	}
	f.log.Warn(problem)
	return false, nil
}

func (f fetcher) fromMachine(ctx context.Context, trip *job.Job, a *model.Attempt) error {
	l := f.run.LeaseOf(a)
	from := attempt.Source{Instance: l.Instance, Dir: a.Dir, Path: trip.Output}
	client, err := f.connect(ctx, l)
	if err != nil {
		return from.NotFetched(err)
	}
	defer client.Link.Close()
	if err := f.work.Results.Fetch(ctx, attempt.Connected(client), 0, from, trip.OutputTo, true); err != nil {
		return from.NotFetched(err)
	}
	return nil
}

func (f fetcher) connect(ctx context.Context, l *model.Lease) (agent.Client, error) {
	if l.Rented() {
		return f.watchOn(l).ConnectOnce(ctx)
	}
	return queue.Turn{Place: f.places.Of(l), Lease: l}.Connect(ctx, new(lease.Outage))
}
