package run

import (
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/shell"
	"github.com/gpu-snipe/snipe/internal/transfer"
)

// checkScripts refuses a job that would get its machine only to fail at a carriage return.
func (c *controller) checkScripts(uploads []upload) error {
	layout := transfer.Layout{}
	for _, u := range uploads {
		layout.Add(u.Bundle, u.dest)
	}
	line := func(command []string) string {
		if len(command) == 1 && strings.Contains(command[0], " ") {
			return command[0]
		}
		return shell.Quote(command...)
	}
	run, others := layout.WindowsScripts(c.Job.Setup, c.Job.Script, line(c.Job.Command), line(c.Job.ResumeCommand))
	if len(run) > 0 {
		return msg.WindowsScript.With("file", run[0])
	} else if len(others) > 0 {
		c.warn(msg.OtherWindowsScripts.With("file", others[0], "count", len(others)))
	}
	return nil
}
