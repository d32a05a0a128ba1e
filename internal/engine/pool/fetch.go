package pool

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/engine"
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
	state, err := findFetchable(env, request.Run)
	if err != nil {
		return 0, err
	}
	// With no store, only the disk can tell whether the job of a machine that is off has ended.
	now := Refresh(ctx, env, state)
	if !now.Driven && now.Live() != nil && !now.Live().OffSince.IsZero() && !now.Live().Outlived {
		if err := Stop(ctx, env, state.ID); err != nil {
			return 0, err
		}
	}
	errand, done, err := fetchCheaply(ctx, env, state.ID, request)
	switch {
	case err != nil && (!done || !foundEmpty(err)):
		return 0, err
	case !done:
		return start(ctx, env, errand, false, state.Config)
	}
	// The job may have ended during the fetch, and a machine that is off may have more than the store.
	if hasEnded(now.State) && (now.Live() == nil || now.Live().OffSince.IsZero()) {
		markCollected(env, state.ID, errand.Output, err)
	}
	return 0, cmp.Or(err, afterFetch(ctx, env, state.ID, errand.Output))
}

// afterFetch lets a run end that was waiting for nothing but a fetch of that path. What is still missing, its delivery brings or reports.
func afterFetch(ctx context.Context, env *engine.Env, run, path string) error {
	lock, _ := env.Ledger.TryLock(run) // without it, another process drives the run
	if lock == nil {
		return nil
	}
	defer lock.Close()
	c, err := reopen(env, run)
	if err != nil {
		return err
	}
	defer c.close()
	a := c.Live()
	if a != nil && a.Phase == model.Delivering && (path == c.Job.Output || !c.hasOutputToFetch()) && !c.goesOn() && !c.hasMoved() && a.Result.Ending != event.Terminated {
		c.drive(ctx)
	} else if reminder := (Sighting{State: c.State}).NeedsAHand(); reminder != nil {
		c.show(c.stamp(&event.Warning{Message: reminder}))
	}
	return nil
}

// findFetchable returns the run that ref names, or the one that it is fetching from.
func findFetchable(env *engine.Env, ref string) (*model.State, error) {
	state, err := env.Ledger.Find(ref)
	if err == nil && state.Job.Fetches != "" {
		return env.Ledger.Find(state.Job.Fetches)
	}
	return state, err
}

// errand is the job that fetches from the run's last machine.
func (c *controller) errand(request FetchRequest) (job.Job, error) {
	j := job.Job{Fetches: c.ID, Output: cmp.Or(request.Path, c.Job.Output), OutputTo: request.To, Request: job.Request{Timeout: time.Hour}}
	a, base := lastWorked(c.State), cmp.Or(c.Job.Workdir, c.Job.Cwd)
	j.Output = path.Clean(filepath.ToSlash(cmp.Or(j.Output, checkpointPath(c.State))))
	j.OutputTo = cmp.Or(j.OutputTo, job.LandingPlace(base, j.Output))
	if request.Path+c.Job.Output+c.Job.Checkpoint == "" {
		j.Output = ""
		if a == nil || !a.LogCut { // else its log is worth the trip
			return j, msg.NothingToFetch.With("run", c.Name)
		}
	}
	// A last checkpoint that was meant for the store and did not get there comes with the results.
	if rescue := checkpointPath(c.State); a != nil && a.Outlived && request.Path == "" && slices.Contains(onlyCopies(c.State, a.Instance), rescue) {
		if _, included := agent.Below(j.Output, rescue); !included && rescue != "." {
			j.Rescue, j.RescueTo = rescue, job.LandingPlace(cmp.Or(request.To, base), rescue)
		}
	}
	if a != nil && !a.Release && a.Claim == 0 {
		j.On, j.Instances, j.RemoteDir, j.Spot = []string{a.Account}, []string{a.Instance}, a.Dir, a.Spot()
		j.Notify, j.MaxPrice, j.Tariff = c.Job.Notify, c.Job.MaxPrice, c.Job.Tariff
		if c.Job.HasDeadline() && !a.Spot() {
			j.Request = j.OnDemand()
		}
	}
	return j, nil
}

// fetchCheaply tries the store, and a machine that is on anyway. If neither will do, it returns the job that starts the machine.
func fetchCheaply(ctx context.Context, env *engine.Env, run string, request FetchRequest) (errand job.Job, done bool, err error) {
	c, err := reopen(env.ReadOnly(), run)
	if err != nil {
		return errand, false, err
	}
	defer c.close()
	c.recorded.Store(false) // another process may be driving it
	c.peeking = true
	if errand, err = c.errand(request); err != nil {
		return errand, false, err
	}
	live := c.Live()
	isOn := live != nil && live.OffSince.IsZero() && live.Dir != "" && (!hasEnded(c.State) || hasLastWork(c.State, live.Instance))
	hasDisk := isOn || c.seatOf(lastWorked(c.State)) != nil || len(errand.Instances) > 0 && c.diskMayExist()
	if errand.Output == "" {
		return errand, false, nil
	}
	if done, err := c.fetchFromStore(ctx, &errand, hasDisk); done || err != nil {
		return errand, done, err
	}
	switch {
	case !hasDisk:
		return errand, false, msg.NoDiskLeft.With("run", c.Name)
	case !isOn && c.seatOf(lastWorked(c.State)) == nil:
		return errand, false, nil
	}
	return errand, true, c.fetchFromMachine(ctx, &errand, isOn)
}

func (c *controller) diskMayExist() bool {
	return c.Outcome == nil || !msg.DeletedUnderJob.Is(c.Outcome.Reason)
}

// fetchFromStore reports whether the store has served. What it has from before the job's last save does only if there is no disk to ask.
func (c *controller) fetchFromStore(ctx context.Context, errand *job.Job, hasDisk bool) (done bool, err error) {
	found, err := c.findStored(ctx, errand.Output)
	// A spot machine that is off in the middle of its run would start its job again.
	hasDisk = hasDisk && (c.Live() == nil || c.Live().OffSince.IsZero())
	if len(found.parts) > 0 && !found.complete && (c.Live() == nil || !hasDisk) {
		c.warn(msg.StoreIsBehind.With("path", errand.Output, "time", found.saved.Local()))
	}
	if err == nil && len(found.parts) > 0 && (found.complete && errand.Rescue == "" || !hasDisk) {
		err = c.restoreStored(ctx, found, errand.OutputTo)
		done = err == nil
	}
	if err == nil {
		return done, nil
	}
	problem := msg.RestoreFailed.With("name", c.Name, "detail", err)
	if !hasDisk || ctx.Err() != nil {
		return false, problem
	}
	c.warn(problem)
	return false, nil
}

// fetchFromMachine asks the live machine if it is on, and else the server or cluster that ran the job.
func (c *controller) fetchFromMachine(ctx context.Context, errand *job.Job, isOn bool) (err error) {
	var got transfer.Received
	a := lastWorked(c.State)
	if isOn {
		a = c.Live()
		err = c.withAgent(ctx, 0, func(client agent.Client) (err error) {
			got, err = client.Fetch(ctx, c.download(a.Dir, errand.Output, errand.OutputTo))
			return err
		})
	} else {
		s := c.seatOf(a)
		if err = s.connect(ctx); err == nil {
			got, err = s.client(s.link).Fetch(ctx, c.download(a.Dir, errand.Output, errand.OutputTo))
		}
	}
	if err == nil {
		err = c.sayReceived(got, errand.OutputTo, true)
	}
	if err != nil {
		return msg.OutputNotFetched.With("path", errand.Output, "dir", a.Dir, "instance", a.Instance, "detail", err)
	}
	return nil
}

// foundEmpty reports whether a fetch has failed only because the job wrote nothing at that path.
func foundEmpty(err error) bool { return msg.NoNewFiles.Is(errors.Unwrap(err)) }

// hasEnded reports whether the run's job will write nothing more.
func hasEnded(run *model.State) bool {
	a := run.Live()
	return run.Outcome != nil || a != nil && a.Result != nil && a.Result.Ending != event.TimeLimit && a.Result.Ending != event.Terminated && !a.Moved()
}

// markCollected notes that a path has come home, if its fetch came after the job's end and shows that. failure is how the fetch ended.
// A job that failed may well have written nothing. Any other may have put its results somewhere else on the disk.
func markCollected(env *engine.Env, run, path string, failure error) {
	amend(env, run, func(state *model.State) {
		a := lastWorked(state)
		failed := a != nil && a.Result != nil && !a.Result.Succeeded()
		if hasEnded(state) && (failure == nil || failed && foundEmpty(failure)) && !collected(state, path) {
			state.Collected = append(state.Collected, path)
		}
	})
}

// amend changes a run that nobody drives. What it adds is a convenience, so a failure is passed over.
func amend(env *engine.Env, run string, change func(*model.State)) {
	lock, _ := env.Ledger.TryLock(run)
	if lock == nil {
		return
	}
	defer lock.Close()
	if state, err := env.Ledger.Find(run); err == nil {
		change(state)
		_ = env.Ledger.Save(state)
	}
}
