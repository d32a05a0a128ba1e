package activity

import (
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

const connectionEnv = "SSH_CONNECTION"

// people finds logins, editors and notebooks, and the input in terminals.
type people struct {
	// terminals are those of the last reading, by their paths. It is nil before the first.
	terminals map[string]terminal
	logins    map[string]bool
}

type terminal struct {
	lastInput time.Time
	// used is set once there has been input. Some containers have a shell that nobody ever types in.
	used bool
}

func (s *people) read(processes []process) (signs []Sign) {
	terminals, logins := map[string]terminal{}, map[string]bool{}
	input := false
	for _, p := range processes {
		if p.tunnel { // a tunnel does not count as input, because it reconnects by itself all night
			signs = append(signs, sign(protocol.UseSession, "snipe open", Person))
			continue
		}
		if isLogin(p) {
			logins[p.id()] = true
			input = input || !s.logins[p.id()]
		}
		path := p.Terminal()
		if _, seen := terminals[path]; path != "" && !seen {
			var typed bool
			terminals[path], typed = s.readTerminal(path, p)
			input = input || typed
		}
		if isLogin(p) || isNotebook(p.Process) || terminals[path].used && isWebTerminal(p) {
			signs = append(signs, sign(protocol.UseSession, p.Name(), Person))
		}
	}
	s.terminals, s.logins = terminals, logins
	if input {
		signs = append(signs, sign(protocol.UseInput, "", Person))
	}
	return signs
}

// readTerminal goes by the time at which the terminal was last read from, as `w` does.
func (s *people) readTerminal(path string, p process) (now terminal, typed bool) {
	before, known := s.terminals[path]
	now.lastInput = accessTime(path)
	justOpened := !known && s.terminals != nil && isWebTerminal(p)
	typed = justOpened || known && now.lastInput.After(before.lastInput)
	now.used = before.used || typed
	return now, typed
}

// attended returns the terminals at which someone may be sitting.
func (s *people) attended(processes []process) (paths []string) {
	for _, p := range processes {
		path := p.Terminal()
		if path != "" && (isLogin(p) || s.terminals[path].used && isWebTerminal(p)) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// isLogin reports whether a process is the one that the SSH server runs for a connection that is still open.
// An editor's connection has no terminal, and what a login leaves behind has been adopted by init.
func isLogin(p process) bool {
	connection := p.Getenv(connectionEnv)
	adopted := p.Parent <= 1 || p.parent.Name() == "systemd"
	inherited := p.parent.Getenv(connectionEnv) == connection || p.parent.IsMultiplexer()
	leadsConnection := connection != "" && p.PID == p.Session && !inherited
	return leadsConnection && p.source != Job && !adopted && !p.IsMultiplexer()
}

// isWebTerminal reports whether a process is a shell such as JupyterLab opens. A pane of tmux is none: it outlives its user's visit.
func isWebTerminal(p process) bool {
	return p.source != Job && p.IsInteractiveShell() && p.PID == p.Session && !p.parent.IsMultiplexer()
}

func isNotebook(p proc.Process) bool { return strings.Contains(p.Command, "ipykernel") }
