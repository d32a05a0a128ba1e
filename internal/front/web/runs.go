package web

import (
	"net/http"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	runsAtOnce    = 30
	momentsAtOnce = 200
)

type runView struct {
	app.RunRecord
	StateText    string `json:"state_text"`
	CostText     string `json:"cost_text"`
	ProgressText string `json:"progress_text,omitempty"`
	WaitingText  string `json:"waiting_text,omitempty"`
}

func viewOf(run app.RunRecord, lang msg.Lang) runView {
	view := runView{RunRecord: run, StateText: run.StateText(lang), CostText: run.CostText()}
	if run.Progress != nil {
		view.ProgressText = run.Progress.Text(lang)
	}
	if run.Waiting != nil {
		view.WaitingText = run.Waiting.Text(lang)
	}
	return view
}

type runsView struct {
	Runs []runView `json:"runs"`
	// Older, if there are more, is the value of `before` that lists them.
	Older     string   `json:"older,omitempty"`
	SavedJobs []string `json:"saved_jobs"`
}

// runs lists the open runs and the latest, or those before one.
func (s *handlers) runs(r *http.Request) (runsView, error) {
	page, err := s.records.Page(r.URL.Query().Get("before"), runsAtOnce)
	view := runsView{Runs: make([]runView, len(page.Runs)), Older: page.Older, SavedJobs: append([]string{}, s.Remote().SavedJobs()...)}
	for i, run := range page.Runs {
		view.Runs[i] = viewOf(run, s.lang(r))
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

// moment is an event in the page's language.
type moment struct {
	Time time.Time `json:"time"`
	Type string    `json:"type"`
	Text string    `json:"text"`
}

func (s *handlers) run(r *http.Request) (runDetail, error) {
	run, err := s.records.History(r.PathValue("run"))
	if err != nil {
		return runDetail{}, err
	}
	timeline := timelineOf(run.Events, s.lang(r))
	cut := max(len(timeline)-momentsAtOnce, 0)
	return runDetail{viewOf(run.RunRecord, s.lang(r)), run.Command, timeline[cut:], cut > 0}, nil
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
