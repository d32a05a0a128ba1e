// Package protocol is what the controller and the agent share. The agent is snipe on the GPU machine.
// A runner looks after each job there, and on a rented machine a guard looks after the bill.
//
// Controller and runner share nothing but one private folder for each attempt, attempts/NAME:
//
//	protocol        the version of this layout, which outlasts the spec
//	spec.json       what to do. On a rental its secrets are encrypted. On a shared server it is deleted once read
//	ended-spec.json the same, from the end of the job until its runner is done
//	key             the key to those secrets, from the controller to a runner that has woken
//	wants-key       a mark that a woken runner does not know yet whether to go on
//	lock            held by the runner for as long as it lives
//	heartbeat       touched by the runner
//	lease           the controller's heartbeat
//	requests/NAME   empty files: go, stop, move, handover-N
//	deadline.json   when the first of the job's limits is reached, from the guard
//	cards.json      where the job stands in a rental's queue for cards, from the guard
//	boot            the boot in which a runner last ran; only where the machine may wake
//	running.json    how far the job has come, and
//	processes.json  its processes, and
//	exits           how they ended; all three for a runner that replaces one that has died
//	safe            how much of the job's running time is in checkpoints; only with --deadline
//	attempt-N       in a queue, a mark for each attempt that had cards, with the time that it had them
//	restart-N       a mark for each restart of the job
//	data-fetched    a mark that --data has come from the store
//	script          the job's script, if it has one
//	shell/          what the job's shell needs of the user's login, for as long as the job runs
//	events.jsonl    append-only, one record a line
//	job.log         the job's output, as package joblog lays it out; a link to the data disk if there is one
//	metrics.json    what the job has reported, as package metric has it
//	reserve         room that is set aside while the job runs, in case it fills the disk
//	agent.log       the runner's own log, where a crash gives its cause
//
// Beside attempts/, baselines/RUN records what was in a run's --output before its job first ran on this disk,
// and lineage/ does the same for its --checkpoint. sent/ records the files that were sent, and installs/ the --install that
// has succeeded in each job folder. machine/ is the guard's, and trials/ has the folders of a sweep's trials.
//
// In a queue the folder is a ticket's, and may see several attempts one after the other.
// A batch job keeps its spec until its end, because the scheduler may start it again.
//
// The controller reaches all this through short-lived helpers, each of which serves one [Call].
package protocol

import (
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Version is the version of the folder's layout, the spec and the helpers' calls.
// After an upgrade the new helpers meet the folders of agents that still run, so they must read every older layout.
const Version = 2

// firstRelease is the version in which one process looked after both the job and the bill.
const firstRelease = 1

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
	// Install runs before Setup, unless it has on this disk. Caches are the folders that it builds, as the user gave them.
	Install string   `json:"install,omitempty"`
	Caches  []string `json:"caches,omitempty"`
	// Image is the rental's, if that is known.
	Image string `json:"image,omitempty"`
	// Mainland opens a way to Hugging Face and GitHub for the job.
	Mainland bool `json:"mainland,omitempty"`
	// Dir, LogDir, CacheDir and CondaDir are absolute. Without a LogDir the log is in the attempt's folder.
	Dir      string `json:"dir"`
	LogDir   string `json:"log_dir,omitempty"`
	CacheDir string `json:"cache_dir,omitempty"`
	CondaDir string `json:"conda_dir,omitempty"`
	// SharedDir is where the market mounts a disk that outlives the machine, if the account has one.
	SharedDir string `json:"shared_dir,omitempty"`

	// Checkpoint and Output are as the user gave them, relative to Dir.
	Checkpoint string                  `json:"checkpoint,omitempty"`
	Output     string                  `json:"output,omitempty"`
	Store      *checkpoint.StoreConfig `json:"store,omitempty"`
	StoreName  string                  `json:"store_name,omitempty"`
	Every      time.Duration           `json:"every,omitempty"`
	Resume     inputs.Resume           `json:"resume"`

	// MeanLife is the expected time to the machine's loss. It is set if Every is to follow the time that saves take.
	MeanLife time.Duration `json:"mean_life,omitempty"`
	// CountsWork has each checkpoint say how much of the job's running time is safe.
	CountsWork bool `json:"counts_work,omitempty"`
	// Generations is how many checkpoints the store keeps.
	Generations int           `json:"generations,omitempty"`
	Data        []inputs.Data `json:"data,omitempty"`
	// ResumeCommand, if set, replaces Command when there is something to resume.
	ResumeCommand []string `json:"resume_command,omitempty"`
	Restarts      int      `json:"restarts,omitempty"`
	Limits        Limits   `json:"limits,omitzero"`
	// Script, if set, is run with Command as its arguments.
	Script string `json:"script,omitempty"`
	// DoneFile, once it exists, means that the job needs no further attempt.
	DoneFile string `json:"done_file,omitempty"`
	// Trials is set on one of a sweep's machines, whose job is then only the pattern of the trials in its [Backlog].
	Trials *job.Trials `json:"trials,omitempty"`
	// Trial is set in the spec that the runner makes for each of those.
	Trial *Trial `json:"-"`
	// Metric names a metric that is kept however many others the job reports.
	Metric string `json:"metric,omitempty"`
	// Report is how often the chat is told of the job's progress, or 0.
	Report time.Duration `json:"report,omitempty"`
	// Shared is set on a machine that is not rented.
	Shared *Shared `json:"shared,omitempty"`

	Channels []chat.Channel `json:"channels,omitempty"`
	Lang     msg.Lang       `json:"lang"`

	Power
	// A runner is not given Power. It learns only whether the machine can be stopped, whether it has a boot script, and Recall.KeyEnv.
	Stoppable    bool   `json:"stoppable,omitempty"`
	Wakes        bool   `json:"wakes,omitempty"`
	MarketKeyEnv string `json:"market_key_env,omitempty"`
	// DiskLasts and DiskPrice, per hour, are the stopped machine's. Either may be zero.
	DiskLasts time.Duration `json:"disk_lasts,omitempty"`
	DiskPrice bidding.Money `json:"disk_price,omitzero"`
	// Spent is what the run had cost when this was sent, and PerHour what the machine adds to that.
	Spent   bidding.Money `json:"spent,omitzero"`
	PerHour bidding.Money `json:"per_hour,omitzero"`
	// Key, which goes with BootScript, encrypts the secrets that stay on the disk. Sealed has them there.
	Key    []byte  `json:"key,omitempty"`
	Sealed *Sealed `json:"sealed,omitempty"`
	// Spot is set on a machine that can be taken away at any moment, and given back.
	Spot bool `json:"spot,omitempty"`
	// Maintenance is set if the controller only wants the disk. The agent then just ends the bill once it has gone.
	Maintenance bool `json:"errand,omitempty"`
	// Rehearsal is set on a boot without cards, where there are none to verify.
	Rehearsal bool `json:"rehearsal,omitempty"`
	// Over is set by the first release, on what it leaves of a spec when the job has ended.
	Over bool `json:"over,omitempty"`
	// Keep is set if the user wants the machine left on after the job. KeepIfUnfit leaves it on after a failed check.
	Keep        bool `json:"keep,omitempty"`
	KeepIfUnfit bool `json:"keep_if_unfit,omitempty"`
	// Fresh is set on a machine that was made for this attempt, and so has nothing of any other on its disk.
	Fresh bool `json:"fresh,omitempty"`
	// Holds is set if the machine is to stay on after the job for as long as it is in use.
	Holds bool `json:"holds,omitempty"`
	// Prepares is set if the job only prepares a named machine, and needs no card to itself.
	// ReplacesLimits is set if its limits take the place of those that earlier jobs have put on the machine.
	Prepares       bool `json:"prepares,omitempty"`
	ReplacesLimits bool `json:"replaces_limits,omitempty"`
	// Queue is set if the job takes its turn with others for a rental's cards. Need is then for all of the machine's.
	Queue *Turn `json:"queue,omitempty"`
	// After, if set, is the job on this machine whose success comes first.
	After *Predecessor `json:"after,omitempty"`
	// Foreign is set on a machine that is not this run's to stop, not even at a limit.
	Foreign bool `json:"foreign,omitempty"`
	// Hold is how long a rental may be idle, or how long a shared server's cards are kept for a run without a command.
	Hold time.Duration `json:"hold,omitempty"`
}

// RehearsalVariable is among the variables of a job that only tries another's setup.
const RehearsalVariable = "SNIPE_REHEARSAL=1"

// HasJob reports whether there is something to run.
func (s Spec) HasJob() bool { return len(s.Command) > 0 || s.Script != "" }

// Turn is how many of a rental's cards a job takes: as many as are free, from Min up to Max.
type Turn struct {
	Min int `json:"min"`
	Max int `json:"max"`
}

// Predecessor is a job that another waits for.
type Predecessor struct {
	Run    string `json:"run"`
	Folder string `json:"folder"`
}

// Power is the part of a spec that only the guard is given.
type Power struct {
	// Shutdown is the shell line that ends the bill, or else Recall the request. Without either the guard never stops the machine.
	Shutdown string         `json:"shutdown,omitempty"`
	Recall   *provider.Call `json:"recall,omitempty"`
	// BootScript, relative to the home folder, is set if the guard is to start again at each boot.
	BootScript string `json:"boot_script,omitempty"`
}

// CanStop reports whether there is a way to end the bill.
func (p Power) CanStop() bool { return p.Shutdown != "" || p.Recall != nil }

// Shared is how to get cards on a machine that others use too.
type Shared struct {
	Account string   `json:"account"`
	Want    gpu.Want `json:"want"`
	// MaxPolls and Deadline end the wait for the first attempt's cards.
	MaxPolls int       `json:"max_looks,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// StopAt is the end of Limits.Until, which a wait of unknown length comes before.
	StopAt time.Time `json:"stop_at,omitzero"`
	// Stalls is the count that the earlier tickets' attempts have reached: see [event.Finished].
	Stalls int `json:"stalls,omitempty"`
	// HoldsCards keeps them for the user's next run for a short while, as the machine's policy allows.
	HoldsCards bool `json:"holds_cards,omitempty"`
	// Inherit runs the job in the agent's own environment instead of a login shell's.
	Inherit   bool   `json:"inherit,omitempty"`
	Container string `json:"container,omitempty"`
	Batch     *Batch `json:"batch,omitempty"`
}

// Batch is what the agent knows of the batch job that it runs in.
type Batch struct {
	Hooks
	Nodes int `json:"nodes,omitempty"`
	// Time is the limit, if known. The job is told to end Warning before it.
	Time    time.Duration `json:"time,omitempty"`
	Warning time.Duration `json:"warning"`
}

// Hooks are [provider.Hooks] as they are stored.
type Hooks struct {
	Requeue   string `json:"requeue,omitempty"`
	Spread    string `json:"spread,omitempty"`
	Terminate string `json:"terminate,omitempty"`
	Warns     bool   `json:"warns,omitempty"`
}

// Batch returns nil unless the job is a scheduler's.
func (s Spec) Batch() *Batch {
	if s.Shared == nil {
		return nil
	}
	return s.Shared.Batch
}

// Request is what the controller asks of a runner.
type Request string

// The requests.
const (
	// Go says that the files are there and that this machine is the one to run the job.
	Go   Request = "go"
	Stop Request = "stop"
	// Move ends the job like Stop, for it to go on elsewhere.
	Move Request = "move"
)

// Handover is created by whichever side takes on telling the chat of an attempt's end, and ending the bill.
func Handover(attempt int) Request { return Request(fmt.Sprint("handover-", attempt)) }

const (
	// Beat is how often each side shows that it is alive.
	Beat = 3 * time.Second
	// LeaseTime is how long the controller counts as present after its last sign.
	LeaseTime = 30 * time.Second
)

// Record is a line of events.jsonl.
type Record struct {
	// Log is the length of job.log at that moment, which puts the event among the output.
	Log   int64       `json:"log"`
	Event event.Event `json:"event"`
	// Told is set if the agent itself tells the chat.
	Told bool `json:"told,omitempty"`
}
