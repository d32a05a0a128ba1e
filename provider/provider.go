// Package provider is the interface between snipe and the places where GPUs live.
//
// A driver only translates one protocol into offers, claims and the errors of this package.
// Pacing, retries, price limits and settling lost replies are the caller's: a driver never
// sleeps and never repeats a call. Its methods may be called concurrently.
//
// A batch queue's driver implements [Scheduler], and a market's [Provider]. Other abilities are the small interfaces beside it,
// found by type assertion. Package providertest checks a driver against this contract.
package provider

import (
	"context"
	"regexp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// Provider is one account at one place.
type Provider interface {
	Traits() Traits
	// Models lists the GPU models that the place has, in stock or not.
	Models(ctx context.Context) ([]Model, error)
	// Search checks a request and fetches all that can be known before a card appears,
	// so that a look and an order cost one call each.
	Search(ctx context.Context, request Request) (Search, error)
	// Claims lists everything that the account holds, running or not.
	// It returns the complete list or an error, never a part.
	Claims(ctx context.Context) ([]Claim, error)
	// Stop asks for a claim's GPUs to be given up. Only Claims shows whether they were.
	Stop(ctx context.Context, id string) error
}

// Search is a checked request.
type Search interface {
	// Look returns one page of the place's hosts, counting from 1. It may include hosts
	// with too few idle cards, but no model or region that was not asked for.
	Look(ctx context.Context, page int) (Page, error)
	// Acquire takes an offer from Look under that name and returns the claim's id.
	// It spends money: see [Undone] for how to read its error.
	Acquire(ctx context.Context, offer Offer, name string) (id string, err error)
}

// Starter is a provider whose stopped claims keep their disks and can run again.
type Starter interface {
	// Quote returns what one GPU-hour of the claim will cost once it is started.
	Quote(ctx context.Context, claim Claim) (bidding.Money, error)
	// Start powers a stopped claim on with its GPUs. Its error reads like Acquire's.
	Start(ctx context.Context, id string) error
}

// Releaser is a provider that can delete a stopped claim with its disks.
type Releaser interface {
	Release(ctx context.Context, id string) error
}

// Timer is a provider that can stop a claim by itself at a set time.
type Timer interface {
	// StopAt sets the timer, to no earlier than at. The zero time clears it.
	StopAt(ctx context.Context, id string, at time.Time) error
}

// Wallet is a provider with prepaid funds.
type Wallet interface {
	Balance(ctx context.Context) (bidding.Money, error)
}

// Traits are the fixed facts about a place and its machines.
type Traits struct {
	Currency string
	// DataDir is the large disk and CondaDir the preinstalled conda, both relative to the
	// login's home folder and both optional.
	DataDir, CondaDir string
	// SharedDir is an absolute folder on the machines that outlives them, if there is one.
	SharedDir string
	// Shutdown is a shell line that ends the bill from inside. It is used only on a machine
	// whose host name matches Hostname.
	Shutdown string
	Hostname *regexp.Regexp
	// MultiGPUFunds is the balance below which orders of several cards may be refused.
	MultiGPUFunds bidding.Money
}

// Model is a GPU model as the place spells it.
type Model struct {
	Name        string
	MemoryBytes int64 // nominal; 0 if unknown
}

// Request says what to rent. Empty fields mean any, or the place's default.
type Request struct {
	Models    []string // names from Provider.Models
	GPUs      int
	Regions   []string
	Image     string
	DiskBytes int64
}

// Page is one look at the market.
type Page struct {
	Offers []Offer
	Pages  int // how many pages there are
}

// Offer is one host.
type Offer struct {
	Host   string
	Region string // as Request.Regions accepts it
	Model  Model
	Idle   int
	Total  int
	Price  bidding.Money // per GPU-hour; what is charged is no higher
	Image  string        // what would run there
	// Obstacle is why the host cannot serve the request even with enough idle cards.
	Obstacle Obstacle
}

// Obstacle is a rule of the place that bars an offer. The zero value is none.
type Obstacle string

// The obstacles.
const (
	Closed    Obstacle = "closed"     // takes no new instances
	CardCount Obstacle = "card_count" // rents only in other numbers
	NoImage   Obstacle = "image"      // cannot run the image
	SmallDisk Obstacle = "disk"
)

// State is where a claim stands.
type State string

// The states. A status that a driver does not know is Pending, which counts as billing.
const (
	Pending  State = "pending"
	Running  State = "running"
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Failed   State = "failed" // stopped by a fault
)

// Off reports whether the claim holds no GPUs and runs up no GPU bill.
func (s State) Off() bool { return s == Stopped || s == Failed }

// Claim is an instance as the place reports it now.
type Claim struct {
	ID, Name     string
	Host, Region string
	State        State
	Status       string // the place's own word for the state
	Model        string
	GPUs         int
	// WithoutGPU is set while the claim is on in a mode that has no cards.
	WithoutGPU bool
	// HostIdle is the number of idle cards on its host, which a stopped claim needs to start.
	HostIdle int
	Price    bidding.Money // per GPU-hour; zero if not known
	// Login is valid while the claim is Running, and may differ at each start.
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

// Secret is a string that hides itself when printed or encoded. Convert it to use it.
type Secret string

// String implements [fmt.Stringer].
func (Secret) String() string { return "***" }

// GoString implements [fmt.GoStringer].
func (s Secret) GoString() string { return s.String() }

// MarshalText implements [encoding.TextMarshaler].
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
