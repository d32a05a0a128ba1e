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
	// Acquire takes an offer from Look, also that of an equal request's Search, under that name and returns the claim's id.
	// It spends money: see [Undone] for how to read its error. A refusal that leaves a claim
	// behind all the same returns both its id and the error, and the caller removes it.
	Acquire(ctx context.Context, offer Offer, name string) (id string, err error)
}

// Starter is a provider whose stopped claims keep their disks and can run again.
type Starter interface {
	// Quote returns what one GPU-hour of the claim will cost once it is started.
	Quote(ctx context.Context, claim Claim) (bidding.Money, error)
	// Start powers a stopped claim on with its GPUs. Its error reads like Acquire's, or is ErrQueued.
	Start(ctx context.Context, id string) error
}

// CPUStarter is a provider whose stopped claims can run without their GPUs, which is enough to read their disks.
type CPUStarter interface {
	// CPUPrice is what an hour of that costs.
	CPUPrice() bidding.Money
	// StartWithoutGPU's error reads like Acquire's.
	StartWithoutGPU(ctx context.Context, id string) error
}

// Bidder is a provider that takes bids, and so accepts Request.Spot.
type Bidder interface {
	// SetBid changes a spot claim's bid per GPU-hour. Zero is the least that the place accepts.
	SetBid(ctx context.Context, claim Claim, bid bidding.Money) error
}

// KeyInstaller is a provider whose machines are logged in to with a key.
type KeyInstaller interface {
	// InstallKey lets a key, written as in authorized_keys, log in to that claim and no other. It may be repeated.
	InstallKey(ctx context.Context, id, publicKey string) error
}

// SelfStopper is a provider whose machines each have a key with which they can stop themselves.
type SelfStopper interface {
	// StopCall makes no request.
	StopCall(id string) Call
}

// Call is an HTTP request with a JSON body, for a machine to make. It holds no secret: its bearer token
// is in the machine's variable KeyEnv, or else in KeyFile, relative to the home folder.
type Call struct {
	Method  string `json:"method"`
	URL     string `json:"url"`
	Body    string `json:"body,omitempty"`
	KeyEnv  string `json:"key_env,omitempty"`
	KeyFile string `json:"key_file,omitempty"`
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

// Expirer is a provider whose credentials may end at a known time.
type Expirer interface {
	// Expires returns that time, or the zero time if none is known. It makes no request.
	Expires() time.Time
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
	// DiskLasts is how long a stopped claim's disk is kept; 0 if no end is known.
	DiskLasts time.Duration
	// Wakes is set if a claim that is off may come on by itself, until Stop has succeeded on it.
	Wakes bool
	// BootScript, relative to the home folder, is run by sh at each start of a machine that Acquire made, if it exists.
	BootScript string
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
	// Spot asks for offers that are won by bidding, and can be lost to a higher bid.
	Spot bool
}

// Page is one look at the market.
type Page struct {
	Offers []Offer
	Pages  int // how many pages there are
}

// Offer is one host.
type Offer struct {
	// ID is the place's own name for the offer, where Host is not enough to order it.
	ID     string
	Host   string
	Region string // as Request.Regions accepts it
	Model  Model
	Idle   int
	Total  int
	Price  bidding.Money // per GPU-hour; what is charged is no higher
	Image  string        // what would run there
	// DiskPrice is per hour, beside Price; zero if there is none or it is not known.
	DiskPrice bidding.Money
	// Spot is set if Price is the lowest bid that wins now. The caller then sets Bid, per GPU-hour, for Acquire.
	Spot bool
	Bid  bidding.Money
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
	// It is -1 where only a start can tell.
	HostIdle int
	Price    bidding.Money // per GPU-hour; zero if not known
	// Spot is set if Price is a bid. MinBid is then the lowest that wins now, if known.
	Spot   bool
	MinBid bidding.Money
	// DiskPrice is per hour, on or off; zero if there is none or it is not known.
	DiskPrice bidding.Money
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
