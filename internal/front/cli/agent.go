package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/runner"
)

func agentMain(args []string) int {
	spareMemory()
	ctx, stop := untilSignal(context.Background())
	defer stop()
	system, err := host.ThisMachine()
	if err == nil {
		err = helper.Main(ctx, system, args, os.Stdin, os.Stdout, os.Stderr)
	}
	if status, ok := errors.AsType[runner.ExitError](err); ok {
		return int(status)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// spareMemory trades a little processor time for a smaller heap, most of which is lists of files.
func spareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}
