package app

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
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
}

func recordOf(run *model.State, now time.Time) RunRecord {
	return RunRecord{
		Status: view.StatusOf(run, now), Wants: slices.Concat(run.Job.Types, run.Job.Instances), Closed: run.Closed, StopRequested: run.StopRequested,
	}
}

// RunPage is a part of the list of runs, newest first.
type RunPage struct {
	Runs []RunRecord
	// Older, if there are more, is the id to ask for the next page with.
	Older string
}

// Page returns size runs from before the one with that id. Without an id it returns the latest, and all that are open.
func (r *Records) Page(before string, size int) (page RunPage, err error) {
	var runs []model.State
	if before == "" {
		runs, err = r.ledger.Recent(size)
	} else {
		runs, err = r.ledger.Before(before, size)
	}
	for i := range runs {
		page.Runs = append(page.Runs, recordOf(&runs[i], r.now()))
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
	Command []string
	Events  []event.Event
}

// History returns one run.
func (r *Records) History(ref string) (RunHistory, error) {
	run, err := r.ledger.Find(ref)
	if err != nil {
		return RunHistory{}, err
	}
	events, err := r.ledger.Events(run.ID)
	return RunHistory{recordOf(run, r.now()), run.Job.Command, events}, err
}

// Summary adds all runs up.
func (r *Records) Summary() (view.Summary, error) { return r.tally.Summary(r.now()) }

// Prices returns the recorded stock and prices.
func (r *Records) Prices() Prices { return Prices{r.ledger, r.now} }
