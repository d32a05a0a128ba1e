//go:build !linux

package proc

import (
	"context"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// BootID is known only on Linux.
func BootID() string { return "" }

var variable = regexp.MustCompile(`^\w+=`)

// List returns the live processes, from a BSD ps. It serves the sandbox on macOS.
func List() []Process {
	cmd := exec.CommandContext(context.Background(), "ps", "-axEww", "-o", "pid=,ppid=,pgid=,stat=,tty=,command=")
	table, _ := cmd.Output() // without it there is nothing to find
	var all []Process
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 6 || strings.HasPrefix(fields[3], "Z") {
			continue
		}
		// ps appends the environment to the command, with nothing between them.
		p := Process{HasTerminal: fields[4] != "??", Command: strings.Join(fields[5:], " "), Env: fields[6:], State: fields[3][0]}
		p.Args = fields[5:]
		if at := slices.IndexFunc(p.Env, variable.MatchString); at >= 0 {
			p.Args = fields[5 : 6+at]
		}
		p.PID, _ = strconv.Atoi(fields[0])
		p.Parent, _ = strconv.Atoi(fields[1])
		p.Group, _ = strconv.Atoi(fields[2])
		if p.PID != cmd.Process.Pid {
			all = append(all, p)
		}
	}
	return all
}

// Find returns a live process.
func Find(pid int) (Process, bool) {
	for _, p := range List() {
		if p.PID == pid {
			return p, true
		}
	}
	return Process{}, false
}

// Usage is known only on Linux.
func (Process) Usage() (usage Usage, known bool) { return Usage{}, false }

func setLimitMark(int, uint64) {}

func hasLimitMark(int, uint64) bool { return false }
