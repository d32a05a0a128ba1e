//go:build unix

package prompt

import (
	"os"
	"syscall"

	"github.com/charmbracelet/x/termios"
)

const terminalInput, terminalOutput = "/dev/tty", "/dev/tty"

// keepLineEnds has a raw terminal go on returning to the margin after each line, for what else is printed meanwhile.
func keepLineEnds(terminal *os.File) {
	fd := int(terminal.Fd())
	if now, err := termios.GetTermios(fd); err == nil {
		//nolint:unconvert,gosec // the speeds' type differs between systems
		_ = termios.SetTermios(fd, uint32(now.Ispeed), uint32(now.Ospeed), nil, nil, map[termios.O]bool{termios.OPOST: true}, nil, nil)
	}
}

// interrupt does what Ctrl-C usually does.
func interrupt() { _ = syscall.Kill(os.Getpid(), syscall.SIGINT) }
