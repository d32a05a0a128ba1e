// Package job is what the user asks for: the flags, a job file and the configured defaults, merged and checked.
package job

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
)

// Then is what becomes of the machine after the job. Empty means stop, if the machine is snipe's to stop.
type Then string

// The values of --then.
const (
	Stop    Then = "stop"
	Release Then = "release"
	Keep    Then = "keep"
)

// Range is a number of cards. Max 0 is no upper bound.
type Range struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Job is one request. Its JSON form is stored in the ledger.
type Job struct {
	Name    string   `json:"name,omitempty"`
	From    string   `json:"from,omitempty"`
	Fresh   bool     `json:"fresh,omitempty"`
	Command []string `json:"command,omitempty"`

	Types        []string      `json:"type,omitempty"`
	MinVRAM      int64         `json:"min_vram,omitempty"`
	GPUs         Range         `json:"gpus,omitzero"`
	On           []string      `json:"on,omitempty"`
	Instances    []string      `json:"instance,omitempty"`
	AllowRestart bool          `json:"allow_restart,omitempty"`
	CloneAfter   time.Duration `json:"clone_after,omitempty"`
	Avoid        []string      `json:"avoid,omitempty"`
	Regions      []string      `json:"region,omitempty"`
	Image        string        `json:"image,omitempty"`
	Disk         int64         `json:"disk,omitempty"`

	MaxRetries int           `json:"max_retries,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	Eager      bool          `json:"eager,omitempty"`
	MaxPrice   bidding.Money `json:"max_price,omitzero"`
	Tariff     string        `json:"tariff,omitempty"`
	Spot       bool          `json:"spot,omitempty"`

	Budget   bidding.Money `json:"budget,omitzero"`
	MaxTime  time.Duration `json:"max_time,omitempty"`
	IdleStop time.Duration `json:"idle_stop,omitempty"`
	Restarts int           `json:"restarts,omitempty"`
	// Until is a time of day in Timezone, and StopAt the instant that it means for one run.
	Until    string    `json:"until,omitempty"`
	Timezone string    `json:"timezone,omitempty"`
	StopAt   time.Time `json:"stop_at,omitzero"`
	Firing   Firing    `json:"firing,omitzero"`
	// Deadline is as the user gave it, and DueAt the instant that it means for one run.
	Deadline   string        `json:"deadline,omitempty"`
	DueAt      time.Time     `json:"due_at,omitzero"`
	Work       time.Duration `json:"work,omitempty"`
	Changeover time.Duration `json:"changeover,omitempty"`
	// ResumeCommand replaces Command when there is something to resume.
	ResumeCommand []string `json:"resume_command,omitempty"`

	Workdir   string   `json:"workdir,omitempty"`
	Data      []string `json:"data,omitempty"`
	RemoteDir string   `json:"remote_dir,omitempty"`
	Setup     string   `json:"setup,omitempty"`
	Rehearse  bool     `json:"rehearse,omitempty"`

	Checkpoint string        `json:"checkpoint,omitempty"`
	Store      string        `json:"store,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	AutoEvery  bool          `json:"auto_every,omitempty"`
	Keep       int           `json:"keep,omitempty"`
	Bandwidth  int64         `json:"bandwidth,omitempty"`
	Output     string        `json:"output,omitempty"`
	// OutputTo is where Output lands on this computer.
	OutputTo string `json:"output_to,omitempty"`

	// Unguarded is the user's word that limits and --detach may depend on a running snipe.
	Unguarded bool `json:"unguarded,omitempty"`

	Then Then          `json:"then,omitempty"`
	Hold time.Duration `json:"hold,omitempty"`

	RentAfter time.Duration `json:"rent_after,omitempty"`
	Idleness  gpu.Idleness  `json:"idleness,omitzero"`
	Settling  time.Duration `json:"settle,omitempty"`
	Devices   []int         `json:"devices,omitempty"`
	Priority  int           `json:"priority,omitempty"`
	Container string        `json:"container,omitempty"`
	Batch     Batch         `json:"batch,omitzero"`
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
	// File is the job file, if there is one.
	File string `json:"file,omitempty"`
	// Cwd is where the job was asked for, which is where it runs on this computer.
	Cwd string `json:"cwd,omitempty"`

	Detach  bool `json:"-"`
	Private `json:"-"`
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
	clone.Instances, clone.Regions = slices.Clone(j.Instances), slices.Clone(j.Regions)
	return clone
}

// Cards is how many cards to rent.
func (j *Job) Cards() int { return max(j.GPUs.Min, 1) }

// HasWork reports whether there is anything to run.
func (j *Job) HasWork() bool { return len(j.Command) > 0 || j.ScriptFile != "" }

// Want is the job's request on a shared machine.
func (j *Job) Want() gpu.Want {
	cards := cmp.Or(j.GPUs, Range{1, 1})
	return gpu.Want{Min: cards.Min, Max: cards.Max, Types: j.Types, MinMemory: j.MinVRAM, Devices: j.Devices, Idleness: j.Idleness, Settle: j.Settling, Priority: j.Priority}
}

// Fingerprint identifies the command without revealing it.
func (j *Job) Fingerprint() string {
	sum := sha256.Sum256([]byte(j.ScriptFile + strings.Join(j.Command, "\x00")))
	return hex.EncodeToString(sum[:8])
}
