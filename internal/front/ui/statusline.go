package ui

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// drawStatus shows the sweep's table, if there is one, and then e, which may be nil. The next output replaces both.
func (p *Printer) drawStatus(e *event.Event) {
	if p.hidden > 0 || p.sweep != nil && p.midLine {
		return
	}
	lines := sweepLines(p.sweep, p.Lang)
	if p.live = e; e != nil {
		lines = append(lines, p.statusText(e))
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(strings.NewReplacer("\n", " ", "\t", " ").Replace(msg.Plain(line)), p.Width()-1, "…") + ansi.EraseLineRight
	}
	p.height = len(lines)
	fmt.Fprint(p.Err, "\r", strings.Join(lines, "\r\n"))
}

// statusText also has a poll count down to the next one.
func (p *Printer) statusText(e *event.Event) string {
	switch body := e.Body.(type) {
	case *event.Poll:
		now := *body
		now.NextIn = event.SecondsOf(max(time.Until(e.Time.Add(body.NextIn.Duration())).Round(time.Second), time.Second))
		p.tick = time.AfterFunc(time.Second, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.live == e {
				p.clearStatus()
				p.drawStatus(e)
			}
		})
		return now.Text(p.Lang)
	case *event.Progress:
		const width = 20
		filled := int(min(max(body.Bytes*width/max(body.Total, 1), 0), width))
		return "[" + strings.Repeat("#", filled) + strings.Repeat("-", width-filled) + "] " + body.Text(p.Lang)
	}
	return e.Body.Text(p.Lang)
}

func (p *Printer) clearStatus() {
	if p.tick != nil {
		p.tick.Stop()
	}
	if p.height > 0 {
		fmt.Fprint(p.Err, "\r", ansi.EraseLineRight, strings.Repeat(ansi.CursorUp(1)+ansi.EraseLineRight, p.height-1))
	}
	p.live, p.tick, p.height = nil, nil, 0
}

// sweepLines has the trials that are running and the best so far, few enough for any terminal. sweep may be nil.
func sweepLines(sweep *event.Sweep, lang msg.Lang) []string {
	const mostRunning = 8
	if sweep == nil {
		return nil
	}
	value := func(row event.Row) string {
		if row.Best == nil {
			return ""
		}
		return sweep.Metric + " " + row.Best.String()
	}
	var rows [][]string
	for _, row := range sweep.Running[:min(len(sweep.Running), mostRunning)] {
		step := ""
		if row.Step != nil {
			step = msg.AtStep.With("step", row.Step.Exact()).In(lang)
		}
		rows = append(rows, []string{"", msg.StateRunning.With().In(lang), row.Values, value(row), step, row.Instance})
	}
	for i, row := range sweep.Best {
		rows = append(rows, []string{"", fmt.Sprint(i+1, "."), row.Values, value(row)})
	}
	return append([]string{sweep.Text(lang)}, aligned(rows)...)
}
