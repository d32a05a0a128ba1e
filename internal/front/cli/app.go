package cli

import (
	"os"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// app is what the commands share. Nothing is opened until a command needs it.
type app struct {
	printer *ui.Printer
	drivers provider.Registry
	getenv  func(string) string
	// configPath and home override the usual places.
	configPath, home string
	tracePath        string
	// foreground is set if a job on this computer is to be this process's child.
	foreground *agent.Foreground

	// demoRival is set in a demo of --spot.
	demoRival func()

	// readingWillDo is set by the commands that find and end a bill, which must work when the ledger cannot be written.
	readingWillDo bool

	parsed  bool // the command line was accepted
	status  int
	closers []func()
}

func newApp() *app {
	printer := &ui.Printer{Out: os.Stdout, Err: os.Stderr, Lang: msg.DetectLang(os.Getenv)}
	printer.Width = terminalWidth(os.Stderr)
	printer.Color = printer.Width != nil && colorWanted()
	return &app{printer: printer, drivers: drivers.All(), getenv: os.Getenv}
}

func (a *app) close() {
	a.printer.Close()
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}
