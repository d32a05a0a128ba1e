package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/engine"
)

// catchSignals turns this process's signals into commands. While a job runs in the foreground, they go to that job instead.
func (a *app) catchSignals() <-chan engine.Command {
	signals, commands := make(chan os.Signal, 1), make(chan engine.Command, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
		signal.Notify(signals, syscall.SIGHUP)
	}
	foreground := a.foreground
	go func() {
		for caught := range signals {
			switch {
			case foreground != nil && foreground.Signal(caught):
			case caught == os.Interrupt:
				commands <- engine.Interrupt
			default:
				commands <- engine.Hangup
			}
		}
	}()
	return commands
}

// untilSignal returns a context that ends on Ctrl-C or SIGTERM.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}
