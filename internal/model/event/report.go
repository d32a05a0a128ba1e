package event

import (
	"cmp"
	"math"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Report is how far a job has come, by what it has last reported.
type Report struct {
	Step *metric.Value `json:"step,omitempty"`
	// Total is set if the job has said how many steps there are. SecondsLeft is then set while the job runs, and CostLeft too on a rental.
	Total       metric.Value  `json:"total,omitempty"`
	SecondsLeft Seconds       `json:"seconds_left,omitempty"`
	CostLeft    bidding.Money `json:"cost_left,omitzero"`
	// Latest has the job's own metrics, and Cards the load and the memory of its cards.
	Latest []Reading `json:"latest,omitempty"`
	Cards  []Reading `json:"cards,omitempty"`
	// Diverged is set if its loss is no longer a number.
	Diverged bool `json:"diverged,omitempty"`
}

// Reading is a metric's latest value.
type Reading struct {
	Name  string       `json:"name"`
	Value metric.Value `json:"value"`
}

// ReportOf is for a job that has ended.
func ReportOf(summary metric.Summary) *Report {
	report := &Report{Step: summary.Step(), Total: summary.Progress.Total, Diverged: summary.Diverged() != ""}
	for _, stats := range summary.Reported() {
		report.Latest = append(report.Latest, Reading{stats.Name, stats.Last.Value})
	}
	return report
}

// RunningReportOf is for a job that runs on a machine which costs that much an hour.
func RunningReportOf(summary metric.Summary, perHour bidding.Money) *Report {
	report := ReportOf(summary)
	for _, stats := range summary.Stats {
		if stats.Source == metric.FromCards {
			report.Cards = append(report.Cards, Reading{stats.Name, stats.Last.Value})
		}
	}
	if report.SecondsLeft = Seconds(math.Round(float64(summary.Progress.SecondsLeft))); report.SecondsLeft > 0 && !perHour.IsZero() {
		report.CostLeft = perHour.Cost(1, report.SecondsLeft.Duration())
	}
	return report
}

// Empty reports whether there is nothing to tell.
func (p *Report) Empty() bool { return p.Step == nil && len(p.Cards) == 0 }

func (*Report) Type() string { return "report" }

// Text words it in one line, with the first few of its values.
func (p *Report) Text(lang msg.Lang) string {
	const mostValues = 4
	var parts []string
	if p.Step != nil {
		step := p.Step.Exact()
		if p.Total > 0 {
			step += "/" + p.Total.Exact()
		}
		parts = append(parts, msg.AtStep.With("step", step).In(lang))
	}
	for _, reading := range p.Latest[:min(len(p.Latest), mostValues)] {
		parts = append(parts, reading.Name+" "+reading.Value.String())
	}
	var loads []string
	for _, reading := range p.Cards {
		if strings.HasSuffix(reading.Name, "/load_percent") {
			loads = append(loads, reading.Value.String()+"%")
		}
	}
	if len(loads) > 0 {
		parts = append(parts, "GPU "+strings.Join(loads, "/"))
	}
	switch {
	case p.Diverged:
		parts = append(parts, msg.StateDiverged.With().In(lang))
	case !p.CostLeft.IsZero():
		parts = append(parts, msg.TimeCostLeft.With("duration", p.SecondsLeft.Duration(), "cost", p.CostLeft).In(lang))
	case p.SecondsLeft > 0:
		parts = append(parts, msg.TimeLeft.With("duration", p.SecondsLeft.Duration()).In(lang))
	}
	return cmp.Or(msg.Plain(strings.Join(parts, ", ")), msg.NothingReported.With().In(lang))
}
