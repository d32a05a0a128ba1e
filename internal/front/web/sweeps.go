package web

import (
	"cmp"
	"net/http"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	sweepsAtOnce = 30
	trialsAtOnce = 200
)

type sweepView struct {
	app.SweepRecord
	StateText  string `json:"state_text"`
	CountsText string `json:"counts_text"`
	CostText   string `json:"cost_text"`
	BudgetText string `json:"budget_text,omitempty"`
}

func sweepViewOf(sweep app.SweepRecord, lang msg.Lang) sweepView {
	shown := sweepView{SweepRecord: sweep, StateText: view.StateName(sweep.State).In(lang), CountsText: sweep.Counts().In(lang), CostText: cmp.Or(event.Sum(sweep.Costs), "-")}
	if !sweep.Budget.IsZero() {
		shown.BudgetText = sweep.Budget.String()
	}
	return shown
}

func (s *handlers) sweeps(r *http.Request) ([]sweepView, error) {
	sweeps, err := s.records.Sweeps(sweepsAtOnce)
	views := make([]sweepView, len(sweeps))
	for i, sweep := range sweeps {
		views[i] = sweepViewOf(sweep, s.lang(r))
	}
	return views, err
}

type sweepDetail struct {
	sweepView
	Metric string   `json:"metric,omitempty"`
	Params []string `json:"params"`
	// Trials are the first in the order that Sort names, of TrialCount.
	Sort       string      `json:"sort"`
	Trials     []trialView `json:"trials"`
	TrialCount int         `json:"trial_count"`
}

type trialView struct {
	view.TrialRow
	StateText string `json:"state_text"`
	CostText  string `json:"cost_text"`
}

func (s *handlers) sweep(r *http.Request) (sweepDetail, error) {
	sweep, results, err := s.records.Sweep(r.PathValue("sweep"))
	if err == nil && sweep.ID == "" {
		err = msg.UnknownRun.With("run", r.PathValue("sweep"))
	}
	order := cmp.Or(r.URL.Query().Get("sort"), "best")
	if err = cmp.Or(err, results.Sort(order)); err != nil {
		return sweepDetail{}, err
	}
	detail := sweepDetail{sweepViewOf(sweep, s.lang(r)), results.Goal.Metric, append([]string{}, results.Params...), order, []trialView{}, len(results.Rows)}
	for _, row := range results.Rows[:min(len(results.Rows), trialsAtOnce)] {
		detail.Trials = append(detail.Trials, trialView{row, event.TrialState(row.State).In(s.lang(r)), row.CostText()})
	}
	return detail, nil
}
