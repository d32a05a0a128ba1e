//go:build !windows

// Package awake keeps this computer from going to sleep by itself. A closed lid still does.
package awake

import (
	"context"
	"os/exec"
	"runtime"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Hold lasts until release is called or this process ends. Where the system offers no way, it does nothing.
func Hold() (release func()) {
	argv := []string{"systemd-inhibit", "--what=idle:sleep", "--who=snipe", "--why=Waiting for a GPU"}
	if runtime.GOOS == "darwin" {
		argv = []string{"caffeinate", "-i"}
	}
	// Both tools last as long as their command, and cat ends when this process's end of the pipe closes.
	cmd := exec.CommandContext(context.Background(), argv[0], append(argv[1:], "cat")...)
	cmd.SysProcAttr = proc.NewSession()
	pipe, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	go func() { _ = cmd.Wait() }()
	return func() { _ = pipe.Close() }
}
