//go:build unix

package reaper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Serve is the reaper. It starts cmd with this process's streams, and returns when it has no child left.
// It also reports the ends to copyTo, for [Attach].
func Serve(cmd *exec.Cmd, copyTo io.Writer) error {
	adoptOrphans()
	// Signals to a whole group or terminal are meant for the command. It inherits one that is ignored, but not one that is caught.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM} {
		if !signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	syscall.CloseOnExec(reportDescriptor)
	report := os.NewFile(reportDescriptor, "report")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.ExtraFiles = make([]*os.File, lastDescriptor-2)
	for descriptor := reportDescriptor + 1; descriptor <= lastDescriptor; descriptor++ {
		cmd.ExtraFiles[descriptor-3] = os.NewFile(uintptr(descriptor), "inherited")
	}
	session, _ := unix.Getsid(0) // it cannot fail for this process
	if session == os.Getpid() {  // a script may count on leading its group, as in `kill -- -$$`
		cmd.SysProcAttr = proc.NewSession()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A reader of these waits for every writer to close them.
	for _, file := range append(cmd.ExtraFiles, os.Stdin, os.Stdout, os.Stderr) {
		_ = file.Close()
	}

	// Whoever reads the report may be gone, and the command is to outlive that.
	fmt.Fprintln(report, cmd.Process.Pid)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, syscall.ECHILD):
			return nil
		case err != nil:
			return err
		default:
			line := fmt.Sprintln(pid, proc.ShellStatus(status), time.Now().UnixNano())
			fmt.Fprint(copyTo, line)
			fmt.Fprint(report, line)
		}
	}
}
