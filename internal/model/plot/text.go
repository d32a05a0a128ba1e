package plot

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/guptarohit/asciigraph"
)

var colors = []asciigraph.AnsiColor{
	asciigraph.Green, asciigraph.DodgerBlue, asciigraph.DarkOrange, asciigraph.Magenta, asciigraph.DarkCyan, asciigraph.Red, asciigraph.Goldenrod, asciigraph.Gray,
}

// Text draws the charts for a terminal of that width. Without color, each of several curves is drawn with its number.
func Text(charts []Chart, width int, color bool) string {
	const height, margin, widest = 12, 16, 100
	columns := max(min(width-margin, widest), 10)
	var drawn []string
	for _, chart := range charts {
		lines, x, y := linesOf(chart)
		var series [][]float64
		var inks []asciigraph.AnsiColor
		var marks []asciigraph.CharSet
		legend := ""
		for i, l := range lines { // the best is drawn last, over the others
			ink, mark := colors[i%len(colors)], strconv.Itoa(i+1)
			series, inks, marks = slices.Insert(series, 0, l.sampled(x, columns)), slices.Insert(inks, 0, ink), slices.Insert(marks, 0, asciigraph.CreateCharSet(mark))
			if color {
				mark = ink.String() + "■" + asciigraph.Default.String()
			}
			if len(lines) > 1 {
				legend += "  " + mark + " " + l.label + "\n"
			}
		}
		options := []asciigraph.Option{
			asciigraph.Height(height), asciigraph.LowerBound(y.from), asciigraph.UpperBound(y.to), asciigraph.YAxisValueFormatter(tick),
			asciigraph.XAxisRange(x.from, x.to), asciigraph.XAxisValueFormatter(tick),
		}
		if color {
			options = append(options, asciigraph.SeriesColors(inks...))
		} else if len(lines) > 1 {
			options = append(options, asciigraph.SeriesChars(marks...))
		}
		drawn = append(drawn, title(chart)+"\n"+asciigraph.PlotMany(series, options...)+"\n"+legend)
	}
	return strings.Join(drawn, "\n")
}

// sampled returns the line's value in each column, or NaN where it has none.
func (l line) sampled(x extent, columns int) []float64 {
	values, spacing := make([]float64, columns), (x.to-x.from)/float64(columns-1)
	for i := range values {
		at := x.from + float64(i)*spacing
		after, _ := slices.BinarySearch(l.xs, at)
		switch last := len(l.xs) - 1; {
		case last < 0 || at < l.xs[0]-spacing || at > l.xs[last]+spacing:
			values[i] = math.NaN()
		case after == 0 || after > last:
			values[i] = l.ys[min(after, last)]
		default:
			values[i] = l.ys[after-1] + (l.ys[after]-l.ys[after-1])*(at-l.xs[after-1])/(l.xs[after]-l.xs[after-1])
		}
	}
	return values
}
