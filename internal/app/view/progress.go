package view

import (
	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// ProgressOf returns nil for a job that has reported nothing.
func ProgressOf(run *model.State, summary metric.Summary) *event.Report {
	report := event.ReportOf(summary)
	if l := run.Live(); run.At(model.Running) && !l.Off() {
		report = event.RunningReportOf(summary, bidding.Money{Amount: l.PerHour(), Currency: l.Currency()})
	}
	if report.Empty() {
		return nil
	}
	return report
}
