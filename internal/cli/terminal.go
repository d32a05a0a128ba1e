package cli

import (
	"cmp"
	"os"

	"golang.org/x/term"
)

// terminalWidth returns what measures a terminal, or nil if file is none that understands escape sequences.
func terminalWidth(file *os.File) func() int {
	fd := int(file.Fd())
	if !term.IsTerminal(fd) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return nil
	}
	return func() int {
		width, _, _ := term.GetSize(fd)
		return cmp.Or(width, 80)
	}
}

func colorWanted() bool { return os.Getenv("NO_COLOR") == "" }
