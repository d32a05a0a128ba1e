package cli

import (
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// listing prints values as JSON, or their rows as a table.
func (a *app) listing(values any, header *msg.Message, rows [][]any, empty *msg.Message) error {
	switch {
	case a.printer.JSON:
		return a.printer.Value(values)
	case len(rows) == 0:
		a.printer.Answer(empty)
	default:
		a.printer.Table(header, rows)
	}
	return nil
}

// sayAside shows an event on standard error, whatever --json says.
func (a *app) sayAside(e event.Event) {
	switch body := e.Body.(type) {
	case *event.Notice:
		a.printer.Say(body.Message)
	case *event.Warning:
		a.printer.Say(body.Message)
	}
}
