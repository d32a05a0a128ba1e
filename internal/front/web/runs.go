package web

import (
	"net/http"
	"strings"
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
	StateText string `json:"state_text"`
	CostText  string `json:"cost_text"`
}

func viewOf(run app.RunRecord, lang msg.Lang) runView {
	return runView{run, run.StateText(lang), run.CostText()}
}

type runsView struct {
	Runs []runView `json:"runs"`
	// Older, if there are more, is the value of `before` that lists them.
	Older string `json:"older,omitempty"`
}

// runs lists the open runs and the latest, or those before one.
func (s *handlers) runs(r *http.Request) (runsView, error) {
	page, err := s.records.Page(r.URL.Query().Get("before"), runsAtOnce)
	view := runsView{Runs: make([]runView, len(page.Runs)), Older: page.Older}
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
	return runDetail{viewOf(run.RunRecord, s.lang(r)), strings.Join(run.Command, " "), timeline[cut:], cut > 0}, nil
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

func (s *handlers) stop(r *http.Request) (runView, error) {
	run, err := s.Runs.RequestStop(r.PathValue("run"))
	if err != nil {
		return runView{}, err
	}
	return viewOf(run, s.lang(r)), nil
}
