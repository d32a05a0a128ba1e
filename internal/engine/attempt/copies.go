package attempt

import (
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
)

// This file works out, from the ledger alone, which of the paths that a run declared exist only on a machine's disk.

// WorkedOn returns the run's last attempt whose job began on that instance, or may have. It returns nil if there is none.
func WorkedOn(run *model.State, instance string) *model.Attempt {
	return run.LastAttempt(func(a *model.Attempt, l *model.Lease) bool {
		mayHaveBegun := a.Go && a.Result == nil
		return l.Rented() && l.Instance == instance && (a.JobStarted || mayHaveBegun)
	})
}

// HasLastWork reports whether the run's job last ran on that instance, if it has run at all.
func HasLastWork(run *model.State, instance string) bool {
	last := run.LastWorked()
	return last == nil || run.LeaseOf(last).Instance == instance
}

// CheckpointPath is the folder that has the run's checkpoints, or "".
func CheckpointPath(run *model.State) string {
	if run.Job.Checkpoint == "" {
		return ""
	}
	return protocol.CheckpointSource(run.Job.Checkpoint).Dir
}

func outputHoldsCheckpoints(run *model.State) bool {
	_, holds := protocol.Below(run.Job.Output, CheckpointPath(run))
	_, within := protocol.Below(CheckpointPath(run), run.Job.Output)
	return run.Job.Checkpoint != "" && (holds || within)
}

// Collected reports whether a path, or a folder that holds it, has been brought home.
func Collected(run *model.State, path string) bool {
	return slices.ContainsFunc(run.Collected, func(fetched string) bool {
		_, covers := protocol.Below(fetched, path)
		return covers
	})
}

// Uncollected lists the run's output and checkpoint folder, in that order, unless they have been brought home from that attempt.
func Uncollected(run *model.State, a *model.Attempt) (paths []string) {
	superseded := isSuperseded(run, a)
	if superseded && isFinishedTrial(run) && (a.OutputStored || !a.StoreOutlives || run.Job.Output == "") {
		return nil // a later attempt has taken its results over, or has begun again
	}
	// With no checkpoint to go on from, a later attempt did all of the work again.
	redone := superseded && run.Job.Checkpoint == "" && run.Outcome != nil && run.Outcome.Succeeded()
	for _, path := range slices.Compact([]string{run.Job.Output, CheckpointPath(run)}) {
		atHome := Collected(run, path) && (!superseded || redone)
		if path != "" && !atHome {
			paths = append(paths, path)
		}
	}
	return paths
}

func isFinishedTrial(run *model.State) bool {
	return run.Job.IsTrial() && run.Outcome != nil && run.Outcome.Succeeded() && (run.Job.Output == "" || Collected(run, run.Job.Output))
}

func isSuperseded(run *model.State, a *model.Attempt) bool {
	last := run.LastWorked()
	return last != nil && last.Number > a.Number
}

// Stored reports whether the agent has said that the attempt's last version of a declared path is in a store that outlives the machine.
// cutShort is set if the machine was taken away from the job. The latest save then counts as the last version.
func Stored(run *model.State, a *model.Attempt, path string, cutShort bool) bool {
	checkpointed := cutShort
	if a.Result != nil {
		checkpointed = a.Result.Saved()
	}
	switch {
	case !a.StoreOutlives:
		return false
	case path != run.Job.Output:
		return checkpointed
	case a.Result != nil && a.Result.OutputSaved:
		return true
	}
	return cutShort && a.OutputStored && checkpointed
}

// OnlyCopies lists the declared paths of which that instance's disk may have the only copy.
func OnlyCopies(run *model.State, instance string) []string {
	a := WorkedOn(run, instance)
	if a == nil || run.LeaseOf(a).Delete {
		return nil
	}
	return slices.DeleteFunc(Uncollected(run, a), func(path string) bool { return Stored(run, a, path, run.LeaseOf(a).Evicted) })
}

// HoldsResults reports whether that instance is the run's last machine, and what the run was for has yet to be brought home from it.
func HoldsResults(run *model.State, instance string) bool {
	a := WorkedOn(run, instance)
	if a == nil || run.LeaseOf(a).Delete || isSuperseded(run, a) {
		return false
	}
	if run.Job.Output != "" {
		return !Collected(run, run.Job.Output)
	}
	return len(OnlyCopies(run, instance)) > 0
}
