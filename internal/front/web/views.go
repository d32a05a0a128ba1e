package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/base/units"
)

// history sums up the series that is asked for, in the browser's time zone.
func (s *handlers) history(r *http.Request) (app.PriceOverview, error) {
	query := r.URL.Query()
	zone, err := units.Zone(query.Get("timezone"))
	if err != nil {
		zone = s.Runs.Now().Location()
	}
	return s.records.Prices().Overview(app.Series{Account: query.Get("account"), GPU: query.Get("gpu"), Spot: query.Get("spot") == "true"}, zone)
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

func (s *handlers) schedules(*http.Request) ([]schedule.Status, error) {
	return append([]schedule.Status{}, s.Schedules()...), nil
}

type spendingView struct {
	// Days are the last thirty on the daemon's computer, and ByDay has those with a cost.
	Days  []string    `json:"days"`
	ByDay []view.Cost `json:"by_day"`
	ByGPU []view.Cost `json:"by_gpu"`
	// The totals have one entry for each currency.
	Today []view.Cost `json:"today"`
	Month []view.Cost `json:"last_30_days"`
	Ever  []view.Cost `json:"total"`
}

func (s *handlers) spending(*http.Request) (spendingView, error) {
	now := s.Runs.Now()
	summary, err := s.records.Summary()
	spending := spendingView{Days: make([]string, 30), ByGPU: summary.ByGPU}
	for i := range spending.Days {
		spending.Days[i] = now.AddDate(0, 0, i+1-len(spending.Days)).Format(time.DateOnly)
	}
	since := func(day string) []view.Cost {
		return slices.DeleteFunc(slices.Clone(summary.ByDay), func(c view.Cost) bool { return c.Key < day })
	}
	spending.ByDay = since(spending.Days[0])
	spending.Today, spending.Month, spending.Ever = view.Totals(since(now.Format(time.DateOnly)), ""), view.Totals(spending.ByDay, ""), view.Totals(summary.ByDay, "")
	return spending, err
}
