package view

import (
	"math"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Progress is what a run's job has last reported.
type Progress struct {
	Step *metric.Value `json:"step,omitempty"`
	// Total is set if the job has said how many steps there are. SecondsLeft then is while it runs, and CostLeft too on a rental.
	Total       metric.Value  `json:"total,omitempty"`
	SecondsLeft event.Seconds `json:"seconds_left,omitempty"`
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

// ProgressOf returns nil for a job that has reported nothing.
func ProgressOf(run *model.State, summary metric.Summary) *Progress {
	p := &Progress{Step: summary.Step(), Total: summary.Progress.Total, Diverged: summary.Diverged() != ""}
	for _, stats := range summary.Reported() {
		p.Latest = append(p.Latest, Reading{stats.Name, stats.Last.Value})
	}
	if run.At(model.Running) && !run.Live().Off() {
		for _, stats := range summary.Stats {
			if stats.Source == metric.FromCards {
				p.Cards = append(p.Cards, Reading{stats.Name, stats.Last.Value})
			}
		}
		l, left := run.Live(), event.Seconds(math.Round(float64(summary.Progress.SecondsLeft)))
		if p.SecondsLeft = left; left > 0 && l.PerHour() > 0 {
			p.CostLeft = bidding.Money{Amount: l.PerHour(), Currency: l.Currency()}.Cost(1, left.Duration())
		}
	}
	if p.Step == nil && len(p.Cards) == 0 {
		return nil
	}
	return p
}

// Text words it in one line, with the first few of its values.
func (p *Progress) Text(lang msg.Lang) string {
	const mostValues = 4
	var parts []string
	if p.Step != nil {
		step := p.Step.Exact()
		if p.Total > 0 {
			step += "/" + p.Total.Exact()
		}
		parts = append(parts, msg.AtStep.With("step", step).In(lang))
	}
	for _, reading := range slices.Concat(p.Latest[:min(len(p.Latest), mostValues)], p.Cards[:min(len(p.Cards), mostValues)]) {
		parts = append(parts, reading.Name+" "+reading.Value.String())
	}
	switch {
	case p.Diverged:
		parts = append(parts, msg.StateDiverged.With().In(lang))
	case !p.CostLeft.IsZero():
		parts = append(parts, msg.TimeCostLeft.With("duration", p.SecondsLeft.Duration(), "cost", p.CostLeft).In(lang))
	case p.SecondsLeft > 0:
		parts = append(parts, msg.TimeLeft.With("duration", p.SecondsLeft.Duration()).In(lang))
	}
	return strings.Join(parts, ", ")
}
