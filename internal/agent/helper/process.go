package helper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/runner"
)

// Process is [Main] as the whole of a process on the real machine. It returns the exit status.
func Process(args []string) int {
	// A closed pipe must not kill a process that has a job or a bill to look after.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	SpareMemory()

	system, err := host.ThisMachine()
	if err == nil {
		err = Main(ctx, system, args, os.Stdin, os.Stdout, os.Stderr)
	}
	if status, ok := errors.AsType[runner.ExitError](err); ok {
		return int(status)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// SpareMemory trades a little processor time for a smaller heap, most of which is lists of files.
func SpareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
