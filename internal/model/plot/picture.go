package plot

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"io"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-analyze/charts/chartdraw"
	"github.com/go-analyze/charts/chartdraw/drawing"
)

const pictureWidth, chartHeight = 960, 480

var inks = []string{"1f77b4", "ff7f0e", "2ca02c", "d62728", "9467bd", "8c564b", "e377c2", "7f7f7f"}

// PNG draws the charts, one below the other.
func PNG(charts []Chart) ([]byte, error) {
	page := image.NewRGBA(image.Rect(0, 0, pictureWidth, chartHeight*len(charts)))
	for i, chart := range charts {
		var drawn chartdraw.ImageWriter
		if err := render(chart, chartdraw.PNG, &drawn); err != nil {
			return nil, err
		}
		part, err := drawn.Image()
		if err != nil {
			return nil, err
		}
		draw.Draw(page, part.Bounds().Add(image.Pt(0, i*chartHeight)), part, image.Point{}, draw.Src)
	}
	var out bytes.Buffer
	err := png.Encode(&out, page)
	return out.Bytes(), err
}

// SVG is [PNG] in that format.
func SVG(charts []Chart) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">`, pictureWidth, chartHeight*len(charts))
	for i, chart := range charts {
		fmt.Fprintf(&out, `<svg y="%d" width="%d" height="%d">`, i*chartHeight, pictureWidth, chartHeight)
		if err := render(chart, chartdraw.SVG, &out); err != nil {
			return nil, err
		}
		out.WriteString("</svg>")
	}
	out.WriteString("</svg>\n")
	return out.Bytes(), nil
}

func render(chart Chart, format chartdraw.RendererProvider, out io.Writer) error {
	lines, x, y := linesOf(chart)
	label := func(v any) string {
		value, _ := v.(float64)
		return tick(value)
	}
	picture := chartdraw.Chart{
		Title: title(chart), TitleStyle: chartdraw.Style{FontStyle: chartdraw.FontStyle{FontSize: 14}}, Width: pictureWidth, Height: chartHeight,
		Background: chartdraw.Style{Padding: chartdraw.Box{Top: 48, Left: 24, Right: 16, Bottom: 12, IsSet: true}},
		XAxis:      chartdraw.XAxis{Range: &chartdraw.ContinuousRange{Min: x.from, Max: x.to}, ValueFormatter: label},
		YAxis:      chartdraw.YAxis{Range: &chartdraw.ContinuousRange{Min: y.from, Max: y.to}, ValueFormatter: label},
	}
	longest := 0
	for i, l := range lines {
		ink := drawing.ColorFromHex(inks[i%len(inks)])
		series := chartdraw.ContinuousSeries{Name: ansi.Truncate(l.label, 48, "…"), XValues: l.xs, YValues: l.ys, Style: chartdraw.Style{StrokeColor: ink, StrokeWidth: 2}}
		if len(l.xs) == 0 { // it is only named
			series.XValues, series.YValues = []float64{x.from}, []float64{y.from}
		} else if len(l.xs) == 1 {
			series.Style.DotColor, series.Style.DotWidth = ink, 3
		}
		picture.Series, longest = append(picture.Series, series), max(longest, ansi.StringWidth(series.Name))
	}
	if len(lines) > 1 {
		picture.Background.Padding.Left += 50 + 6*longest
		picture.Elements = []chartdraw.Renderable{chartdraw.LegendLeft(&picture)}
	}
	return picture.Render(format, out)
}
