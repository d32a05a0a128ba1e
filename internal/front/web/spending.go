package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/view"
)

type spendingView struct {
	// Days are the last thirty on the daemon's computer, and ByDay has those with a cost.
	Days  []string    `json:"days"`
	ByDay []view.Cost `json:"by_day"`
	ByGPU []view.Cost `json:"by_gpu"`
	// These have the last twelve calendar months. In the second, a row's name is its account.
	ByMonth           []view.Cost `json:"by_month"`
	ByMonthAndAccount []view.Cost `json:"by_month_and_account"`
	// The totals have one entry for each currency.
	Today      []view.Cost `json:"today"`
	ThisMonth  []view.Cost `json:"this_month"`
	Last30Days []view.Cost `json:"last_30_days"`
	Ever       []view.Cost `json:"total"`
	// MonthLeft is what the monthly limit leaves, if there is one.
	MonthLeft string `json:"month_left,omitempty"`
}

func (s *handlers) spending(*http.Request) (spendingView, error) {
	now := s.Runs.Now()
	summary, err := s.records.Summary()
	spending := spendingView{Days: make([]string, 30), ByGPU: summary.ByGPU}
	for i := range spending.Days {
		spending.Days[i] = now.AddDate(0, 0, i+1-len(spending.Days)).Format(time.DateOnly)
	}
	spending.ByDay = since(summary.ByDay, spending.Days[0])
	spending.ByMonthAndAccount = since(summary.ByMonthAndAccount, view.MonthOf(now.AddDate(0, -11, 1-now.Day())))
	spending.ByMonth = view.Regrouped(spending.ByMonthAndAccount, func(c view.Cost) string { return c.Key })
	spending.Today, spending.ThisMonth = view.Totals(since(summary.ByDay, now.Format(time.DateOnly)), ""), view.Totals(since(spending.ByMonth, view.MonthOf(now)), "")
	spending.Last30Days, spending.Ever = view.Totals(spending.ByDay, ""), view.Totals(summary.ByDay, "")
	if len(spending.ThisMonth) > 0 {
		if month := s.Runs.Month(spending.ThisMonth[0].Currency); month != nil {
			spending.MonthLeft = month.Left().String()
		}
	}
	return spending, err
}

// since returns the costs from that day or month on.
func since(costs []view.Cost, first string) []view.Cost {
	return slices.DeleteFunc(slices.Clone(costs), func(c view.Cost) bool { return c.Key < first })
}
