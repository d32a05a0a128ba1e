// Package ui renders events and listings: for a terminal, for a log, or as JSON.
package ui

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Printer writes progress to Err and the job's output to Out, or with JSON everything to Out.
// It is safe for concurrent use.
type Printer struct {
	Out, Err io.Writer
	JSON     bool
	Lang     msg.Lang
	// Width returns Err's columns. It is nil unless Err is a terminal.
	Width func() int
	Color bool
	// ManyRuns makes it a log: each line names its run, and events that are not stored, such as polls, are left out.
	ManyRuns bool

	mu sync.Mutex
	// live is the event on the status line, and tick redraws it.
	live *event.Event
	tick *time.Timer
	// sweep is drawn above the status line while it lasts. height counts the lines that are drawn.
	sweep  *event.Sweep
	height int
	// hidden counts the callers of HideStatus that have not finished.
	hidden int
	// partial is job output that has no line end yet.
	partial      event.Event
	midLine      bool
	lastProgress time.Time
}

var (
	faint   = lipgloss.NewStyle().Faint(true)
	good    = lipgloss.NewStyle().Foreground(lipgloss.Green)
	caution = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	bad     = lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true)
	plain   = lipgloss.NewStyle()
)

// Event renders one event.
func (p *Printer) Event(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, isPoll := e.Body.(*event.Poll)
	switch {
	case p.ManyRuns && (isPoll || event.Ephemeral(e.Body)):
	case p.JSON:
		p.writeJSON(e)
	case p.ManyRuns && e.Run != "":
		p.line(e.Time, e.Run+": "+e.Body.Text(p.Lang), styleOf(e.Body))
	default:
		p.render(e)
	}
}

func (p *Printer) render(e event.Event) {
	waiting := p.live
	p.clearStatus()
	switch body := e.Body.(type) {
	case *event.Log:
		fmt.Fprint(p.Out, body.Output)
		p.midLine = !strings.HasSuffix(body.Output, "\n")
		return
	case *event.Sweep: // a log has each trial's events
		if p.Width != nil {
			p.sweep = body
			p.drawStatus(waiting)
		}
		return
	case *event.Finished:
		p.sweep = nil
	case *event.Poll, *event.Waiting, *event.Progress, status:
		if p.showsOnStatusLine(e) {
			return
		}
	}
	p.line(e.Time, e.Body.Text(p.Lang), styleOf(e.Body))
	if p.sweep != nil {
		p.drawStatus(nil)
	}
}

// showsOnStatusLine reports whether the event needs no line of its own.
func (p *Printer) showsOnStatusLine(e event.Event) bool {
	poll, isPoll := e.Body.(*event.Poll)
	_, isWaiting := e.Body.(*event.Waiting)
	switch {
	case p.Width != nil && (!isPoll || poll.NextIn > 0):
		p.drawStatus(&e)
		return true
	case isPoll || isWaiting:
		return false
	case e.Time.Sub(p.lastProgress) < 10*time.Second: // a log needs no animation
		return true
	}
	p.lastProgress = e.Time
	return false
}

// Say prints something that belongs to no run, to Err even with JSON.
func (p *Printer) Say(m *msg.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearStatus()
	p.line(time.Now(), m.In(p.Lang), faint)
}

// status is how far a command has come that belongs to no run.
type status struct{ *msg.Message }

func (status) Type() string                { return "status" }
func (s status) Text(lang msg.Lang) string { return s.In(lang) }

// Status shows how far a command has come: on a terminal's status line, or now and then in a log. It goes to Err even with JSON.
func (p *Printer) Status(m *msg.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.render(event.Event{Time: time.Now(), Body: status{m}})
}

// Fail prints the error that ends a command.
func (p *Printer) Fail(m *msg.Message) {
	if p.JSON {
		var body event.Body = &event.Error{Message: m}
		if m.Status() == msg.StatusGaveUp {
			body = &event.GaveUp{Message: m}
		}
		p.Event(event.Event{Time: time.Now(), Body: body})
	}
	p.Close()
	fmt.Fprintln(p.Err, p.paint(bad, "snipe:"), m.In(p.Lang))
}

// Prompt prints a yes-or-no question.
func (p *Printer) Prompt(m *msg.Message) {
	p.Close()
	fmt.Fprint(p.Err, "\n", m.In(p.Lang), " [y/N] ")
}

// HideStatus keeps the status line off the terminal, where it would overwrite a question, until the result is called.
func (p *Printer) HideStatus() (show func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearStatus()
	p.hidden++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hidden--
	}
}

// Close removes the status line and writes out what is held back.
func (p *Printer) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearStatus()
	p.sweep = nil
	p.flushLog()
}

// History prints stored events to Out.
func (p *Printer) History(events []event.Event) {
	for _, e := range events {
		fmt.Fprintln(p.Out, indented(e.Time.Local().Format(time.DateTime), e.Body.Text(p.Lang), func(s string) string { return s }))
	}
}

func (p *Printer) line(at time.Time, text string, style lipgloss.Style) {
	layout := time.DateTime
	if p.Width != nil {
		layout = time.TimeOnly
		if p.midLine {
			fmt.Fprintln(p.Err)
		}
	}
	p.midLine = false
	fmt.Fprintln(p.Err, indented(p.paint(faint, at.Local().Format(layout)), text, func(s string) string { return p.paint(style, s) }))
}

// indented puts later lines under the first one's text.
func indented(stamp, text string, paint func(string) string) string {
	lines := strings.Split(msg.Plain(text), "\n")
	for i := range lines {
		lines[i] = paint(lines[i])
	}
	return stamp + " " + strings.Join(lines, "\n"+strings.Repeat(" ", ansi.StringWidth(stamp)+1))
}

func (p *Printer) paint(style lipgloss.Style, text string) string {
	if !p.Color {
		return text
	}
	return style.Render(text)
}

func styleOf(body event.Body) lipgloss.Style {
	switch body := body.(type) {
	case *event.Acquired, *event.Offer, *event.Stopped:
		return good
	case *event.Warning, *event.Rejected, *event.GaveUp:
		return caution
	case *event.Error, *event.Lost:
		return bad
	case *event.Billing:
		return choose(body.Intended, caution, bad)
	case *event.Trial:
		return choose(body.State == "failed", bad, plain)
	case *event.Finished:
		return choose(body.Succeeded(), good, bad)
	}
	return plain
}

func choose(first bool, a, b lipgloss.Style) lipgloss.Style {
	if first {
		return a
	}
	return b
}
