package provider

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// State is where an instance stands.
type State string

// The states. A status that a driver does not know is Pending, which counts as billing.
const (
	Pending  State = "pending"
	Running  State = "running"
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Failed   State = "failed" // stopped by a fault
)

// Off reports whether the instance holds no GPUs and runs up no GPU bill.
func (s State) Off() bool { return s == Stopped || s == Failed }

// Copy is how far a clone's disks have come. The zero value is an instance that is no clone, or of which the place does not say.
type Copy string

// The stages of a copy.
const (
	Copying    Copy = "copying"
	Copied     Copy = "copied"
	CopyFailed Copy = "failed"
)

// Claim is an instance, as the place reports it now. The docs of this package call it an instance.
type Claim struct {
	// ID is what Acquire returned, and Name what it was given, where the place keeps that.
	ID, Name     string
	Host, Region string
	State        State
	Status       string // the place's own word for the state
	Model        string
	GPUs         int
	// WithoutGPU is set while the instance is on in a mode that has no cards.
	WithoutGPU bool
	// HostIdle is the number of idle cards on its host, which a stopped instance needs to start.
	// It is -1 where only a start can tell.
	HostIdle int
	Price    bidding.Money // per GPU-hour; zero if not known
	// Spot is set if Price is a bid. MinBid is then the lowest that wins now, if known.
	Spot   bool
	MinBid bidding.Money
	// Discounted is set if it was rented at the place's [Discount].
	Discounted bool
	// DiskPrice is per hour, on or off; zero if there is none or it is not known.
	DiskPrice bidding.Money
	// Volume is the folder that outlives a stop where Traits.Ephemeral is set, if there is one, and replaces Traits.DataDir.
	// It is absolute, or relative to the home folder.
	Volume string
	// DiskBytes is the size of the disk that jobs run on; zero if it is not known.
	DiskBytes int64
	// PaidDiskBytes is the part of its disk that bills, on or off; zero if there is none or it is not known.
	PaidDiskBytes int64
	Copy          Copy
	// Login is valid while the instance is Running, and may differ at each start. A Pending instance's may be worth a try.
	Login   Login
	StopsAt time.Time // the timer, if set
	// StartedAt and StoppedAt are the latest such times, if the place tells.
	StartedAt, StoppedAt time.Time
}

// Login is how to reach a machine over SSH.
type Login struct {
	User, Host string
	Port       int
	Password   Secret
}
