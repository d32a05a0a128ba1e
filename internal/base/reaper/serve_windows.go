package reaper

import (
	"errors"
	"io"
	"os/exec"
)

// Serve is not available on Windows, where no job runs.
func Serve(*exec.Cmd, io.Writer) error { return errors.ErrUnsupported }
