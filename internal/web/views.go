package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/report"
	"github.com/gpu-snipe/snipe/internal/schedule"
	"github.com/gpu-snipe/snipe/internal/upkeep"
)

type historyView struct {
	Series []ledger.Series `json:"series"`
	// Shown is the index of the series that the rest is about.
	Shown int          `json:"shown"`
	Since time.Time    `json:"since,omitzero"`
	Zone  string       `json:"zone"`
	Week  *report.Week `json:"week,omitempty"`
}

// history folds the series that is asked for, or else the one seen last, onto a week in the browser's time zone.
func (s *site) history(r *http.Request) (historyView, error) {
	query, now := r.URL.Query(), s.Now()
	view := historyView{Series: []ledger.Series{}, Zone: query.Get("zone")}
	zone, err := time.LoadLocation(view.Zone)
	if err != nil || view.Zone == "" {
		zone, view.Zone = now.Location(), now.Format("UTC-07:00")
	}
	latest, err := s.Ledger.LatestSlots()
	if err != nil || len(latest) == 0 {
		return view, err
	}
	for i, slot := range latest {
		if view.Series = append(view.Series, slot.Series); slot.Start.After(latest[view.Shown].Start) {
			view.Shown = i
		}
	}
	asked := ledger.Series{Account: query.Get("account"), GPU: query.Get("gpu"), Spot: query.Get("spot") == "true"}
	if at := slices.Index(view.Series, asked); at >= 0 {
		view.Shown = at
	}
	slots, err := s.Ledger.Slots(view.Series[view.Shown], time.Time{})
	if len(slots) > 0 {
		view.Since, view.Week = slots[0].Start, new(report.WeekOf(slots, zone))
	}
	return view, err
}

type labView struct {
	upkeep.Lab
	ErrorText string `json:"error_text,omitempty"`
}

func (s *site) labs(r *http.Request) ([]labView, error) {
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

func (s *site) schedules(*http.Request) ([]schedule.Status, error) {
	return append([]schedule.Status{}, s.Schedules()...), nil
}

type spendingView struct {
	// Days are the last thirty on the daemon's computer, and ByDay has those with a cost.
	Days  []string      `json:"days"`
	ByDay []report.Cost `json:"by_day"`
	ByGPU []report.Cost `json:"by_gpu"`
	// The totals have one entry for each currency.
	Today []report.Cost `json:"today"`
	Month []report.Cost `json:"last_30_days"`
	Ever  []report.Cost `json:"total"`
}

func (s *site) spending(*http.Request) (spendingView, error) {
	now := s.Now()
	summary, err := s.tally.Summary(now)
	view := spendingView{Days: make([]string, 30), ByGPU: summary.ByGPU}
	for i := range view.Days {
		view.Days[i] = now.AddDate(0, 0, i+1-len(view.Days)).Format(time.DateOnly)
	}
	since := func(day string) []report.Cost {
		return slices.DeleteFunc(slices.Clone(summary.ByDay), func(c report.Cost) bool { return c.Key < day })
	}
	view.ByDay = since(view.Days[0])
	view.Today, view.Month, view.Ever = report.Totals(since(now.Format(time.DateOnly)), ""), report.Totals(view.ByDay, ""), report.Totals(summary.ByDay, "")
	return view, err
}
