package proc

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Mark identifies the processes of one job, including those that a tmux server starts on the job's behalf.
//
// A server that was already running gives a new pane its own environment, and takes only a few variables from the
// client that asked for the pane: PATH, and for a new session those in its update-environment option, WINDOWID among them.
// The mark is therefore put into both. It also tells the panes apart on a server that the job started:
// all of them inherit the tag, but only the job's have its WINDOWID.
type Mark uint64

const (
	tagVariable = "SNIPE_JOB_TAG"
	pathPrefix  = "/nonexistent/snipe-"
)

// IsOfAJob reports whether a process has any job's mark in its environment.
func IsOfAJob(p Process) bool {
	return p.Getenv(tagVariable) != "" || strings.Contains(p.Getenv("PATH"), pathPrefix)
}

// NewMark returns a random mark. It is too large to be a real limit or the id of a real window.
func NewMark() Mark { return Mark(1<<61 | rand.Uint64()>>3) }

func (m Mark) String() string { return strconv.FormatUint(uint64(m), 10) }

// Tag is the variable that the job's descendants inherit.
func (m Mark) Tag() string { return tagVariable + "=" + m.String() }

// Window is the variable that follows the job into its tmux sessions.
func (m Mark) Window() string { return "WINDOWID=" + m.String() }

// PathEntry is a folder for the end of the job's PATH. It does not exist.
func (m Mark) PathEntry() string { return pathPrefix + m.String() }

// Stamp marks a process and its future descendants in a way that does not depend on their environment.
func (m Mark) Stamp(pid int) { setLimitMark(pid, uint64(m)) }

// isOn reports whether a process carries the mark in any of its forms.
func (m Mark) isOn(p Process) bool {
	if m == 0 {
		return false
	}
	return slices.Contains(p.Env, m.Tag()) || slices.Contains(p.Env, m.Window()) ||
		strings.Contains(p.Getenv("PATH"), m.PathEntry()) || hasLimitMark(p.PID, uint64(m))
}

// isGuest reports whether a process is in a session that someone else opened on the job's tmux server.
func (m Mark) isGuest(p Process) bool {
	return m != 0 && p.Getenv("TMUX_PANE") != "" && slices.Contains(p.Env, m.Tag()) && !slices.Contains(p.Env, m.Window())
}
