package app

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// mostCurves is how many of a sweep's trials one chart can tell apart, and mostCharts how many of a run's metrics are drawn unasked.
	mostCurves = 8
	mostCharts = 4
)

// Charts returns the curves of a run or of a sweep's best trials, one chart for each metric. Without names it picks the likeliest.
func (s *Service) Charts(ctx context.Context, ref string, names []string) ([]plot.Chart, error) {
	found, trial, err := sweep.Find(s.env.Ledger, ref)
	if err != nil {
		return nil, err
	}
	if found != nil {
		if s.refreshSweep(ctx, found); trial == nil {
			return s.sweepCharts(found, names)
		}
	}
	run, err := s.env.Ledger.Find(ref)
	if err != nil {
		return nil, err
	}
	record := attempt.Metrics(s.env.Ledger, s.refresh(ctx, run).State)
	if len(names) == 0 {
		names = record.Summary().Names()
		names = names[:min(len(names), mostCharts)]
	}
	return view.Charts(run.Name, names, []view.Labelled{{Label: run.Name, Record: record}})
}

func (s *Service) sweepCharts(found *model.Sweep, names []string) ([]plot.Chart, error) {
	results, err := s.resultsOf(found, "")
	if err != nil {
		return nil, err
	}
	var records []view.Labelled
	tried := slices.DeleteFunc(results.Rows, func(row view.TrialRow) bool { return row.Seconds == 0 })
	for _, row := range tried[:min(len(tried), mostCurves)] {
		run, err := s.env.Ledger.Find(row.ID)
		if err != nil {
			return nil, err
		}
		records = append(records, view.Labelled{Label: run.Job.Values.String(), Record: attempt.Metrics(s.env.Ledger, run)})
	}
	if len(tried) > mostCurves {
		s.say(msg.PlotsBestOnly.With("count", mostCurves, "total", len(tried)))
	}
	if len(names) == 0 && results.Goal.Metric != "" {
		names = []string{results.Goal.Metric}
	}
	return view.Charts(found.Name, names, records)
}
