// Package plot draws charts: as text for a terminal, and as pictures.
package plot

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Chart is one metric of one run or several.
type Chart struct {
	Metric string  `json:"metric"`
	Curves []Curve `json:"curves"`
}

// Curve is one run's part of a chart.
type Curve struct {
	Label  string         `json:"label"`
	Points []metric.Point `json:"points"`
}

// line is the finite points of a curve.
type line struct {
	label  string
	xs, ys []float64
}

// extent is the least and the greatest on an axis.
type extent struct{ from, to float64 }

// linesOf returns what can be drawn of a chart. Neither extent is empty.
func linesOf(chart Chart) (lines []line, x, y extent) {
	var xs, ys []float64
	for _, curve := range chart.Curves {
		l := line{label: strings.Join(strings.Fields(msg.Plain(curve.Label)), " ")}
		for _, p := range curve.Points {
			if p.Value.Finite() && p.Step.Finite() {
				l.xs, l.ys = append(l.xs, float64(p.Step)), append(l.ys, clamped(p.Value))
			}
		}
		if last := len(curve.Points) - 1; last >= 0 && !curve.Points[last].Value.Finite() {
			l.label += " (" + curve.Points[last].Value.String() + ")"
		}
		lines, xs, ys = append(lines, l), append(xs, l.xs...), append(ys, l.ys...)
	}
	return lines, extentOf(xs), extentOf(ys)
}

// clamped keeps the difference of any two values finite.
func clamped(v metric.Value) float64 { return max(min(float64(v), 1e30), -1e30) }

func extentOf(values []float64) extent {
	if len(values) == 0 {
		return extent{0, 1}
	}
	e := extent{slices.Min(values), slices.Max(values)}
	if e.from == e.to {
		margin := cmp.Or(math.Abs(e.from)/10, 1)
		return extent{e.from - margin, e.to + margin}
	}
	return e
}

func tick(v float64) string { return metric.Value(v).String() }

func title(chart Chart) string {
	return strings.Join(strings.Fields(msg.Plain(chart.Metric)), " ")
}
