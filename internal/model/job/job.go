// Package job is what the user asks for: the flags, a job file and the configured defaults, merged and checked.
package job

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/shell"

	"github.com/gpu-snipe/snipe/internal/model/params"
)

// Then is what becomes of the machine after the job. Empty means stop, if the machine is snipe's to stop.
type Then string

// The values of --then.
const (
	Stop    Then = "stop"
	Release Then = "release"
	Keep    Then = "keep"
	// Hold leaves it on until it has been idle for [Request.Hold].
	Hold Then = "hold"
)

// LeavesOn reports whether the machine outlasts the job on purpose. The run's limits are then the machine's.
func (t Then) LeavesOn() bool { return t == Keep || t == Hold }

// Range is a number of cards. Max 0 is no upper bound.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Job is all that the user asks of one run. Its JSON form is stored in the ledger.
type Job struct {
	Request

	Name    string   `json:"name,omitempty"`
	From    string   `json:"from,omitempty"`
	Fresh   bool     `json:"fresh,omitempty"`
	Command []string `json:"command,omitempty"`
	// ResumeCommand replaces Command when there is something to resume.
	ResumeCommand []string `json:"resume_command,omitempty"`
	Restarts      int      `json:"restarts,omitempty"`

	Workdir   string   `json:"workdir,omitempty"`
	Data      []string `json:"data,omitempty"`
	RemoteDir string   `json:"remote_dir,omitempty"`
	Setup     string   `json:"setup,omitempty"`
	Rehearse  bool     `json:"rehearse,omitempty"`
	Install   string   `json:"install,omitempty"`
	Caches    []string `json:"cache,omitempty"`
	Mainland  bool     `json:"mainland,omitempty"`

	Checkpoint string        `json:"checkpoint,omitempty"`
	Store      string        `json:"store,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	AutoEvery  bool          `json:"auto_every,omitempty"`
	Keep       int           `json:"keep,omitempty"`
	Bandwidth  int64         `json:"bandwidth,omitempty"`
	Output     string        `json:"output,omitempty"`
	// OutputTo is where Output lands on this computer.
	OutputTo string `json:"output_to,omitempty"`

	Container string `json:"container,omitempty"`
	Batch     Batch  `json:"batch,omitzero"`
	// ScriptFile's content is in Private.Script.
	ScriptFile string `json:"script,omitempty"`
	DoneFile   string `json:"done_file,omitempty"`
	// Fetches is set for `snipe fetch`, to the run whose disk Output is brought home from.
	Fetches string `json:"fetches,omitempty"`
	// Rescue is the checkpoint folder, if such a run is to bring that too, and RescueTo is where it lands.
	Rescue   string `json:"rescue,omitempty"`
	RescueTo string `json:"rescue_to,omitempty"`
	// Renews is set for a run that only boots its instance without a GPU and stops it again, so that the market keeps its disk.
	Renews bool `json:"renews,omitempty"`
	// Rehearses is set for a run that only tries another's Setup, without a GPU.
	Rehearses *Rehearsal `json:"rehearses,omitempty"`
	// Machine is the named machine that the job runs on, and After the run there whose success it waits for.
	Machine string `json:"machine,omitempty"`
	After   string `json:"after,omitempty"`
	// Up is set for `snipe up`, whose run gets and holds the machine of its name.
	Up *Up `json:"up,omitempty"`
	// Folder names the job's folder, if that is not the run's own.
	Folder string `json:"folder,omitempty"`
	// Sweep is set for `snipe sweep`, and InSweep for each of its runs. Those that hold its machines have Trials, and each trial has Values.
	Sweep   Sweep         `json:"sweep,omitzero"`
	InSweep SweepRef      `json:"in_sweep,omitzero"`
	Trials  *Trials       `json:"trials,omitempty"`
	Values  params.Values `json:"values,omitempty"`

	// Report is how often the machine tells the chat of the job's progress, or 0.
	Report time.Duration `json:"report,omitempty"`
	// Caller is set unless the job was asked for on the command line or by a schedule.
	Caller Caller `json:"caller,omitzero"`
	// NoSecrets is set in the ledger if Private had no variables and no channels, so that the job can be run again from its record alone.
	NoSecrets bool `json:"no_secrets,omitempty"`

	// File is the job file, if there is one.
	File string `json:"file,omitempty"`
	// Cwd is where the job was asked for, which is where it runs on this computer.
	Cwd string `json:"cwd,omitempty"`

	Detach  bool `json:"-"`
	Private `json:"-"`
}

// Caller is the page, a chat channel or a coding assistant that has asked for a run.
type Caller struct {
	Name string `json:"name"`
	// Request identifies the call, so that a repeated one starts nothing. It may be empty.
	Request string `json:"request,omitempty"`
}

// Rehearsal has the paths of the job that is rehearsed, which sending its files must spare.
type Rehearsal struct {
	Checkpoint string `json:"checkpoint,omitempty"`
	Output     string `json:"output,omitempty"`
}

// Batch is what a job asks of a cluster. Zero fields are left to the account.
type Batch struct {
	Queue      string        `json:"queue,omitempty"`
	Node       string        `json:"node,omitempty"`
	Nodes      int           `json:"nodes,omitempty"`
	CPUs       int           `json:"cpus,omitempty"`
	Time       time.Duration `json:"time,omitempty"`
	Directives []string      `json:"directives,omitempty"`
}

// Private is the part of a job that may hold secrets, and so stays out of the ledger.
type Private struct {
	Env    []string `json:"env,omitempty"`
	Notify []string `json:"notify,omitempty"`
	Script string   `json:"script,omitempty"`
	// Key is what the keys to the secrets on the run's machines are derived from.
	Key []byte `json:"key,omitempty"`
}

// Clone returns a copy that a run may change.
func (j *Job) Clone() Job {
	clone := *j
	clone.Request = j.Request.Clone()
	return clone
}

// HasWork reports whether there is anything to run.
func (j *Job) HasWork() bool { return len(j.Command) > 0 || j.ScriptFile != "" }

// Fingerprint identifies the command without revealing it.
func (j *Job) Fingerprint() string {
	sum := sha256.Sum256([]byte(j.ScriptFile + strings.Join(j.Command, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// CommandLine writes the command as it could be typed.
func (j *Job) CommandLine() string {
	words := j.Command
	if j.ScriptFile != "" {
		words = append([]string{j.ScriptFile}, words...)
	} else if len(words) == 1 { // it is a shell line
		return words[0]
	}
	return shell.Quote(words...)
}
