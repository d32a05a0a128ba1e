package model

import (
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/model/params"
)

// Sweep is one job with many sets of values. Each of its machines is held by a run of its own, and each trial is a run that is a guest there.
type Sweep struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Run and Pool are as preflight has left them, and Trials is what it has found. The sweep's runs are made from these.
	Run    Run        `json:"run"`
	Pool   Pool       `json:"pool"`
	Trials job.Trials `json:"trials"`
	// Outcome is set once the sweep is over. The same command opens it again.
	Outcome *Outcome `json:"outcome,omitempty"`
}

// Ref is how the sweep's runs name it.
func (s *Sweep) Ref() job.SweepRef { return job.SweepRef{ID: s.ID, Name: s.Name} }

// RunID is the id of a trial's run, which is in the ledger once the trial has begun.
func (s *Sweep) RunID(t *Trial) string { return fmt.Sprintf("%s.%d", s.ID, t.Number) }

// RunName is that run's name.
func (s *Sweep) RunName(t *Trial) string { return fmt.Sprintf("%s.%d", s.Name, t.Number) }

// Trial is one set of a sweep's values.
type Trial struct {
	Number int           `json:"number"`
	Values params.Values `json:"values"`
	// Folder is the name of the folder that its results land in.
	Folder string     `json:"folder"`
	State  TrialState `json:"state"`
	// Dropped is set if the sweep's latest command has not asked for it.
	Dropped bool `json:"dropped,omitempty"`

	// Holder is the run whose machine has it, or had it last. Handout counts the times that it was given to one.
	// A machine starts a handout at most once, and never after it was withdrawn.
	Holder  string `json:"holder,omitempty"`
	Handout int    `json:"handout,omitempty"`
	// Attempts counts the earlier handouts on which it has run, or may have.
	Attempts int `json:"attempts,omitempty"`
	// Rungs counts those at which early stopping has judged it, and Pruned is set if that has decided to end it.
	Rungs  int  `json:"rungs,omitempty"`
	Pruned bool `json:"pruned,omitempty"`

	// These are as of the end of its latest attempt.
	ExitCode *int           `json:"exit_code,omitempty"`
	Summary  metric.Summary `json:"summary,omitzero"`
	Time     time.Duration  `json:"time,omitempty"`
	Cost     bidding.Money  `json:"cost,omitzero"`
}

// Shown is the word for the trial's state that people and scripts see.
func (t *Trial) Shown() string {
	switch {
	case t.State == TrialAssigned:
		return string(TrialWaiting)
	case t.State == TrialEnded:
		return "unfetched"
	case t.State.Finished() && t.Summary.Diverged() != "":
		return "diverged"
	}
	return string(t.State)
}

// Counts reports whether the trial is a part of its sweep. A trial that is no longer asked for counts only if it has been tried.
func (t *Trial) Counts() bool { return !t.Dropped || t.State != TrialWaiting }

// Count counts the trials by their states. One whose results are still on its machine is left.
func (s *Sweep) Count(trials []*Trial) event.Tally {
	tally := event.Tally{Sweep: s.Name}
	for _, t := range trials {
		switch {
		case t.Dropped && !t.State.Finished() && !t.State.OnMachine():
		case t.State == TrialSucceeded:
			tally.Succeeded++
		case t.State == TrialFailed:
			tally.Failed++
		case t.State == TrialPruned, t.State == TrialStopped:
			tally.Stopped++
		default:
			tally.Left++
		}
	}
	return tally
}

// TrialState is where a trial stands.
type TrialState string

// The states of a trial.
const (
	// TrialWaiting is on no machine, and TrialAssigned may be in one's backlog.
	TrialWaiting  TrialState = "waiting"
	TrialAssigned TrialState = "assigned"
	TrialRunning  TrialState = "running"
	// TrialEnded has results that have yet to be brought home.
	TrialEnded     TrialState = "ended"
	TrialSucceeded TrialState = "succeeded"
	TrialFailed    TrialState = "failed"
	// TrialPruned was ended by early stopping, and TrialStopped by the user or by a limit of its own.
	TrialPruned  TrialState = "pruned"
	TrialStopped TrialState = "stopped"
)

var trialMoves = moves[TrialState]{
	TrialWaiting:  {TrialAssigned},
	TrialAssigned: {TrialRunning, TrialWaiting},
	TrialRunning:  {TrialEnded, TrialWaiting},
	TrialEnded:    {TrialSucceeded, TrialFailed, TrialPruned, TrialStopped, TrialWaiting},
	TrialFailed:   {TrialWaiting},
	TrialStopped:  {TrialWaiting},
}

// MoveTo changes the trial's state, if its table allows that.
func (t *Trial) MoveTo(next TrialState) error { return trialMoves.apply("a trial", &t.State, next) }

// OnMachine reports whether a trial in this state is a machine's to run or to deliver.
func (s TrialState) OnMachine() bool {
	return s == TrialAssigned || s == TrialRunning || s == TrialEnded
}

// Finished reports whether a trial in this state is never run again.
func (s TrialState) Finished() bool { return s == TrialSucceeded || s == TrialPruned }

// TrialFolder names the folder of one of a trial's handouts. Its lease has the handout's number.
func TrialFolder(run string, handout int) string { return fmt.Sprintf("%s-%d", run, handout) }
