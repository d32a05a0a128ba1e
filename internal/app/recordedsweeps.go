package app

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// SweepRecord is a sweep as the ledger has it.
type SweepRecord struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	event.Tally
	Costs  []bidding.Money `json:"costs,omitempty"`
	Budget bidding.Money   `json:"budget,omitzero"`
	// State is running, succeeded, failed or stopped. ExitCode is nil until it is over.
	State    string `json:"state"`
	ExitCode *int   `json:"exit_code"`
	// These say what can be done with it.
	CanRetry        bool `json:"can_retry,omitempty"`
	CanExtendBudget bool `json:"can_extend_budget,omitempty"`
}

func (r *Records) sweepRecordOf(found *model.Sweep) (SweepRecord, error) {
	trials, err := r.ledger.Sweeps().Trials(found.ID)
	record := SweepRecord{ID: found.ID, Created: found.Created, Tally: found.Count(trials), Costs: sweep.Costs(r.ledger, found, r.now()), Budget: found.Run.Job.Budget}
	switch outcome := found.Outcome; {
	case outcome == nil:
		record.State, record.CanExtendBudget = "running", sweep.CheckExtension(found, job.Extension{Budget: bidding.Money{Amount: 1}}) == nil
		return record, err
	case outcome.Succeeded():
		record.State = "succeeded"
	case record.Failed > 0:
		record.State = "failed"
	default:
		record.State = "stopped"
	}
	record.ExitCode, record.CanRetry = &found.Outcome.Status, !found.Outcome.Succeeded()
	return record, err
}

// Sweeps returns the last n, newest first.
func (r *Records) Sweeps(n int) ([]SweepRecord, error) {
	latest, err := r.ledger.Sweeps().Latest(n)
	all := make([]SweepRecord, len(latest))
	for i := 0; i < len(latest) && err == nil; i++ {
		all[i], err = r.sweepRecordOf(&latest[i])
	}
	return all, err
}

// Sweep returns the sweep that a reference means, with its trials. The record's id is empty if it means none.
func (r *Records) Sweep(ref string) (SweepRecord, view.Results, error) {
	found, trial, err := sweep.Find(r.ledger, ref)
	if found == nil || trial != nil {
		return SweepRecord{}, view.Results{}, err
	}
	record, recordErr := r.sweepRecordOf(found)
	results, err := r.resultsOf(found, "")
	return record, results, cmp.Or(recordErr, err)
}

func (r *Records) resultsOf(found *model.Sweep, metricName string) (view.Results, error) {
	book := r.ledger
	trials, trialsErr := book.Sweeps().Trials(found.ID)
	holders, holdersErr := book.Sweeps().Runs(found.ID)
	if err := cmp.Or(trialsErr, holdersErr); err != nil {
		return view.Results{}, err
	}
	for _, t := range trials {
		if t.State != model.TrialRunning {
			continue
		}
		if run, err := book.Find(found.RunID(t)); err == nil {
			t.Summary = attempt.Metrics(book, run).Summary()
			t.Time, t.Cost = sweep.Usage(book, run, nil, r.now())
		}
	}
	results, err := view.ResultsOf(found, trials, holders, metricName)
	results.Costs = sweep.Costs(book, found, r.now())
	return results, err
}
