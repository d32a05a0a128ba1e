package protocol

import (
	"encoding/json"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Verb says what a [Call] is for.
type Verb string

// The controller's calls.
const (
	VerbHello  Verb = "hello"
	VerbStart  Verb = "start"
	VerbFollow Verb = "follow"
	VerbAsk    Verb = "ask"
	VerbLimits Verb = "limits"
	VerbExtend Verb = "extend"
	VerbLeave  Verb = "leave"
	VerbVacate Verb = "vacate"
	VerbReport Verb = "report"
	VerbUnpack Verb = "unpack"
	VerbUpdate Verb = "update"
	VerbTidy   Verb = "tidy"
	VerbPack   Verb = "pack"
	VerbStage  Verb = "stage"
	VerbExec   Verb = "exec"
	VerbSurvey Verb = "survey"
	VerbUsage  Verb = "usage"
	VerbRest   Verb = "rest"
	VerbKey    Verb = "key"
	// VerbHandOut takes a [Handout].
	VerbHandOut Verb = "hand-out"
)

// The calls of `snipe cp`, `snipe open` and `snipe ssh -L`.
const (
	VerbCopyIn  Verb = "copy-in"
	VerbCopyOut Verb = "copy-out"
	// VerbDial joins its input and output to a TCP connection.
	VerbDial     Verb = "dial"
	VerbStartApp Verb = "start-app"
	VerbStopApp  Verb = "stop-app"
)

// The agent's own processes.
const (
	// VerbServe answers the controller's calls on one SSH session.
	VerbServe Verb = "serve"
	// VerbTunnel does so for a session that forwards ports. The guard tells it by this word.
	VerbTunnel Verb = "tunnel"
	VerbGuard  Verb = "guard"
	// VerbRun is a runner on a rental, and VerbLive one on a shared server or cluster.
	VerbRun   Verb = "run"
	VerbLive  Verb = "live"
	VerbRelay Verb = "relay"
	VerbReap  Verb = "reap"
	VerbNVML  Verb = "nvml"
)

// Call is a helper's arguments. They are visible to other users, so secrets go through standard input.
type Call struct {
	Verb     Verb `json:"-"`
	Protocol int  `json:"protocol"`
	// Root holds the folders, by default ~/.snipe. It is absolute, or relative to the home folder.
	Root   string `json:"root,omitempty"`
	Folder string `json:"folder,omitempty"`
	// Trial names the folder of one of that runner's trials, which is then the one to follow or to ask.
	Trial string `json:"trial,omitempty"`
	// Batch is set where the agent runs on another node, so that its life cannot be seen from here.
	Batch   bool    `json:"batch,omitempty"`
	Request Request `json:"request,omitempty"`
	// Address is a host and a port, as the machine sees them.
	Address string `json:"address,omitempty"`
	// Path is relative to Base.
	Base string `json:"base,omitempty"`
	Path string `json:"path,omitempty"`
	// Keep are the job's --checkpoint and --output, whose files on the machine win over those that are sent.
	Keep []string `json:"keep,omitempty"`
	// Bytes is the size of what is sent, and Run is the run whose results are asked for.
	Bytes    int64         `json:"bytes,omitempty"`
	Run      string        `json:"run,omitempty"`
	From     Offsets       `json:"from,omitzero"`
	Peek     bool          `json:"peek,omitempty"`
	Beat     time.Duration `json:"beat,omitempty"`
	Idleness gpu.Idleness  `json:"idleness,omitzero"`
	Days     int           `json:"days,omitempty"`
	Within   time.Duration `json:"within,omitempty"`
}

// Argv returns the arguments with which an executable makes the call.
func (c Call) Argv() []string { return append([]string{Word}, c.Args()...) }

// Args returns the arguments that follow [Word].
func (c Call) Args() []string {
	c.Protocol = Version
	data, _ := json.Marshal(c) // plain fields only
	return []string{string(c.Verb), string(data)}
}

// Facts describe a machine.
type Facts struct {
	Home     string `json:"home"`
	Hostname string `json:"hostname"`
	Boot     string `json:"boot"`
	// Awake is set if this boot is still the attempt's: its agent runs, or is about to.
	Awake bool `json:"awake,omitempty"`
	// NeedsKey is set if its agent has woken, and cannot read its secrets.
	NeedsKey bool `json:"needs_key,omitempty"`
	// DataDir is the data disk, or the home folder if there is none. Free is the room there, or -1 if that is not known.
	DataDir string `json:"data_dir"`
	Free    int64  `json:"free"`
}

// Rest says whether a shared machine is at rest, as [lab.Machine.Resting] means it, and in which boot.
type Rest struct {
	Boot    string `json:"boot"`
	Resting bool   `json:"resting"`
}

// Resolve makes a user's path absolute on that machine; a relative one is on the data disk.
func (f Facts) Resolve(name string) string { return Resolve(f.Home, f.DataDir, name) }

// LogDir is where jobs' logs go, or "" if there is no data disk for them. No transfer or checkpoint takes a folder of that name.
func (f Facts) LogDir() string {
	if f.DataDir == f.Home {
		return ""
	}
	return f.Resolve(staging.Prefix + "logs")
}

// SurveyReply carries a failure as a message, so that it keeps its language and its exit status.
type SurveyReply struct {
	lab.Survey
	Problem *msg.Message `json:"problem,omitempty"`
}

// Word is the first argument with which snipe's executable runs as the agent.
const Word = "agent"

// Ready is the line that [VerbServe] prints before it takes calls.
const Ready = "--snipe-ready--"

// BinDir is where, under the home folder, the agent's executable is kept.
const BinDir = ".snipe/bin"

// Staged is what to submit.
type Staged struct {
	Command []string `json:"command"`
	Log     string   `json:"log"`
}

// Line is a shell line to run.
type Line struct {
	Text  string `json:"text"`
	Stdin string `json:"stdin,omitempty"`
	// Login runs it in a login shell, where a cluster's commands are on the PATH.
	Login bool `json:"login,omitempty"`
}

// What pack writes begins with one of these.
const (
	PackedFolder = 'd'
	PackedFile   = 'f'
)
