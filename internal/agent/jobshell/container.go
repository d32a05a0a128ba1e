package jobshell

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Container keeps a Docker container alive for the work that its command leaves running. Docker would
// otherwise kill that work as soon as the command ends.
type Container struct {
	// dir is mounted in the container, and holds the command's status if it left anything running.
	dir  string
	tree *proc.Tree
}

// keeper is the container's main process. It outlasts signals, which Docker's init sends to its whole group,
// and ends with the command's status once it is alone: `kill -0 -1` fails when there is no other process to signal.
// Docker's init is exempt from that, and so is the caller.
const keeper = `trap : HUP INT TERM; file=$1; shift; "$@"; status=$?
if kill -0 -1 2>/dev/null; then echo "$status" >"$file"; fi
while kill -0 -1; do sleep ` + keeperPoll + `; done 2>/dev/null; exit "$status"`

const (
	keeperName = "snipe-keeper"
	// keeperPoll is written so that the keeper's sleep can be told from the job's.
	keeperPoll = "001"
)

// NewContainer makes the container's folder under parent. Docker would make it root's.
func NewContainer(parent string) (*Container, error) {
	c := &Container{dir: filepath.Join(parent, "container"), tree: &proc.Tree{Tag: "SNIPE_CONTAINER_TAG=" + rand.Text()}}
	return c, os.Mkdir(c.dir, 0o700)
}

func (c *Container) statusFile() string { return filepath.Join(c.dir, "status") }

// Options are for `docker run`.
func (c *Container) Options() []string {
	return []string{"--env", c.tree.Tag, "--env", "TINI_KILL_PROCESS_GROUP=1", "--volume", c.dir + ":" + c.dir}
}

// Command returns what the container is to run.
func (c *Container) Command(inside []string) []string {
	return append([]string{"sh", "-c", keeper, keeperName, c.statusFile()}, inside...)
}

// lingers reports whether the command has ended, with that status, and left something running.
func (c *Container) lingers() (status int, lingers bool) {
	text, _ := os.ReadFile(c.statusFile()) // it does not exist before then
	status, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return status, err == nil
}

// containerLeftovers are a container's processes as the host sees them. It sees none if the container
// is in a virtual machine or runs under another user id, and the keeper then waits for all of them.
type containerLeftovers struct {
	tree         *proc.Tree
	clientExited <-chan struct{}
	seen         bool
}

func (l *containerLeftovers) list() ([]proc.Process, bool) {
	select {
	case <-l.clientExited:
		return nil, true
	default:
	}
	left := slices.DeleteFunc(l.tree.Processes(), func(p proc.Process) bool {
		return slices.Contains(p.Args, keeperName) || p.Command == "sleep "+keeperPoll
	})
	l.seen = l.seen || len(left) > 0
	return left, len(left) > 0
}

func (l *containerLeftovers) missed() bool { return !l.seen }
