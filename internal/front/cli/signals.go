package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/app"
)

// catchSignals turns this process's signals into commands. Until it is called, they keep their usual effect.
// passSignal, if set, is offered each signal first, and reports whether a job in the foreground took it.
func catchSignals(passSignal func(os.Signal) bool) <-chan app.Command {
	signals, commands := make(chan os.Signal, 1), make(chan app.Command, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		for caught := range signals {
			switch {
			case passSignal != nil && passSignal(caught):
			case caught == os.Interrupt:
				commands <- app.Interrupt
			default:
				commands <- app.Hangup
			}
		}
	}()
	return commands
}

// untilSignal returns a context that ends on Ctrl-C or SIGTERM.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
