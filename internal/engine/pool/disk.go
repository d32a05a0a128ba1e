package pool

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
)

// This file decides whether a machine's disk may be deleted. Nothing is deleted without asking mayDelete.

// grounds are why a disk would be deleted.
type grounds int

const (
	// neverUsed is for a machine that is given up before any code of the user's has run on it.
	neverUsed grounds = iota
	// preempted is for one that the market has provably taken from its job, or that snipe has moved the job from.
	preempted
	// thenRelease is --then release, and userAsked is `snipe stop --release`.
	thenRelease
	userAsked
	// stopErasesIt is for a machine whose bill can only be ended by deleting it.
	stopErasesIt
	// forced is --force.
	forced
)

// onlyCopy is something that a run declared, and that may exist only on one disk.
type onlyCopy struct{ run, path string }

// mayDelete reports whether the instance may be deleted on those grounds. If a declared path stands in the way, it returns that.
func (c *controller) mayDelete(ctx context.Context, instance string, why grounds) (ok bool, obstacle onlyCopy) {
	a := attemptOn(c.State, instance)
	switch {
	case why == forced:
		return true, obstacle
	case a == nil: // an order of this run made it, too late to be used
		if why == neverUsed {
			return true, obstacle
		}
	case why != stopErasesIt && !created(c.State, instance): // the user's own instance, or a clone, has their data
		return false, obstacle
	case why == neverUsed:
		return workedOn(c.State, instance) == nil && !a.Go && (a.Lost && a.Spot() || c.unused()), obstacle
	// A job that went wrong may have left its log, or its only work, under a name that nobody declared.
	case why == thenRelease && a.Result != nil && !a.Result.KnownToHaveSucceeded():
		return false, obstacle
	// Where a job has left no checkpoint, its work may be on the disk under a name that nobody declared.
	case why == preempted && c.Job.Checkpoint == "":
		return false, obstacle
	case (why == preempted || why == thenRelease) && c.Job.Checkpoint != "" && !c.checkpointIsSafe(ctx):
		return false, onlyCopy{c.ID, checkpointPath(c.State)}
	}

	return c.holdsNothingUnique(ctx, instance, why)
}

// holdsNothingUnique reports whether all that any run has declared on that instance is safe elsewhere.
func (c *controller) holdsNothingUnique(ctx context.Context, instance string, why grounds) (ok bool, obstacle onlyCopy) {
	if path := c.unverified(ctx, instance, why); path != "" {
		return false, onlyCopy{c.ID, path}
	}
	others, err := c.env.Ledger.All() // a later run may have used it too
	for _, run := range others {
		if paths := onlyCopies(&run, instance); run.ID != c.ID && len(paths) > 0 {
			return false, onlyCopy{run.ID, paths[0]}
		}
	}
	return err == nil || why == stopErasesIt, obstacle
}

// unverified returns a declared path on that instance that is neither at home nor found in the store, or "".
func (c *controller) unverified(ctx context.Context, instance string, why grounds) string {
	worked := workedOn(c.State, instance)
	if worked == nil {
		return ""
	}
	if worked == c.Live() {
		c.catchUpSaves(ctx)
	}
	a := *worked
	// A machine that no longer answers will save no further checkpoint, and bills until it is deleted.
	// Results are another matter: its job may have ended, and left some that no save has seen.
	if why == stopErasesIt && a.Result == nil && c.Job.Output == "" && c.checkpointIsSafe(ctx) {
		a.Evicted = true
	}
	for _, path := range uncollected(c.State, &a) {
		if !stored(c.State, &a, path) || !c.storeHas(ctx, &a, path) {
			return path
		}
	}
	return ""
}

// storeHas reports whether the manifest that an attempt's agent has reported for a path can be read.
// A store in the market's shared folder cannot be asked, so there the agent's word stands.
func (c *controller) storeHas(ctx context.Context, a *model.Attempt, path string) bool {
	store, err := c.reachableStore()
	if store == nil {
		return err == nil
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	found := func(name string) bool {
		_, err := checkpoint.Latest(ctx, store, name, c.ID)
		return err == nil
	}
	if path != c.Job.Output {
		return !c.hasSaved() || found(c.Name)
	}
	// A job that was cut short may have written no results yet. Those that lie among its checkpoints are stored there.
	return a.Result == nil || !a.Result.OutputSaved || found(agent.OutputName(c.Name)) || outputHoldsCheckpoints(c.State) && found(c.Name)
}

// attemptOn returns the run's last attempt on that instance, or nil.
func attemptOn(run *model.State, instance string) *model.Attempt {
	return lastAttempt(run, func(a *model.Attempt) bool { return a.Claim == 0 && a.Instance == instance })
}

// workedOn returns the run's last attempt whose job began on that instance, or may have, or nil.
func workedOn(run *model.State, instance string) *model.Attempt {
	return lastAttempt(run, func(a *model.Attempt) bool {
		return a.Claim == 0 && a.Instance == instance && (a.JobStarted || a.Go && a.Result == nil)
	})
}

// hasLastWork reports whether the run's job last ran on that instance, if it has run at all.
func hasLastWork(run *model.State, instance string) bool {
	last := lastWorked(run)
	return last == nil || last.Instance == instance
}

func created(run *model.State, instance string) bool {
	return lastAttempt(run, func(a *model.Attempt) bool { return a.Instance == instance && a.Ownership == model.Created }) != nil
}

func lastAttempt(run *model.State, matches func(*model.Attempt) bool) *model.Attempt {
	for i := range slices.Backward(run.Attempts) {
		if matches(&run.Attempts[i]) {
			return &run.Attempts[i]
		}
	}
	return nil
}

// checkpointPath is the folder that has the run's checkpoints, or "".
func checkpointPath(run *model.State) string {
	if run.Job.Checkpoint == "" {
		return ""
	}
	return agent.CheckpointSource(run.Job.Checkpoint).Dir
}

func outputHoldsCheckpoints(run *model.State) bool {
	_, holds := agent.Below(run.Job.Output, checkpointPath(run))
	_, within := agent.Below(checkpointPath(run), run.Job.Output)
	return run.Job.Checkpoint != "" && (holds || within)
}

// uncollected lists the run's output and checkpoint folder, in that order, unless they have been brought home from that attempt.
func uncollected(run *model.State, a *model.Attempt) (paths []string) {
	last := lastWorked(run)
	superseded := last != nil && last.Number > a.Number
	for _, path := range slices.Compact([]string{run.Job.Output, checkpointPath(run)}) {
		switch {
		case path == "":
		// With no checkpoint to go on from, the later attempt did all of the work again.
		case superseded && run.Job.Checkpoint == "" && run.Outcome != nil && run.Outcome.Succeeded() && collected(run, path):
		case superseded || !collected(run, path):
			paths = append(paths, path)
		}
	}
	return paths
}

// collected reports whether a path, or a folder that holds it, has been brought home.
func collected(run *model.State, path string) bool {
	return slices.ContainsFunc(run.Collected, func(fetched string) bool {
		_, covers := agent.Below(fetched, path)
		return covers
	})
}

// stored reports whether, by its agent's word, an attempt's last state of a declared path is in a store that outlives the machine.
func stored(run *model.State, a *model.Attempt, path string) bool {
	checkpointed := a.Evicted
	if a.Result != nil {
		checkpointed = a.Result.Saved()
	}
	switch {
	case !a.Outlived:
		return false
	case path != run.Job.Output:
		return checkpointed
	case a.Result != nil && a.Result.OutputSaved:
		return true
	}
	return a.Evicted && a.OutputStored && checkpointed
}

// onlyCopies lists the declared paths of which that instance's disk may have the only copy.
func onlyCopies(run *model.State, instance string) []string {
	a := workedOn(run, instance)
	if a == nil || a.Release {
		return nil
	}
	return slices.DeleteFunc(uncollected(run, a), func(path string) bool { return stored(run, a, path) })
}

// holdsResults reports whether what the run was for has yet to be brought home from its last machine, which is that instance.
func holdsResults(run *model.State, instance string) bool {
	a := workedOn(run, instance)
	if last := lastWorked(run); a == nil || a.Release || last != nil && last.Number > a.Number {
		return false
	}
	if run.Job.Output != "" {
		return !collected(run, run.Job.Output)
	}
	return len(onlyCopies(run, instance)) > 0
}
