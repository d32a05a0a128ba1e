package ui

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Value prints v to Out as indented JSON.
func (p *Printer) Value(v any) error {
	p.makeWay()
	encoder := json.NewEncoder(disarmedJSON{p.Out})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// Line prints v to Out as one line of JSON.
func (p *Printer) Line(v any) error { return json.NewEncoder(disarmedJSON{p.Out}).Encode(v) }

// Answer prints a command's one-line result to Out.
func (p *Printer) Answer(m *msg.Message) {
	p.makeWay()
	fmt.Fprintln(p.Out, m.In(p.Lang))
}

// makeWay clears the status line, since Out may be the same terminal.
func (p *Printer) makeWay() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearStatus()
}

// Table prints rows to Out under the header's |-separated titles, aligned also for wide characters.
func (p *Printer) Table(header *msg.Message, rows [][]any) {
	p.makeWay()
	cells := [][]string{strings.Split(header.In(p.Lang), "|")}
	for _, row := range rows {
		texts := make([]string, len(row))
		for i, value := range row {
			texts[i] = strings.Join(strings.Fields(msg.Plain(msg.Format(value))), " ")
		}
		cells = append(cells, texts)
	}
	_, _ = io.WriteString(p.Out, strings.Join(aligned(cells), "\n")+"\n") // a reader that has gone has seen enough
}

// aligned returns a line for each row.
func aligned(rows [][]string) (lines []string) {
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(len(row)-len(widths), 0))...)
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}
