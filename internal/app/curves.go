package app

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// mostCurves is how many of a sweep's trials one chart can tell apart, and mostCharts how many of a run's metrics are drawn unasked.
	mostCurves = 8
	mostCharts = 4
)

// Curves are the metrics of a run, or of a sweep's best trials.
type Curves struct {
	name string
	runs []view.Labelled
	// likeliest are the metrics that are drawn unasked.
	likeliest []string
	// tried counts a sweep's trials that have run.
	tried int
}

// Charts returns one chart for each metric. Without names it picks the likeliest.
func (c Curves) Charts(names ...string) ([]plot.Chart, error) {
	if len(names) == 0 {
		names = c.likeliest
	}
	return view.Charts(c.name, names, c.runs)
}

// OfCards returns a chart of the load and one of the memory of a run's cards, with a curve for each card. A sweep has none.
func (c Curves) OfCards() []plot.Chart {
	if c.tried > 0 || len(c.runs) == 0 {
		return nil
	}
	return view.CardCharts(c.runs[0].Record)
}

// Names lists the job's own metrics, the likeliest first, and those of its cards.
func (c Curves) Names() (own, cards []string) {
	own = slices.Clone(c.likeliest)
	for _, run := range c.runs {
		for _, name := range run.Record.Summary().Names() {
			if !slices.ContainsFunc(own, func(other string) bool { return metric.SameName(name, other) }) {
				own = append(own, name)
			}
		}
		for _, series := range run.Record.Series {
			if series.Source == metric.FromCards && !slices.Contains(cards, series.Name) {
				cards = append(cards, series.Name)
			}
		}
	}
	return own, cards
}

// Curves returns them as fresh as they can be had.
func (s *Service) Curves(ctx context.Context, ref string) (Curves, error) {
	if found, _, _ := sweep.Find(s.env.Ledger, ref); found != nil {
		s.refreshSweep(ctx, found)
	} else if run, err := s.env.Ledger.Find(ref); err == nil { // an error is met again below
		s.refresh(ctx, run)
	}
	curves, err := s.Records().Curves(ref)
	if curves.tried > mostCurves {
		s.say(msg.PlotsBestOnly.With("count", mostCurves, "total", curves.tried))
	}
	return curves, err
}

// Curves returns them as this computer has them.
func (r *Records) Curves(ref string) (Curves, error) {
	found, trial, err := sweep.Find(r.ledger, ref)
	if err != nil {
		return Curves{}, err
	}
	if found != nil && trial == nil {
		return r.sweepCurves(found)
	}
	run, err := r.ledger.Find(ref)
	if err != nil {
		return Curves{}, err
	}
	record := attempt.Metrics(r.ledger, run)
	names := record.Summary().Names()
	return Curves{name: run.Name, runs: []view.Labelled{{Label: run.Name, Record: record}}, likeliest: names[:min(len(names), mostCharts)]}, nil
}

func (r *Records) sweepCurves(found *model.Sweep) (Curves, error) {
	results, err := r.resultsOf(found, "")
	if err != nil {
		return Curves{}, err
	}
	tried := slices.DeleteFunc(results.Rows, func(row view.TrialRow) bool { return row.Seconds == 0 })
	curves := Curves{name: found.Name, tried: len(tried)}
	for _, row := range tried[:min(len(tried), mostCurves)] {
		run, err := r.ledger.Find(row.ID)
		if err != nil {
			return Curves{}, err
		}
		curves.runs = append(curves.runs, view.Labelled{Label: run.Job.Values.String(), Record: attempt.Metrics(r.ledger, run)})
	}
	if results.Goal.Metric != "" {
		curves.likeliest = []string{results.Goal.Metric}
	}
	return curves, nil
}
