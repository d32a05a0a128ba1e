package prompt

import (
	"os"

	"golang.org/x/sys/windows"
)

const terminalInput, terminalOutput = "CONIN$", "CONOUT$"

// keepLineEnds has nothing to do: a console's output has modes of its own.
func keepLineEnds(*os.File) {}

// interrupt does what Ctrl-C usually does.
func interrupt() { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0) }
