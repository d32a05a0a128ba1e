package app

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// RunStatus is a run as it stands now. Its JSON is that of `snipe status --json`.
type RunStatus struct {
	view.Status
	// Attached is set while a snipe process drives the run.
	Attached  bool            `json:"attached"`
	Leftovers []pool.Leftover `json:"leftovers,omitempty"`
	// Reminder is set if its machine bills until the user does something.
	Reminder *msg.Message `json:"reminder,omitempty"`
	// Guard says what keeps a machine on that was left on.
	Guard     *protocol.Report `json:"guard,omitempty"`
	guardNote *msg.Message
	// Progress is what its job has last reported, and Sweep where the sweep stands that it serves.
	Progress *event.Report `json:"progress,omitempty"`
	Sweep    *SweepStatus  `json:"sweep,omitempty"`
	// Events are set only by [Service.Get].
	Events []event.Event `json:"events,omitempty"`
}

// Stalled reports whether the run cannot go on until a snipe process takes it up.
func (r RunStatus) Stalled() bool {
	needsDriver := r.Reminder != nil || slices.Contains([]string{"hunting", "ordering", "starting", "off"}, r.State)
	return needsDriver && !r.Attached
}

// Notes say what the run still needs of the user.
func (r RunStatus) Notes() (notes []*msg.Message) {
	if r.Reminder != nil {
		notes = append(notes, r.Reminder)
	}
	if r.guardNote != nil {
		notes = append(notes, r.guardNote)
	}
	for _, leftover := range r.Leftovers {
		notes = append(notes, leftover.Notes...)
	}
	return notes
}

// List returns the last runs, newest first, and the older ones that are open or have left an instance behind.
// It asks the markets and machines about runs that nobody drives.
func (s *Service) List(ctx context.Context, last int) ([]RunStatus, error) {
	const checkedForLeftovers = 500
	runs, err := s.env.Ledger.Recent(max(last, checkedForLeftovers))
	if err != nil {
		return nil, err
	}
	// A sweep's hunt that got no machine is no run to its user.
	runs = slices.DeleteFunc(runs, func(run model.State) bool {
		return run.Job.Trials != nil && !run.Closed.IsZero() && run.Pool.Order == nil && len(run.Pool.Leases) == 0
	})
	isListed := func(i int) bool { return i < last || runs[i].Closed.IsZero() }
	var shown []model.State
	for i, run := range runs {
		if isListed(i) {
			shown = append(shown, run)
		}
	}
	sweeps, listed := s.sweepStandings(ctx, shown), []RunStatus{}
	for i, status := range s.statuses(ctx, runs, isListed) {
		if isListed(i) || len(status.Leftovers) > 0 {
			status.Sweep = sweeps[runs[i].Job.InSweep.ID]
			listed = append(listed, status)
		}
	}
	return listed, nil
}

// Get returns one run, refreshed as by [Service.List], with its events.
func (s *Service) Get(ctx context.Context, ref string) (RunStatus, error) {
	run, err := s.env.Ledger.Find(ref)
	if err != nil {
		return RunStatus{}, err
	}
	standing := s.sweepStandings(ctx, []model.State{*run})[run.Job.InSweep.ID]
	if run, err = s.env.Ledger.Find(run.ID); err != nil {
		return RunStatus{}, err
	}
	status := s.statuses(ctx, []model.State{*run}, func(int) bool { return true })[0]
	status.Sweep = standing
	status.Events, err = s.env.Ledger.Events(run.ID)
	return status, err
}

// statuses reads the metrics only of the runs at the indices that isShown reports.
func (s *Service) statuses(ctx context.Context, runs []model.State, isShown func(int) bool) []RunStatus {
	statuses, refreshed := make([]RunStatus, len(runs)), make([]model.State, len(runs))
	for i, run := range runs {
		seen := s.refresh(ctx, &run)
		refreshed[i] = *seen.State
		statuses[i] = RunStatus{Status: view.StatusOf(seen.State, s.Now()), Attached: seen.Driven, Reminder: seen.NeedsAHand(), Guard: seen.Guard}
		if isShown(i) {
			statuses[i].Progress = view.ProgressOf(seen.State, attempt.Metrics(s.env.Ledger, seen.State).Summary())
		}
		if seen.Guard != nil {
			statuses[i].guardNote = seen.Guard.Message(statuses[i].Instance, run.ID, s.Now())
		}
	}
	// The events of this search are no run's, so they must not be mixed into the answer.
	leftovers := pool.Leftovers(ctx, s.Showing(NoticesTo(s.say)).env, refreshed, s.say)
	for i := range statuses {
		for _, leftover := range leftovers {
			if leftover.Run == statuses[i].ID {
				statuses[i].Leftovers = append(statuses[i].Leftovers, leftover)
			}
		}
	}
	return statuses
}

func (s *Service) refresh(ctx context.Context, run *model.State) pool.Refreshed {
	seen := pool.Refresh(ctx, s.env, run)
	if seen.Stale != nil {
		s.say(msg.NotFresh.With("run", run.Name, "detail", seen.Stale))
	}
	return seen
}

// RunLabel is what a run can be called.
type RunLabel = ledger.Label

// RunLabels lists the open runs and the latest, newest first, for completion. It creates and changes no file.
func (a *App) RunLabels() ([]RunLabel, error) {
	const latest = 50
	home, err := a.StateDir()
	if err != nil {
		return nil, err
	}
	return ledger.Peek(home, latest)
}
