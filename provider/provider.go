// Package provider is the interface between snipe and the places where GPUs live.
//
// A driver only translates one protocol into offers, claims and the errors of this package.
// Pacing, retries, price limits and settling lost replies are the caller's: a driver never
// sleeps and never repeats a call. Its methods may be called concurrently.
//
// A batch queue's driver implements [Scheduler], and a market's [Provider]. Other abilities are the small interfaces beside it,
// found with [As]. Package providertest checks a driver against this contract.
package provider

import (
	"context"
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
	// It may be repeated, and never deletes a claim that was off already.
	Stop(ctx context.Context, id string) error
}

// As returns a provider's optional ability, such as [Timer]. A provider that learns its abilities only as it runs
// implements them all, and a method Lacks(ability any) bool, which is given a nil pointer to the interface.
func As[Ability any](p Provider) (ability Ability, ok bool) {
	if partial, says := p.(interface{ Lacks(ability any) bool }); says && partial.Lacks((*Ability)(nil)) {
		return ability, false
	}
	ability, ok = p.(Ability)
	return ability, ok
}

// Has reports whether [As] would find the ability.
func Has[Ability any](p Provider) bool {
	_, ok := As[Ability](p)
	return ok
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

// Model is a GPU model as the place spells it.
type Model struct {
	Name        string
	MemoryBytes int64 // nominal; 0 if unknown
	// Arch is its machines' processor as Go names it, or empty for amd64.
	Arch string
}

// Request says what to rent. Empty fields mean any, or the place's default.
type Request struct {
	Models    []string // names from Provider.Models
	GPUs      int
	Regions   []string
	Image     string
	DiskBytes int64
	// Spot asks for offers that can be taken away: those won by bidding, or at the place's [Discount].
	Spot bool
	// PublicKey is written as in authorized_keys. It is empty if nothing is going to be ordered.
	PublicKey string
}

// Page is one look at the market.
type Page struct {
	Offers []Offer
	Pages  int // how many pages there are
}

// Offer is one host.
type Offer struct {
	// ID is the place's own name for the offer, where Host is not enough to order it.
	ID   string
	Host string
	// HostName is what the place shows people in place of Host, if anything.
	HostName string
	Region   string // as Request.Regions accepts it
	Model    Model
	Idle     int
	Total    int
	Price    bidding.Money // per GPU-hour; what is charged is no higher
	Image    string        // what would run there
	// DiskPrice is per hour, beside Price; zero if there is none or it is not known.
	DiskPrice bidding.Money
	// Spot is set if Price is the lowest bid that wins now. The caller then sets Bid, per GPU-hour, for Acquire.
	Spot bool
	Bid  bidding.Money
	// Discounted is set if Price is the place's [Discount].
	Discounted bool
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

// Copy is how far a clone's disks have come. The zero value is a claim that is no clone, or of which the place does not say.
type Copy string

// The stages of a copy.
const (
	Copying    Copy = "copying"
	Copied     Copy = "copied"
	CopyFailed Copy = "failed"
)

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
	// Discounted is set if it was rented at the place's [Discount].
	Discounted bool
	// DiskPrice is per hour, on or off; zero if there is none or it is not known.
	DiskPrice bidding.Money
	// Volume is the folder that outlives a stop where Traits.Ephemeral is set, if there is one, and replaces Traits.DataDir.
	// It is absolute, or relative to the home folder.
	Volume string
	// PaidDiskBytes is the part of its disk that bills, on or off; zero if there is none or it is not known.
	PaidDiskBytes int64
	Copy          Copy
	// Login is valid while the claim is Running, and may differ at each start. A Pending claim's may be worth a try.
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
