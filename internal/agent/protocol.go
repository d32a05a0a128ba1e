// Package agent is snipe on the GPU machine. It verifies the cards, restores, runs the job,
// saves checkpoints, and, if the controller is gone by then, tells the chat and ends the bill.
//
// Agent and controller share nothing but one private folder per attempt:
//
//	spec.json       what to do; deleted once read, because it holds secrets
//	lock            held by the agent for as long as it lives
//	heartbeat       touched by the agent
//	lease           touched on the controller's behalf while it is there
//	requests/NAME   empty files: go, stop, handover-N
//	events.jsonl    append-only, one record a line
//	job.log         append-only, the job's output
//	agent.log       the agent's own last words
//
// In a queue the folder is a claim's, and may see several attempts one after the other.
// A batch job keeps its spec until its end, because the scheduler may start it again.
//
// The controller reaches that folder through short-lived helpers ([Client], [Main]).
package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/lab"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Protocol is the version of the folder's layout, the spec and the helpers' calls.
const Protocol = 1

// Spec is everything that the agent needs for one attempt.
type Spec struct {
	Protocol int               `json:"protocol"`
	Origin   checkpoint.Origin `json:"origin"`
	Instance string            `json:"instance"`
	Need     gpu.Need          `json:"need"`

	// Command is an argument vector, or one shell line. Without one the machine is only held.
	Command []string `json:"command,omitempty"`
	Setup   string   `json:"setup,omitempty"`
	Env     []string `json:"env,omitempty"`
	// Dir, CacheDir and CondaDir are absolute.
	Dir      string `json:"dir"`
	CacheDir string `json:"cache_dir,omitempty"`
	CondaDir string `json:"conda_dir,omitempty"`

	// Checkpoint and Output are as the user gave them, relative to Dir.
	Checkpoint string                  `json:"checkpoint,omitempty"`
	Output     string                  `json:"output,omitempty"`
	Store      *checkpoint.StoreConfig `json:"store,omitempty"`
	StoreName  string                  `json:"store_name,omitempty"`
	Every      time.Duration           `json:"every,omitempty"`
	Resume     Resume                  `json:"resume"`

	// ResumeCommand, if set, replaces Command when there is something to resume.
	ResumeCommand []string `json:"resume_command,omitempty"`
	Restarts      int      `json:"restarts,omitempty"`
	Limits        Limits   `json:"limits,omitzero"`
	// Script, if set, is run with Command as its arguments.
	Script string `json:"script,omitempty"`
	// DoneFile, once it exists, means that the job needs no further attempt.
	DoneFile string `json:"done_file,omitempty"`
	// Shared is set on a machine that is not rented.
	Shared *Shared `json:"shared,omitempty"`

	Channels []chat.Channel `json:"channels,omitempty"`
	Lang     msg.Lang       `json:"lang"`

	// Shutdown is the shell line that ends the bill. Without one the agent never stops the machine.
	Shutdown string `json:"shutdown,omitempty"`
	// Keep leaves the machine on after the job, and KeepIfUnfit after a failed check.
	Keep        bool `json:"keep,omitempty"`
	KeepIfUnfit bool `json:"keep_if_unfit,omitempty"`
	// Foreign is set on a machine that is not snipe's to stop, not even at a limit.
	Foreign bool          `json:"foreign,omitempty"`
	Hold    time.Duration `json:"hold,omitempty"`
}

// Shared is how to get cards on a machine that others use too.
type Shared struct {
	Account string   `json:"account"`
	Want    lab.Want `json:"want"`
	// MaxLooks and Deadline end the wait for the first attempt's cards.
	MaxLooks int       `json:"max_looks,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Inherit runs the job in the agent's own environment instead of a login shell's.
	Inherit   bool   `json:"inherit,omitempty"`
	Container string `json:"container,omitempty"`
	Batch     *Batch `json:"batch,omitempty"`
}

// Batch is what the agent knows of the batch job that it runs in.
type Batch struct {
	provider.Hooks
	Nodes int `json:"nodes,omitempty"`
	// Time is the limit, if known. The job is told to end Warning before it.
	Time    time.Duration `json:"time,omitempty"`
	Warning time.Duration `json:"warning"`
}

func (s Spec) batch() *Batch {
	if s.Shared == nil {
		return nil
	}
	return s.Shared.Batch
}

// Request is a word from the controller.
type Request string

// The requests.
const (
	// Go says that the files are there and that this machine is the one to run the job.
	Go   Request = "go"
	Stop Request = "stop"
)

// handover is created by whichever side takes on telling the chat of an attempt's end, and ending the bill.
func handover(attempt int) Request { return Request(fmt.Sprint("handover-", attempt)) }

const (
	// beat is how often each side shows that it is alive.
	beat = 3 * time.Second
	// LeaseTime is how long the controller counts as present after its last sign.
	LeaseTime = 30 * time.Second
)

// record is a line of events.jsonl.
type record struct {
	// Log is the length of job.log at that moment, which puts the event among the output.
	Log   int64       `json:"log"`
	Event event.Event `json:"event"`
	// Told is set if the agent itself tells the chat.
	Told bool `json:"told,omitempty"`
}

// folder is an attempt's directory. It is on the system disk, which a job is less likely to fill.
type folder string

func folderOf(root, name string) folder {
	return folder(filepath.Join(root, "attempts", filepath.Base(name)))
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) spec() string            { return f.path("spec.json") }
func (f folder) events() string          { return f.path("events.jsonl") }
func (f folder) jobLog() string          { return f.path("job.log") }
func (f folder) agentLog() string        { return f.path("agent.log") }
func (f folder) heartbeat() string       { return f.path("heartbeat") }
func (f folder) lease() string           { return f.path("lease") }
func (f folder) lock() *flock.Flock      { return flock.New(f.path("lock")) }

func (f folder) request(r Request) string {
	return f.path(filepath.Join("requests", filepath.Base(string(r))))
}
func (f folder) asked(r Request) bool { return exists(f.request(r)) }

// ask creates a request and reports whether it is new.
func (f folder) ask(r Request) (first bool, err error) {
	file, err := os.OpenFile(f.request(r), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// started reports whether an agent ever ran here.
func (f folder) started() bool { return exists(f.heartbeat()) }

// alive reports whether the agent still runs. A late heartbeat alone may be a busy disk.
func (f folder) alive() bool {
	if !f.started() {
		return false
	}
	lock := f.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err != nil || !free
}

// siblings returns the other attempts whose agents were started.
func (f folder) siblings() []folder {
	parent := filepath.Dir(string(f))
	entries, _ := os.ReadDir(parent) // f itself is in it
	var others []folder
	for _, entry := range entries {
		if other := folder(filepath.Join(parent, entry.Name())); other != f && other.started() {
			others = append(others, other)
		}
	}
	return others
}

func (f folder) writeSpec(spec Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.path("requests"), 0o700); err != nil {
		return err
	}
	// The follower's files exist from now on, however long the agent takes to start.
	return errors.Join(os.WriteFile(f.spec(), data, 0o600), create(f.jobLog()), create(f.events()))
}

// takeSpec reads the spec and deletes it, so that its secrets and its right to shut down end with this process.
func (f folder) takeSpec() (spec Spec, err error) {
	data, err := os.ReadFile(f.spec())
	if err != nil {
		return spec, err
	}
	if err := json.Unmarshal(data, &spec); err != nil {
		return spec, err
	}
	if spec.batch() == nil {
		err = os.Remove(f.spec())
	}
	if spec.Protocol != Protocol {
		return spec, fmt.Errorf("the spec has protocol %d, and this agent %d", spec.Protocol, Protocol)
	}
	return spec, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// touch sets a file's time from the given clock. It needs no free space once the file exists.
func touch(path string, now time.Time) error {
	return errors.Join(create(path), os.Chtimes(path, now, now))
}

func create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// touchedWithin reports whether a file was touched in the last d.
func touchedWithin(path string, d time.Duration, now time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && now.Sub(info.ModTime()).Abs() < d
}
