package reaper

import (
	"errors"
	"os/exec"
)

// Serve is not available on Windows, where no job runs.
func Serve(*exec.Cmd) error { return errors.ErrUnsupported }
