package cli

import (
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// session is one execution of a command line: what all commands share.
type session struct {
	printer *ui.Printer
	// options are filled in by the global flags and the demo, until the application is first used.
	options app.Options
	opened  *app.App

	// parsed is set once the command line has been accepted.
	parsed  bool
	status  int
	closers []func()
}

func newSession(printer *ui.Printer, options app.Options) *session {
	options.Show, options.Say = printer.Event, printer.Say
	return &session{printer: printer, options: options}
}

// terminalSession returns a session on this process's streams and variables.
func terminalSession() *session {
	printer := &ui.Printer{Out: os.Stdout, Err: os.Stderr, Lang: msg.DetectLang(os.Getenv)}
	printer.Width = terminalWidth(os.Stderr)
	printer.Color = printer.Width != nil && colorWanted()
	s := newSession(printer, app.SystemOptions())
	s.options.AskForLogin = s.askForLogin
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) {
		s.options.Confirm = s.confirm
	}
	return s
}

// app returns the application. The first call fixes its options, so it must come after the flags are parsed.
func (s *session) app() *app.App {
	if s.opened == nil {
		s.options.Lang = s.printer.Lang
		s.opened = app.New(s.options)
		s.closers = append(s.closers, s.opened.Close)
	}
	return s.opened
}

// steeredRuns returns the service for a command that may have to clean up after a signal.
func (s *session) steeredRuns() (*app.Service, error) {
	runs, err := s.app().Runs()
	if err != nil {
		return nil, err
	}
	return runs.SteeredBy(catchSignals(nil)), nil
}

// failIf makes the exit status a failure, for a command that goes on to print the rest of its answer.
func (s *session) failIf(failed bool) {
	if failed {
		s.status = msg.StatusFailed
	}
}

// listing prints values as JSON, or their rows as a table.
func (s *session) listing(values any, header *msg.Message, rows [][]any, empty *msg.Message) error {
	switch {
	case s.printer.JSON:
		return s.printer.Value(values)
	case len(rows) == 0:
		s.printer.Answer(empty)
	default:
		s.printer.Table(header, rows)
	}
	return nil
}

func (s *session) close() {
	s.printer.Close()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}
