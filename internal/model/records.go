package model

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Run is one request of the user's.
type Run struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Config is the file that defines its account, stores and channels.
	Config string `json:"config"`
	// Markets are the accounts where it rents, and Sites its others. Either may be empty.
	Markets []string      `json:"markets,omitempty"`
	Sites   []string      `json:"sites,omitempty"`
	Job     job.Job       `json:"job"`
	Resume  inputs.Resume `json:"resume"`
	// Staged is the --data that rentals fetch from the store.
	Staged []inputs.Data `json:"staged,omitempty"`
	// Pinned is the one site that it may use, because the checkpoints that it carries on from are there.
	Pinned *Pin `json:"pinned,omitempty"`
	// AlreadyOn lists the user's instances that were on, with GPUs, when the run began.
	AlreadyOn []string `json:"already_on,omitempty"`
	// MayRestart lists those that were on without a GPU, and that the user agreed to have restarted.
	MayRestart []string `json:"may_restart,omitempty"`
	Looks      int      `json:"looks"`
	Plan       Plan     `json:"plan,omitzero"`

	// PowerOff is a command with which the job switches its own machine off, if preflight found one.
	PowerOff string `json:"power_off,omitempty"`
	// Reopened is when the user last had the run go on after a power-off had ended it.
	Reopened time.Time `json:"reopened,omitzero"`
	// Collected lists the paths in the job's folder that have been brought home since it ended.
	Collected []string `json:"collected,omitempty"`
	// Outcome is set once the run's result is settled; a machine may still have to be stopped.
	Outcome *Outcome `json:"outcome,omitempty"`
	// Closed is when nothing was left to do or to watch.
	Closed time.Time `json:"closed,omitzero"`

	// StopRequested is written only by RequestStop, from any process.
	StopRequested bool `json:"-"`
	// MayErase is written only by AllowErasing.
	MayErase bool `json:"-"`
}

// Pin names a site.
type Pin struct {
	Account string `json:"account"`
	Host    string `json:"host"`
}

// Outcome is a run's result.
type Outcome struct {
	Status int          `json:"status"`
	Reason *msg.Message `json:"reason,omitempty"` // unless the status is the job's own
}

// Succeeded reports whether the run did all of its work.
func (o *Outcome) Succeeded() bool { return o.Status == 0 && o.Reason == nil }

// Rental is what an intent is for, and an attempt has.
type Rental struct {
	Instance  string `json:"instance,omitempty"`
	Host      string `json:"host"`
	Region    string `json:"region"`
	GPU       string `json:"gpu"`
	GPUs      int    `json:"gpus"`
	MemoryMiB int    `json:"memory_mib"`
	Image     string `json:"image,omitempty"`
	// Price is per GPU-hour, and Extra per hour for the rest. GPUs is 0 for a boot without them.
	Price bidding.Money `json:"price"`
	Extra bidding.Money `json:"extra,omitzero"`
	// MinBid is set if Price is a bid, to the lowest that would have won.
	MinBid bidding.Money `json:"min_bid,omitzero"`
	// Discounted is set if Price is a fixed spot price, and Erases if stopping the machine deletes its disks.
	Discounted bool `json:"discounted,omitempty"`
	Erases     bool `json:"erases,omitempty"`
	// Clone is set if it is made as a copy of the user's instance.
	Clone Clone `json:"clone,omitzero"`
}

// Clone is what a copy is made of, and how far it has come.
type Clone struct {
	Of string `json:"of"`
	// Price, per GPU-hour, and PaidDiskBytes are the original's.
	Price         bidding.Money `json:"price,omitzero"`
	PaidDiskBytes int64         `json:"paid_disk_bytes,omitempty"`
	// Whole is set once the market has shown the copy complete, and Adopted once it has taken the original's place.
	Whole   bool `json:"whole,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
}

// Unfinished reports whether there is a clone, and it has not been seen whole.
func (c Clone) Unfinished() bool { return c.Of != "" && !c.Whole }

// Preemptible reports whether the market may take the machine away.
func (r Rental) Preemptible() bool { return r.Spot() || r.Discounted }

// Spot reports whether the machine is held by a bid.
func (r Rental) Spot() bool { return !r.MinBid.IsZero() }

// PerHour is what all of it costs, in its currency.
func (r Rental) PerHour() bidding.Decimal {
	return r.Price.Amount*bidding.Decimal(r.GPUs) + r.Extra.Amount
}

// Currency is empty for what costs nothing, or whose price is not known.
func (r Rental) Currency() string { return cmp.Or(r.Price.Currency, r.Extra.Currency) }

// Intent is a call that spends money, written down before it is made.
type Intent struct {
	Number  int       `json:"number"`
	Created time.Time `json:"created"`
	Account string    `json:"account"`
	// Rental.Instance is set for a power-on, and Name for an order.
	Rental
	Name string `json:"name,omitempty"`
	// Existing are the ids that the account had before.
	Existing []string    `json:"existing,omitempty"`
	State    IntentState `json:"state"`
	// Doubts are the instances that it may have made or started.
	Doubts []string `json:"doubts,omitempty"`
}

// IntentState is what is known of a call.
type IntentState string

// The states of an intent.
const (
	Unsettled IntentState = "unsettled"
	Won       IntentState = "won"
	Refused   IntentState = "refused"
	// Void had no clear answer and left no trace in the listings.
	Void IntentState = "void"
	// Doubtful left something that may or may not be ours.
	Doubtful IntentState = "doubtful"
)

// Claim is a place in a shared machine's queue, or a batch job. It has a folder there, with an agent of its own.
type Claim struct {
	Number  int        `json:"number"`
	Account string     `json:"account"`
	Host    string     `json:"host,omitempty"`
	State   ClaimState `json:"state"`
	// Since is when it entered that state.
	Since time.Time `json:"since"`
	Job   string    `json:"job,omitempty"`
	Dir   string    `json:"dir"`
	Sent  bool      `json:"sent,omitempty"`
	// Go is set once it may run the job without a further word. At most one open claim of a run has it.
	Go bool `json:"go,omitempty"`
	// Won is set once it has had cards.
	Won        bool  `json:"won,omitempty"`
	EventsRead int64 `json:"events_read,omitempty"`
}

// ClaimState is what is known of a claim.
type ClaimState string

// The states of a claim.
const (
	Preparing  ClaimState = "preparing"
	Submitting ClaimState = "submitting" // the scheduler may or may not have it
	Queued     ClaimState = "queued"
	Over       ClaimState = "over"
)

// ClaimFolder names a claim's folder on its machine, and its log here.
func ClaimFolder(run string, claim int) string { return fmt.Sprintf("%s-c%d", run, claim) }

// Phase is the next thing to do with a machine.
type Phase string

// The phases, in their usual order.
const (
	Booting    Phase = "booting"
	Connecting Phase = "connecting"
	Verifying  Phase = "verifying"
	Sending    Phase = "sending"
	Running    Phase = "running"
	Delivering Phase = "delivering"
	Stopping   Phase = "stopping"
	// Kept is left on for its owner.
	Kept   Phase = "kept"
	Closed Phase = "closed"
)

// Ownership is what gives snipe a say over a machine.
type Ownership string

// The kinds of ownership.
const (
	Created   Ownership = "created"    // may be stopped and deleted
	Cloned    Ownership = "cloned"     // has the user's data: may be stopped, and is deleted only on their word
	PoweredOn Ownership = "powered_on" // may be stopped
	Inherited Ownership = "inherited"  // an earlier run was holding it; may be stopped after a job
	Borrowed  Ownership = "borrowed"   // was on already; stopped only on the user's word
	Shared    Ownership = "shared"     // a server or a cluster's node; never stopped
)

// Attempt is a run's time on one machine.
type Attempt struct {
	Number  int    `json:"number"`
	Phase   Phase  `json:"phase"`
	Account string `json:"account"`
	// Claim is the number of the claim that it came from; 0 on a market.
	Claim int `json:"claim,omitempty"`
	Rental
	Ownership Ownership `json:"ownership"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`
	// OwnTimer is set if the user had set the market's timer, which snipe then leaves alone.
	OwnTimer bool   `json:"own_timer,omitempty"`
	SSH      string `json:"ssh,omitempty"`
	Dir      string `json:"dir,omitempty"`
	// Volume is the only folder that outlives a stop, where the market has such.
	Volume string `json:"volume,omitempty"`
	// Boot identifies the boot that snipe brought about. Rebooted is set once the machine is seen
	// in another, which someone else began and is theirs.
	Boot      string    `json:"boot,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"` // by the market's clock
	Rebooted  bool      `json:"rebooted,omitempty"`
	// Wakes is set if its agent starts again at each boot, so that another boot may still be this attempt's.
	Wakes        bool `json:"wakes,omitempty"`
	KeyInstalled bool `json:"key_installed,omitempty"`
	// BidAt is when the tariff last set the bid, and Ceiling how far the bid may be raised until it does again.
	BidAt   time.Time     `json:"bid_at,omitzero"`
	Ceiling bidding.Money `json:"ceiling,omitzero"`
	Meter
	Progress
	// SelfStopping is set if the agent was handed a way to end the bill.
	SelfStopping bool `json:"self_stopping,omitempty"`

	// Spared is the path whose only copy has kept the machine from being stopped.
	Spared string `json:"spared,omitempty"`
	// Outlived is set if the job's store does not go with this machine.
	Outlived bool `json:"outlived,omitempty"`
	// Restarts counts the times that its job failed and was run again.
	Restarts int `json:"restarts,omitempty"`
	// EventsRead is the offset reached in the agent's events.
	EventsRead int64 `json:"events_read,omitempty"`
	// Go is set before its agent is told to start the job.
	Go             bool            `json:"go,omitempty"`
	JobStarted     bool            `json:"job_started,omitempty"`
	LastCheckpoint time.Time       `json:"last_checkpoint,omitzero"`
	Result         *event.Finished `json:"result,omitempty"`
	// Exit is how the job ended, if its last save was still under way. It becomes the Result if nothing more is heard.
	Exit *event.Finished `json:"exit,omitempty"`
	// Progressed is set once a checkpoint of its has held something new.
	Progressed bool `json:"progressed,omitempty"`
	// OutputStored is set if the store says that its latest save of --output left nothing out.
	OutputStored bool `json:"output_stored,omitempty"`
	// LogCut is set if the machine went off before the end of its log was copied.
	LogCut   bool `json:"log_cut,omitempty"`
	Rejected bool `json:"rejected,omitempty"`
	// TooDear is set if it was rejected for its price.
	TooDear bool `json:"too_dear,omitempty"`
	// Lost is set if the machine went away, never came, or was left for a cheaper one, and the run goes on without it.
	Lost      bool      `json:"lost,omitempty"`
	HoldUntil time.Time `json:"hold_until,omitzero"`
	// Evicted is set if the market took the machine from a job that had not ended. Its latest save is then all that there is to keep.
	Evicted bool `json:"evicted,omitempty"`
	// LeftOn is set if the attempt was closed with its machine running, as someone else's.
	LeftOn bool `json:"left_on,omitempty"`
	// Release is set if the machine is to be deleted once it is off.
	Release bool `json:"release,omitempty"`
	// Guarded is set while the market's timer may be set by snipe, and GuardedUntil once it is known to be.
	Guarded      bool      `json:"guarded,omitempty"`
	GuardedUntil time.Time `json:"guarded_until,omitzero"`
	// CleanupDue is set if it was closed by a command that only reads. The market's timer may then still be set,
	// and the key to the machine's secrets may still be in the store.
	CleanupDue bool `json:"cleanup_due,omitempty"`
	// Backstop is set if the timer stands just past the run's own limit, and is to stay while the machine is on.
	Backstop bool `json:"backstop,omitempty"`
}

// Made reports whether the run's own order brought the machine into being.
func (a *Attempt) Made() bool { return a.Ownership == Created || a.Ownership == Cloned }

// Folder names the attempt's folder on its machine, and its log here.
func (a *Attempt) Folder(run string) string {
	if a.Claim != 0 {
		return ClaimFolder(run, a.Claim)
	}
	return fmt.Sprintf("%s-%d", run, a.Number)
}

// State is all that the ledger knows of a run.
type State struct {
	Run
	// Intent is the latest, or nil.
	Intent   *Intent
	Attempts []Attempt
	// Claims are as they were loaded. They are written one by one, with SaveClaim.
	Claims []Claim
}

// Attempt returns the latest attempt, or nil.
func (s *State) Attempt() *Attempt {
	if len(s.Attempts) == 0 {
		return nil
	}
	return &s.Attempts[len(s.Attempts)-1]
}

// Live returns the latest attempt unless it is closed, or nil.
func (s *State) Live() *Attempt {
	if a := s.Attempt(); a != nil && a.Phase != Closed {
		return a
	}
	return nil
}

// Unsettled reports whether a call may have spent money without anyone knowing on what.
func (s *State) Unsettled() bool { return s.Intent != nil && s.Intent.State == Unsettled }

// Committed reports whether a claim may run the job without a further word.
func (s *State) Committed() bool {
	return slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Go && c.State != Over })
}

// AgentRoot is where a rented machine keeps the agent's folders, relative to the home folder. They must outlive a stop,
// but hold secrets, so they stay off a volume outside it: that is the user's own, and other machines may share it.
func (a *Attempt) AgentRoot() string {
	if path.IsAbs(a.Volume) {
		return ".snipe"
	}
	return path.Join(a.Volume, ".snipe")
}
