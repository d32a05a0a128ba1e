package pool

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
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
	// replaced is for the stopped machine of a name whose next run has had to rent another, and for `snipe clean`.
	replaced
	// stopErasesIt is for a machine whose bill can only be ended by deleting it.
	stopErasesIt
	// forced is --force.
	forced
)

// onlyCopy is something that a run declared, and that may exist only on one disk.
type onlyCopy struct{ run, path string }

// disks decides for one run.
type disks struct {
	*session
	// rental is the live machine. Only the grounds neverUsed need it.
	rental *market.Rental
}

// mayDelete reports whether the instance may be deleted on those grounds. If a declared path stands in the way, it returns that.
func (d disks) mayDelete(ctx context.Context, instance string, why grounds) (ok bool, obstacle onlyCopy) {
	a := d.run.LastAttempt(func(_ *model.Attempt, l *model.Lease) bool { return l.Rented() && l.Instance == instance })
	checkpoint := d.run.Job.Checkpoint
	switch {
	case why == forced:
		return true, obstacle
	case a == nil: // the instance has had no attempt: an order of this run made it too late to be used
		if why == neverUsed {
			return true, obstacle
		}
	case why != stopErasesIt && !d.created(instance): // the user's own instance, or a clone, has their data
		return false, obstacle
	case why == neverUsed:
		return d.neverUsed(a), obstacle
	// A job that went wrong may have left its log, or its only work, under a name that nobody declared.
	case why == thenRelease && a.Result != nil && !a.Result.KnownToHaveSucceeded():
		return false, obstacle
	// A job without a checkpoint folder may also have left its only work anywhere on the disk.
	case why == preempted && checkpoint == "":
		return false, obstacle
	case (why == preempted || why == thenRelease) && checkpoint != "" && !d.checkpointIsSafe(ctx):
		return false, onlyCopy{d.run.ID, attempt.CheckpointPath(d.run)}
	}
	return d.holdsNothingUnique(ctx, instance, why)
}

func (d disks) created(instance string) bool {
	return slices.ContainsFunc(d.run.Pool.Leases, func(l *model.Lease) bool { return l.Instance == instance && l.Disposable() })
}

// neverUsed reports whether neither a job nor a person can have put anything on an attempt's machine.
func (d disks) neverUsed(a *model.Attempt) bool {
	l := d.run.LeaseOf(a)
	if attempt.WorkedOn(d.run, l.Instance) != nil || a.Go || l.Reused {
		return false
	}
	return l.Lost && l.Spot() || d.rental.Untouched()
}

// holdsNothingUnique reports whether all that any run has declared on that instance is safe elsewhere.
func (d disks) holdsNothingUnique(ctx context.Context, instance string, why grounds) (ok bool, obstacle onlyCopy) {
	if path := d.unverified(ctx, instance, why); path != "" {
		return false, onlyCopy{d.run.ID, path}
	}
	others, err := d.env.Ledger.RunsOn(instance) // a later run may have used it too
	for _, other := range others {
		// Where the user has not asked, what a run may have left without declaring it counts too.
		unasked := why == replaced || (why == preempted || why == thenRelease) && other.ID != d.run.ID
		if unasked && !leftOnlyWhatItDeclared(&other, instance) {
			return false, obstacle
		}
		if paths := attempt.OnlyCopies(&other, instance); other.ID != d.run.ID && len(paths) > 0 {
			return false, onlyCopy{other.ID, paths[0]}
		}
	}
	return err == nil || why == stopErasesIt, obstacle
}

// unverified returns a declared path on that instance that is neither at home nor found in the store, or "".
func (d disks) unverified(ctx context.Context, instance string, why grounds) string {
	a := attempt.WorkedOn(d.run, instance)
	if a == nil {
		return ""
	}
	// Only a holder's unsettled trials count here, because each settled one is a run with paths of its own.
	if trials := d.run.Job.Trials; trials != nil {
		unsettled, err := d.env.Ledger.Sweeps().HasTrialsOn(d.run)
		if (unsettled || err != nil) && (trials.Output != "" || why != stopErasesIt) {
			return protocol.TrialsDir
		}
	}
	l := d.run.LeaseOf(a)
	if l == d.run.Live() {
		d.work.Store.CatchUpSaves(ctx, a)
	}
	// A machine that no longer answers will save no further checkpoint, and bills until it is deleted.
	// Results are another matter: its job may have ended, and left some that no save has seen.
	savesNoMore := why == stopErasesIt && a.Result == nil && d.run.Job.Output == "" && d.checkpointIsSafe(ctx)
	for _, path := range attempt.Uncollected(d.run, a) {
		if !attempt.Stored(d.run, a, path, l.Evicted || savesNoMore) || !d.work.Store.Has(ctx, a, path) {
			return path
		}
	}
	return ""
}

// leftOnlyWhatItDeclared reports whether all that a run did on an instance is known to be under its --output and --checkpoint.
// That is not so if it declared neither, if its job went wrong, or if the machine was left on for a person.
func leftOnlyWhatItDeclared(run *model.State, instance string) bool {
	j := &run.Job
	if j.Fetches != "" || j.Renews {
		return true
	}
	return run.LastAttempt(func(a *model.Attempt, l *model.Lease) bool {
		if l.Instance != instance {
			return false
		}
		leftOn := j.Then.LeavesOn() || !l.HoldUntil.IsZero() || l.LeftOn || l.Rebooted
		endedWell := a.Result != nil && (a.Result.KnownToHaveSucceeded() || a.Result.Ending == event.Limited && j.Checkpoint != "")
		declared := j.Output != "" || j.Checkpoint != ""
		return leftOn || a.State != model.Cancelled && (!endedWell || !declared)
	}) == nil
}
