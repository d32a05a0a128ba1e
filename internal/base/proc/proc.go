// Package proc finds and ends the processes that snipe started, wherever in the tree they went.
package proc

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Process is a live process. Env is empty if it belongs to another user.
type Process struct {
	PID, Parent, Group int
	HasTerminal        bool
	// Command is Args as one line.
	Command string
	Args    []string
	// State is the letter that ps shows: R for running, S for sleeping, D for waiting on a disk.
	State byte
	// IgnoresHangup and IgnoresQuit are set by nohup and by a script's &. They are known only on Linux.
	IgnoresHangup, IgnoresQuit bool
	catchesTerm                bool
	// Started tells the process from a later one with its id. It, Session and UID are known only on Linux.
	Started      string
	Session, UID int
	Env          []string
}

// Getenv returns a variable that the process started with.
func (p Process) Getenv(name string) string {
	for _, entry := range p.Env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Name returns the name of the program, without its folder or the hyphen that marks a login shell.
func (p Process) Name() string {
	if len(p.Args) == 0 {
		return ""
	}
	return strings.TrimPrefix(path.Base(p.Args[0]), "-")
}

// IsShell reports whether the process is a shell, whatever it is running.
func (p Process) IsShell() bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish"}, p.Name())
}

var interactiveFlag = regexp.MustCompile(`^(-[il]*|--(login|interactive|norc|noprofile))$`)

// IsInteractiveShell reports whether the process is a shell that takes its commands from a terminal.
func (p Process) IsInteractiveShell() bool {
	return p.IsShell() && p.HasTerminal && !slices.ContainsFunc(p.Args[1:], func(arg string) bool { return !interactiveFlag.MatchString(arg) })
}

// IsMultiplexer reports whether the process is a server or a client of tmux or screen.
func (p Process) IsMultiplexer() bool {
	return slices.Contains([]string{"tmux", "tmux:", "screen", "SCREEN"}, p.Name())
}

// Usage is what a process has done since it started.
type Usage struct {
	CPU time.Duration
	// ChildCPU is that of its children which have ended.
	ChildCPU time.Duration
	// IO counts the bytes that it has read and written.
	IO int64
}

// The statuses that a shell gives a process that SIGKILL or SIGTERM has ended.
const (
	Killed     = 128 + 9
	Terminated = 128 + 15
)

// ExitStatus is [ShellStatus] for a child that has been waited for.
func ExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok {
		return ShellStatus(status)
	}
	return state.ExitCode()
}

// ShellStatus is a process's status as a shell gives it: 128 plus the signal that killed it.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Caller returns the process that called this one. In $(a 2>b) or $(a | b) the parent is a subshell that
// ends at once: a copy of its own parent, with another standard output. Then it is that one.
func Caller() int {
	stdout := func(pid int) string { return openFile(pid, 1) } // where that is unknown, no parent is a subshell
	for pid := os.Getppid(); ; {
		p, _ := Find(pid)
		parent, found := Find(p.Parent)
		if !found || parent.Command != p.Command || !strings.HasPrefix(stdout(pid), "pipe:") || stdout(pid) == stdout(p.Parent) {
			return pid
		}
		pid = p.Parent
	}
}

// ReadsPipe reports whether the process's standard input is known to be a pipe.
func (p Process) ReadsPipe() bool { return strings.HasPrefix(openFile(p.PID, 0), "pipe:") }

// Terminal returns the path of the pseudo-terminal that is the process's standard input, or "".
func (p Process) Terminal() string {
	if !p.HasTerminal {
		return ""
	}
	device := openFile(p.PID, 0)
	if !strings.HasPrefix(device, "/dev/pts/") {
		return ""
	}
	return device
}

// openFile returns what a process's descriptor refers to, or "" if that is not known.
func openFile(pid, descriptor int) string {
	target, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/fd/" + strconv.Itoa(descriptor))
	return target
}
