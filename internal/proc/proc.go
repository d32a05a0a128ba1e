// Package proc finds and ends the processes that snipe started, wherever in the tree they went.
package proc

import (
	"os"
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
	Command            string
	// Started tells the process from a later one with its id. It and UID are known only on Linux.
	Started string
	UID     int
	Env     []string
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

// Tree is the processes that inherited Tag, a unique NAME=VALUE, with those in Group and all
// their descendants. The tag finds daemons that left the group; the rest finds those that dropped the tag.
type Tree struct {
	Tag string
	// Group and Root, a process, may be 0 for none.
	Group, Root int

	known map[int]bool
}

// Members returns the ids of the tree's live processes.
func (t *Tree) Members() []int {
	all, members := List(), map[int]bool{}
	for grown := true; grown; {
		grown = false
		for _, p := range all {
			belongs := t.known[p.PID] || p.PID == t.Root || members[p.Parent] || t.Group != 0 && p.Group == t.Group || slices.Contains(p.Env, t.Tag)
			if belongs && !members[p.PID] && p.PID != os.Getpid() {
				members[p.PID], grown = true, true
			}
		}
	}
	t.known = members // an orphan keeps no other sign of where it came from
	pids := make([]int, 0, len(members))
	for pid := range members {
		pids = append(pids, pid)
	}
	return pids
}

const poll = 20 * time.Millisecond

// Await waits up to that long for the tree to end.
func (t *Tree) Await(patience time.Duration) {
	for deadline := time.Now().Add(patience); len(t.Members()) > 0 && time.Now().Before(deadline); {
		time.Sleep(poll)
	}
}

// End asks the tree to terminate, and kills what is left after grace.
func (t *Tree) End(grace time.Duration) {
	const killRounds = 100
	if grace > 0 && t.Signal(syscall.SIGTERM) > 0 {
		t.Await(grace)
	}
	// Bounded, because a process stuck in a GPU driver outlives even this.
	for round := 0; round < killRounds && t.Signal(syscall.SIGKILL) > 0; round++ {
		time.Sleep(poll)
	}
}

// Signal signals every member and returns how many there were.
func (t *Tree) Signal(signal os.Signal) int {
	members := t.Members()
	for _, pid := range members {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Signal(signal) // it may just have ended
			_ = process.Release()
		}
	}
	return len(members)
}

// ExitStatus is a process's status as a shell gives it: 128 plus the signal that killed it.
func ExitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// Caller returns the process that called this one. In $(a 2>b) or $(a | b) the parent is a subshell that
// ends at once: a copy of its own parent, with another standard output. Then it is that one.
func Caller() int {
	stdout := func(pid int) string {
		target, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/fd/1") // where that is unknown, no parent is a subshell
		return target
	}
	for pid := os.Getppid(); ; {
		p, _ := Find(pid)
		parent, found := Find(p.Parent)
		if !found || parent.Command != p.Command || !strings.HasPrefix(stdout(pid), "pipe:") || stdout(pid) == stdout(p.Parent) {
			return pid
		}
		pid = p.Parent
	}
}
