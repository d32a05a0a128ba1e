package web

import (
	"net/http"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/units"
)

type historyView struct {
	app.PriceOverview
	// Caveat says why there is no advice, or why it is weak.
	Caveat string `json:"caveat,omitempty"`
}

// history sums up the series that is asked for, in the browser's time zone.
func (s *handlers) history(r *http.Request) (history historyView, err error) {
	query := r.URL.Query()
	zone, err := units.Zone(query.Get("timezone"))
	if err != nil {
		zone = s.Runs.Now().Location()
	}
	history.PriceOverview, err = s.records.Prices().Overview(app.Series{Account: query.Get("account"), GPU: query.Get("gpu"), Spot: query.Get("spot") == "true"}, zone)
	if history.Shown != nil && history.Shown.Caveat() != nil {
		history.Caveat = history.Shown.Caveat().In(s.lang(r))
	}
	return history, err
}

type labView struct {
	monitor.Lab
	ErrorText string `json:"error_text,omitempty"`
}

func (s *handlers) labs(r *http.Request) ([]labView, error) {
	views := []labView{}
	for _, lab := range s.Labs() {
		view := labView{Lab: lab}
		if lab.Error != nil {
			view.ErrorText = lab.Error.In(s.lang(r))
		}
		views = append(views, view)
	}
	return views, nil
}

type scheduleView struct {
	schedule.Status
	StateText   string `json:"state_text"`
	LastText    string `json:"last_text,omitempty"`
	TroubleText string `json:"trouble_text,omitempty"`
	// DaemonZone is what a schedule without a time zone goes by.
	DaemonZone string `json:"daemon_zone"`
}

func (s *handlers) schedules(r *http.Request) ([]scheduleView, error) {
	views, lang := []scheduleView{}, s.lang(r)
	for _, status := range s.Schedules() {
		view := scheduleView{Status: status, StateText: status.State.Message().In(lang), DaemonZone: s.Runs.Now().Format("UTC-07:00")}
		if status.Last != nil {
			view.LastText = status.Last.StateText(lang)
		}
		if status.Trouble != nil {
			view.TroubleText = status.Trouble.In(lang)
		}
		views = append(views, view)
	}
	return views, nil
}
