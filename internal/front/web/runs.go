package web

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	runsAtOnce    = 30
	momentsAtOnce = 200
)

type runView struct {
	view.Status
	StateText string `json:"state_text"`
	CostText  string `json:"cost_text"`
	// Wants are the models or instances that it hunts for.
	Wants         []string  `json:"wants,omitempty"`
	Closed        time.Time `json:"closed,omitzero"`
	StopRequested bool      `json:"stop_requested"`
}

func (s *site) viewOf(run *model.State, lang msg.Lang) runView {
	status := view.StatusOf(run, s.Now())
	return runView{status, status.StateText(lang), status.CostText(), slices.Concat(run.Job.Types, run.Job.Instances), run.Closed, run.StopRequested}
}

type runsView struct {
	Runs []runView `json:"runs"`
	// Older, if there are more, is the value of `before` that lists them.
	Older string `json:"older,omitempty"`
}

// runs lists the open runs and the latest, or those before one.
func (s *site) runs(r *http.Request) (runsView, error) {
	var runs []model.State
	var err error
	if before := r.URL.Query().Get("before"); before != "" {
		runs, err = s.Ledger.Before(before, runsAtOnce)
	} else {
		runs, err = s.Ledger.Recent(runsAtOnce)
	}
	view, lang := runsView{Runs: make([]runView, len(runs))}, s.lang(r)
	for i := range runs {
		view.Runs[i] = s.viewOf(&runs[i], lang)
	}
	if err != nil || len(runs) < runsAtOnce {
		return view, err
	}
	last := runs[runsAtOnce-1].ID // any beyond it are older ones that are still open
	more, err := s.Ledger.Before(last, 1)
	if len(more) > 0 {
		view.Older = last
	}
	return view, err
}

type runDetail struct {
	runView
	Command  string   `json:"command"`
	Timeline []moment `json:"timeline"`
	// TimelineCut is set if its beginning is left out.
	TimelineCut bool `json:"timeline_cut,omitempty"`
}

// moment is an event, worded.
type moment struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	Text string    `json:"text"`
}

func (s *site) run(r *http.Request) (runDetail, error) {
	run, err := s.Ledger.Find(r.PathValue("run"))
	if err != nil {
		return runDetail{}, err
	}
	events, err := s.Ledger.Events(run.ID)
	timeline := timelineOf(events, s.lang(r))
	cut := max(len(timeline)-momentsAtOnce, 0)
	return runDetail{s.viewOf(run, s.lang(r)), strings.Join(run.Job.Command, " "), timeline[cut:], cut > 0}, err
}

// timelineOf words events. Of checkpoints in a row it keeps the last, or they would bury the rest.
func timelineOf(events []event.Event, lang msg.Lang) []moment {
	timeline := []moment{}
	for i, e := range events {
		if _, saved := e.Body.(*event.Checkpoint); !saved || i+1 == len(events) || events[i+1].Body.Type() != e.Body.Type() {
			timeline = append(timeline, moment{e.Time, e.Body.Type(), e.Body.Text(lang)})
		}
	}
	return timeline
}

func (s *site) stop(r *http.Request) (runView, error) {
	run, err := s.Ledger.Find(r.PathValue("run"))
	if err != nil {
		return runView{}, err
	}
	if !run.Closed.IsZero() {
		return runView{}, msg.RunIsOver.With("run", run.Name)
	}
	run.StopRequested = true
	return s.viewOf(run, s.lang(r)), s.Stop(run.ID)
}
