package background

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// family is the job's processes with their relations.
type family struct {
	all      []Process
	plain    []proc.Process
	byID     map[int]Process
	hasChild map[int]bool
}

func newFamily(all []Process) family {
	f := family{all: all, byID: map[int]Process{}, hasChild: map[int]bool{}}
	for _, p := range all {
		f.plain = append(f.plain, p.Process)
		f.byID[p.PID], f.hasChild[p.Parent] = p, true
	}
	return f
}

func (f family) settleTime() time.Duration {
	if slices.ContainsFunc(f.all, func(p Process) bool { return p.IsShell() && !p.IsInteractiveShell() && f.hasChild[p.PID] }) {
		return scriptSettleTime
	}
	return settleTime
}

// onlyWaits reports whether a process does nothing but wait for another one, or for a person.
func (f family) onlyWaits(p Process) bool {
	command, asleep := commandLine(p.Process), p.State != 'R' && p.State != 'D'
	switch {
	case p.IsMultiplexer() || hosts.MatchString(command):
		return true
	case p.IsShell():
		return asleep && (f.hasChild[p.PID] || p.HasTerminal)
	case isSleep(p):
		// A script that kills its own monitoring loop leaves the loop's sleep behind, with nothing to follow it.
		_, hasParent := f.byID[p.Parent]
		return !hasParent && !p.IgnoresHangup && p.Session != p.PID
	case filters.MatchString(command):
		return asleep && p.ReadsPipe
	}
	return f.hasChild[p.PID] && wrappers.MatchString(command)
}

// lineOf returns a process and its ancestors in the job. It stops below tmux or screen, and below a helper that only inherited the process.
func (f family) lineOf(p Process) []Process {
	line := []Process{p}
	for range f.all { // the list is not one instant's, so it could hold a cycle
		parent, found := f.byID[p.Parent]
		if !found || parent.IsMultiplexer() || f.wasInherited(p) {
			break
		}
		p, line = parent, append(line, parent)
	}
	return line
}

// rootOf returns the topmost process that lineOf finds.
func (f family) rootOf(p Process) Process {
	line := f.lineOf(p)
	return line[len(line)-1]
}

// wasInherited reports whether a process's parent is a helper that did not start it. A shell
// replaces itself with its last command, so in `bash -c 'python train.py & tail -f log'` the trainer is tail's child.
func (f family) wasInherited(p Process) bool {
	parent, found := f.byID[p.Parent]
	if !found || !isHelper(parent.Process) {
		return false
	}
	startsNoChildren := childless.MatchString(commandLine(parent.Process))
	startedByAShell := hasAmpersand(p) && !parent.IgnoresQuit
	return startsNoChildren || startedByAShell
}

// servesHelper reports whether a process is a helper, or was started by one.
func (f family) servesHelper(p Process) bool {
	return slices.ContainsFunc(f.lineOf(p), func(member Process) bool { return isHelper(member.Process) })
}

// servesWork reports whether a process was started by one of the working programs, as a trainer's data loader is.
func (f family) servesWork(p Process, work []Process) bool {
	return slices.ContainsFunc(work, func(parent Process) bool { return parent.PID == p.Parent && !parent.IsShell() })
}

// hasAmpersand reports whether a script started a program with &. A shell gives no such sign, since bash always ignores SIGQUIT.
func hasAmpersand(p Process) bool { return p.IgnoresQuit && !p.IsShell() }

// wasDetached reports whether a process was put in the background on purpose: with nohup or &, or in tmux or screen.
func (f family) wasDetached(p Process) bool {
	root := f.rootOf(p)
	inPane := root.Getenv("TMUX_PANE") != "" || root.Getenv("STY") != ""
	return root.IgnoresHangup || root.IgnoresQuit || inPane && root.HasTerminal
}

// names describes the first few processes. It leaves out the children of those that it names, such as a trainer's data loaders.
func (f family) names(work []Process) (names []string) {
	const maxNames = 4
	for _, p := range work {
		if slices.ContainsFunc(work, func(other Process) bool { return other.PID == p.Parent }) {
			continue
		}
		if len(names) == maxNames {
			return append(names, "…")
		}
		names = append(names, fmt.Sprintf("%.60s (pid %d)", Label(p.Process), p.PID))
	}
	return names
}
