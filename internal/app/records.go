package app

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Records answers from the ledger alone. It has no way to reach a market or a machine, so it may be asked at any rate.
// It is safe for concurrent use.
type Records struct {
	ledger *ledger.Ledger
	now    clock.Clock
	tally  *view.Tally
}

// Records returns a reader of the service's ledger. One that is kept sums the ledger up faster after the first time.
func (s *Service) Records() *Records {
	return &Records{ledger: s.env.Ledger, now: s.env.Now, tally: view.NewTally(s.env.Ledger)}
}

// RunRecord is a run as the ledger has it.
type RunRecord struct {
	view.Status
	// Wants are the models or instances that it hunts for.
	Wants         []string  `json:"wants,omitempty"`
	Closed        time.Time `json:"closed,omitzero"`
	StopRequested bool      `json:"stop_requested"`
	// Sweep is the id of the sweep that it serves, if any. IsTrial is set for one of its trials.
	Sweep   string `json:"sweep,omitempty"`
	IsTrial bool   `json:"is_trial,omitempty"`
	// Progress, and Waiting for its place in a queue, are set only while it is open.
	Progress *event.Report  `json:"progress,omitempty"`
	Waiting  *event.Waiting `json:"waiting,omitempty"`
	// These say what can be done with it.
	CanRetry        bool `json:"can_retry,omitempty"`
	CanExtendTime   bool `json:"can_extend_time,omitempty"`
	CanExtendBudget bool `json:"can_extend_budget,omitempty"`
}

func (r *Records) recordOf(run *model.State) RunRecord {
	record := RunRecord{
		Status: view.StatusOf(run, r.now()), Wants: slices.Concat(run.Job.Types, run.Job.Instances), Closed: run.Closed, StopRequested: run.StopRequested,
		Sweep: run.Job.InSweep.ID, IsTrial: run.Job.IsTrial(), CanRetry: run.MayBeRetried(),
	}
	if !run.Closed.IsZero() {
		return record
	}
	record.Progress = view.ProgressOf(run, attempt.Metrics(r.ledger, run).Summary())
	if record.State == "queued" || record.State == "hunting" {
		record.Waiting, _ = r.ledger.LastEvent(run.ID, "waiting").Body.(*event.Waiting)
	}
	if record.Sweep == "" {
		record.CanExtendTime = pool.CheckExtension(run, job.Extension{Time: time.Hour}) == nil
		record.CanExtendBudget = pool.CheckExtension(run, job.Extension{Budget: bidding.Money{Amount: 1}}) == nil
	}
	return record
}

// Run returns one run, without its events.
func (r *Records) Run(ref string) (RunRecord, error) {
	run, err := r.ledger.Find(ref)
	if err != nil {
		return RunRecord{}, err
	}
	return r.recordOf(run), nil
}

// RunPage is a part of the list of runs, newest first.
type RunPage struct {
	Runs []RunRecord
	// Older, if there are more, is the id to ask for the next page with.
	Older string
}

// Page returns size closed runs from before the one with that id. Without an id it returns the latest, and all that are open.
func (r *Records) Page(before string, size int) (page RunPage, err error) {
	var runs []model.State
	if before == "" {
		runs, err = r.ledger.Recent(size)
	} else {
		runs, err = r.ledger.Before(before, size)
	}
	for i := range runs {
		page.Runs = append(page.Runs, r.recordOf(&runs[i]))
	}
	if err != nil || len(runs) < size {
		return page, err
	}
	last := runs[size-1].ID // any beyond it are older ones that are still open
	more, err := r.ledger.Before(last, 1)
	if len(more) > 0 {
		page.Older = last
	}
	return page, err
}

// RunHistory is a run with all that has happened to it.
type RunHistory struct {
	RunRecord
	Command string
	Events  []event.Event
}

// History returns one run.
func (r *Records) History(ref string) (RunHistory, error) {
	run, err := r.ledger.Find(ref)
	if err != nil {
		return RunHistory{}, err
	}
	events, err := r.ledger.Events(run.ID)
	history := RunHistory{r.recordOf(run), run.Job.CommandLine(), events}
	history.Progress = view.ProgressOf(run, attempt.Metrics(r.ledger, run).Summary())
	return history, err
}

// Summary adds all runs up.
func (r *Records) Summary() (view.Summary, error) { return r.tally.Summary(r.now()) }

// Prices returns the recorded stock and prices.
func (r *Records) Prices() Prices { return Prices{r.ledger, r.now} }

// Identify returns the id and the name of the run, the trial or the sweep that a reference means now.
func (r *Records) Identify(ref string) (id, name string, err error) {
	if found, trial, err := sweep.Find(r.ledger, ref); err != nil {
		return "", "", err
	} else if found != nil && trial == nil {
		return found.ID, found.Name, nil
	}
	run, err := r.ledger.Find(ref)
	if err != nil {
		return "", "", err
	}
	return run.ID, run.Name, nil
}
