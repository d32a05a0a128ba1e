package view

import (
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/model/plot"

	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Labelled is a run's metrics, with what its curves are called.
type Labelled struct {
	Label  string
	Record *metric.Record
}

// Charts returns a chart for each of the names. It refuses one that none of the runs has reported. whose is what that message calls them.
func Charts(whose string, names []string, runs []Labelled) (charts []plot.Chart, err error) {
	var known []string
	for _, run := range runs {
		for _, series := range run.Record.Distinct() {
			known = append(known, series.Name)
		}
	}
	if len(known) == 0 || len(names) == 0 {
		return nil, msg.NoMetrics.With("run", whose)
	}
	for _, name := range names {
		chart := plot.Chart{Metric: name}
		for _, run := range runs {
			if series := run.Record.Find(name); series != nil {
				chart.Curves = append(chart.Curves, plot.Curve{Label: run.Label, Points: series.Points()})
			}
		}
		if len(chart.Curves) == 0 {
			return nil, msg.UnknownMetric.With("run", whose, "metric", name, "names", slices.Compact(slices.Sorted(slices.Values(known))))
		}
		charts = append(charts, chart)
	}
	return charts, nil
}

// CardCharts puts what was measured of several cards into one chart. Such a series is named as gpu0/load is.
func CardCharts(record *metric.Record) (charts []plot.Chart) {
	for _, series := range record.Series {
		card, measure, _ := strings.Cut(series.Name, "/")
		if series.Source != metric.FromCards {
			continue
		}
		at := slices.IndexFunc(charts, func(chart plot.Chart) bool { return chart.Metric == "GPU "+measure })
		if at < 0 {
			at, charts = len(charts), append(charts, plot.Chart{Metric: "GPU " + measure})
		}
		charts[at].Curves = append(charts[at].Curves, plot.Curve{Label: card, Points: series.Points()})
	}
	return charts
}
