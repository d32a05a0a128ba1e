package runner

import (
	"context"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// sendReports tells the chat of the job's progress at the spec's interval, until the context ends.
// It reads what the monitor has saved, so a slow chat service holds no reading up.
func (w *worker) sendReports(ctx context.Context) {
	for w.spec.Report > 0 && clock.Sleep(ctx, w.spec.Report) == nil {
		record := w.savedMetrics()
		report := event.RunningReportOf(record.Summary(), w.spec.PerHour)
		w.events.Show(w.events.Stamp(report), w.pictureOf(record), w.costSoFar())
	}
}

func (w *worker) savedMetrics() *metric.Record {
	var record metric.Record
	_ = protocol.ReadJSON(w.folder.Path(protocol.MetricsFile), &record) // it may have reported none
	return &record
}

// pictureOf draws the job's first two metrics. It returns nil if there are none.
func (w *worker) pictureOf(record *metric.Record) []byte {
	const mostCharts = 2
	var charts []plot.Chart
	for _, name := range record.Summary().Names() {
		if points := record.Find(name).Points(); len(points) > 1 && len(charts) < mostCharts {
			charts = append(charts, plot.Chart{Metric: name, Curves: []plot.Curve{{Label: w.spec.Origin.Name, Points: points}}})
		}
	}
	if len(charts) == 0 {
		return nil
	}
	picture, err := plot.PNG(charts)
	if err != nil {
		w.log.Error("cannot draw the metrics", "error", err)
	}
	return picture
}

// finalMetrics returns nil if the job has reported no score. Other numbers in its output may be anything.
func (w *worker) finalMetrics() *event.Report {
	summary := w.savedMetrics().Summary()
	if names := summary.Names(); len(names) == 0 || !metric.IsScore(names[0]) {
		return nil
	}
	return event.ReportOf(summary)
}

// costSoFar estimates what the run has cost, at the price that the machine began with. It returns nil if that is not known.
func (a *attempt) costSoFar() *msg.Message {
	records := a.folder.Records()
	if a.spec.PerHour.IsZero() || len(records) == 0 {
		return nil
	}
	on := a.Now().Sub(records[0].Event.Time)
	for _, record := range records {
		if woke, ok := record.Event.Body.(*event.Woke); ok {
			on -= woke.Off.Duration()
		}
	}
	spent := a.spec.Spent.Amount + a.spec.PerHour.ExactCost(1, max(on, 0)).Amount
	const cent = bidding.One / 100
	return msg.RunCost.With("cost", bidding.Money{Amount: max(spent/cent, 1) * cent, Currency: a.spec.PerHour.Currency})
}
