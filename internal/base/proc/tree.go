package proc

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Tree is the processes that inherited Tag, a unique NAME=VALUE, or carry Mark, with those in Group and all
// their descendants. Tag and mark find daemons that left the group; the rest finds those that dropped them.
// Its methods may be called concurrently.
type Tree struct {
	// Each of these may be zero for none. Root is a process.
	Tag         string
	Mark        Mark
	Group, Root int
	// Spared is a process that is no member, although it has the tag.
	Spared int

	mu sync.Mutex
	// known has the start time of each member, because an orphan may keep no other sign of where it came from.
	known map[int]string
}

// Processes returns the tree's live processes.
func (t *Tree) Processes() []Process {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.membersOf(List())
}

func (t *Tree) membersOf(all []Process) []Process {
	guests := Descendants(all, t.Mark.isGuest)
	inTree := Descendants(all, func(p Process) bool {
		started, seen := t.known[p.PID]
		known := seen && started == p.Started
		inGroup := t.Group != 0 && p.Group == t.Group
		tagged := t.Tag != "" && slices.Contains(p.Env, t.Tag)
		return known || p.PID == t.Root || inGroup || tagged || t.Mark.isOn(p)
	})
	hostsGuest := map[int]bool{}
	for _, p := range all {
		hostsGuest[p.Parent] = hostsGuest[p.Parent] || guests[p.PID]
	}
	var members []Process
	t.known = map[int]string{}
	for _, p := range all {
		// A tmux server has to outlive the job for as long as someone else's session is on it.
		shared := p.IsMultiplexer() && hostsGuest[p.PID]
		spared := p.PID == os.Getpid() || p.PID == t.Spared
		if inTree[p.PID] && !guests[p.PID] && !shared && !spared {
			members = append(members, p)
			t.known[p.PID] = p.Started
		}
	}
	return members
}

// Descendants returns the ids of the processes for which isRoot holds, and of their descendants.
func Descendants(all []Process, isRoot func(Process) bool) map[int]bool {
	found := map[int]bool{}
	for _, p := range all {
		if isRoot(p) {
			found[p.PID] = true
		}
	}
	for grown := len(found) > 0; grown; {
		grown = false
		for _, p := range all {
			if found[p.Parent] && !found[p.PID] {
				found[p.PID], grown = true, true
			}
		}
	}
	return found
}

const poll = 20 * time.Millisecond

// RootExited returns what the root has left running. It forgets Root and Group, because the system may
// give those ids to a stranger's process from now on.
func (t *Tree) RootExited() []Process {
	all := List()
	for deadline := time.Now().Add(time.Second); paneStarting(all) && time.Now().Before(deadline); all = List() {
		time.Sleep(poll)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Root = 0
	members := t.membersOf(all)
	t.Group = 0
	return members
}

// paneStarting reports whether a tmux server has forked a pane that does not show its own environment yet.
// The client that asked for the pane does not wait for that.
func paneStarting(all []Process) bool {
	servers := map[int]string{}
	for _, p := range all {
		if p.Name() == "tmux" && p.UID == os.Getuid() {
			servers[p.PID] = p.Command
		}
	}
	return slices.ContainsFunc(all, func(p Process) bool {
		command, isPane := servers[p.Parent]
		return isPane && (p.Command == command || p.Command == "")
	})
}

// Await waits up to that long for the tree to end.
func (t *Tree) Await(timeout time.Duration) {
	for deadline := time.Now().Add(timeout); len(t.Processes()) > 0 && time.Now().Before(deadline); {
		time.Sleep(poll)
	}
}

// End asks the tree to terminate, and kills what is left after grace.
func (t *Tree) End(grace time.Duration) {
	if grace > 0 && !t.terminate(grace) {
		return
	}
	// Bounded, because a process stuck in a GPU driver outlives even this.
	const killRounds = 100
	for range killRounds {
		members := t.Processes()
		if len(members) == 0 {
			return
		}
		for _, p := range members {
			p.Signal(syscall.SIGKILL)
		}
		time.Sleep(poll)
	}
}

// terminate sends SIGTERM, waits up to grace, and reports whether anything is left.
// The shells of a pane are killed once the programs in it have ended, so that a script does not go on to its next line.
func (t *Tree) terminate(grace time.Duration) (remains bool) {
	asked := t.signal(syscall.SIGTERM)
	members := asked
	for deadline := time.Now().Add(grace); len(members) > 0 && time.Now().Before(deadline); members = t.Processes() {
		busy := map[int]bool{}
		for _, p := range members {
			wasAsked := slices.ContainsFunc(asked, func(other Process) bool { return other.PID == p.PID })
			busy[p.Session] = busy[p.Session] || wasAsked && !holdsPane(p, asked)
		}
		for _, p := range members {
			if holdsPane(p, members) && !busy[p.Session] {
				p.Signal(syscall.SIGKILL)
			}
		}
		time.Sleep(poll)
	}
	return len(members) > 0
}

// holdsPane reports whether a process is a shell on a terminal of the tree's own, such as a tmux pane, with no
// trap for SIGTERM. When such a shell ends, the terminal hangs up on the programs that it has started.
func holdsPane(p Process, members []Process) bool {
	ownTerminal := p.HasTerminal && slices.ContainsFunc(members, func(leader Process) bool { return leader.PID == p.Session })
	return p.IsShell() && ownTerminal && (!p.catchesTerm || p.IsInteractiveShell())
}

// Signal signals the members. It spares tmux, screen and the shells that hold their panes,
// because a hangup would end the programs in those panes before they could save anything.
func (t *Tree) Signal(signal os.Signal) { t.signal(signal) }

func (t *Tree) signal(signal os.Signal) (members []Process) {
	members = t.Processes()
	for _, p := range members {
		if !p.IsMultiplexer() && !holdsPane(p, members) {
			p.Signal(signal)
		}
	}
	return members
}

// Signal sends the process a signal, unless it has ended.
func (p Process) Signal(signal os.Signal) {
	process, err := os.FindProcess(p.PID)
	if err != nil {
		return
	}
	_ = process.Signal(signal)
	_ = process.Release()
}
