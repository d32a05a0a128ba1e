package activity

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Machine is the [Sensor] of a real machine. It is not safe for concurrent use.
type Machine struct {
	self, scope string
	people      people
	work        work
}

// NewMachine begins to watch. self is this executable. scope is empty on a machine of its own. Where several machines
// share one computer, as in the sandbox, it is the NAME=VALUE in the environment of this one's processes.
func NewMachine(self, scope string) *Machine {
	m := &Machine{self: self, scope: scope}
	m.work.wholeMachine = scope == ""
	processes := m.list()
	m.people.read(processes)
	m.work.last = m.work.count(processes)
	return m
}

// Read implements [Sensor].
func (m *Machine) Read() []Sign {
	m.work.awaitFirstWindow()
	processes := m.list()
	signs := append(m.people.read(processes), m.work.read(processes)...)
	if _, seesItself := proc.Find(os.Getpid()); !seesItself {
		signs = append(signs, sign(protocol.UseUnknown, "processes", Person))
	}
	return signs
}

// Warn implements [Sensor].
func (m *Machine) Warn(text string) {
	for _, terminal := range m.people.attended(m.list()) {
		writeTo(terminal, "\a\r\n[snipe] "+text+"\r\n")
	}
}

// process is one that is not snipe's own.
type process struct {
	proc.Process
	source Source
	parent proc.Process
	// tunnel is set for the one process of snipe's that is listed: it forwards ports for a person.
	tunnel bool
}

// id tells a process from a later one with the same number.
func (p process) id() string { return strconv.Itoa(p.PID) + "/" + p.Started }

func (m *Machine) list() (others []process) {
	all := proc.List()
	byPID := map[int]proc.Process{}
	for _, p := range all {
		byPID[p.PID] = p
	}
	inScope := proc.Descendants(all, func(p proc.Process) bool { return m.scope == "" || slices.Contains(p.Env, m.scope) })
	own := proc.Descendants(all, m.isOwn)
	jobs := proc.Descendants(all, proc.IsOfAJob)
	opened := proc.Descendants(all, m.isTunnel) // a Jupyter that it has started is the user's
	personal := proc.Descendants(all, isPersonal)
	for _, p := range all {
		isKernels := len(p.Args) == 0
		other := process{Process: p, source: Ambient, parent: byPID[p.Parent]}
		switch {
		case inScope[p.PID] && m.isTunnel(p):
			other.source, other.tunnel = Person, true
		case !inScope[p.PID], isKernels, m.isOwn(p), own[p.PID] && !jobs[p.PID] && !opened[p.PID]:
			continue
		case jobs[p.PID]:
			other.source = Job
		case personal[p.PID]:
			other.source = Person
		}
		others = append(others, other)
	}
	return others
}

// isOwn reports whether a process is snipe's own. That includes the shell that starts a helper, whose command names the agent's folder.
func (m *Machine) isOwn(p proc.Process) bool {
	return strings.Contains(p.Command, protocol.BinDir) || len(p.Args) > 0 && p.Args[0] == m.self
}

func (m *Machine) isTunnel(p proc.Process) bool {
	return m.isOwn(p) && len(p.Args) > 2 && p.Args[1] == protocol.Word && p.Args[2] == string(protocol.VerbTunnel)
}

// isPersonal reports whether a person has started a process. What they leave in tmux or under nohup keeps their login's variables.
func isPersonal(p proc.Process) bool {
	// A container's first process, and so each of its services, may have a terminal too.
	return p.Getenv(connectionEnv) != "" || p.IsMultiplexer() || isNotebook(p) || p.IsInteractiveShell() && p.PID != 1
}
