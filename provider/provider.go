// Package provider is the interface between snipe and the places where GPUs live.
//
// A driver only translates one protocol into offers, instances and the errors of this package.
// Pacing, retries, price limits and reconciling lost replies are the caller's: a driver never
// sleeps and never repeats a call. Its methods may be called concurrently.
//
// A batch queue's driver implements [Scheduler], and a market's [Provider]. Other abilities are the small interfaces beside it,
// found with [As]. Package providertest checks a driver against this contract.
//
// The interfaces will not gain methods: a new ability is a new interface. The structs, and the sets of
// constants, may grow, so write a struct with its fields' names.
package provider

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// Provider is one account at one place. Its errors are of this package's kinds.
type Provider interface {
	// Traits makes no request, and always returns the same.
	Traits() Traits
	// Models lists the GPU models that the place has, in stock or not.
	Models(ctx context.Context) ([]Model, error)
	// Search checks a request and fetches all that can be known before a card appears,
	// so that a poll and an order cost one call each. A region or an image that the place lacks
	// is a [*NameError], and any other request that can never be met ErrRefused.
	Search(ctx context.Context, request Request) (Search, error)
	// Claims lists everything that the account holds, running or not.
	// It returns the complete list or an error, never a part.
	Claims(ctx context.Context) ([]Claim, error)
	// Stop asks for an instance's GPUs to be given up. Only Claims shows whether they were.
	// It may be repeated, and never deletes an instance that was off already.
	Stop(ctx context.Context, id string) error
}

// Search is a checked request.
type Search interface {
	// Look returns one page of the place's hosts, counting from 1. It may include hosts
	// with too few idle cards, but no model or region that was not asked for.
	// A zone, pool or host that cannot be read goes in Page.Skipped. Look fails only if none can be.
	Look(ctx context.Context, page int) (Page, error)
	// Acquire takes an offer from Look, also that of an equal request's Search, under that name and returns the instance's id.
	// It spends money: see [Undone] for how to read its error. A refusal that leaves an instance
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
	GPUs      int      // on one machine; 0 is 1
	Regions   []string
	Image     string
	DiskBytes int64
	// Spot asks for offers that can be taken away: those won by bidding, or at the place's [Discount].
	// The caller sets it only for a [Bidder], or where Traits.Discount is set.
	Spot bool
	// PublicKey is written as in authorized_keys. It is empty if nothing is going to be ordered.
	PublicKey string
}

// Page is one poll of the market.
type Page struct {
	Offers []Offer
	Pages  int // how many pages there are
	// Skipped are the parts of the page that could not be read.
	Skipped []Skipped
}

// Skipped is a zone, a pool or a row that a poll has left out because of an error.
type Skipped struct {
	// Part names it, the same at each poll. Detail is the error, in the place's own words if it gave any, and holds no secret.
	Part, Detail string
}

// Offer is one host.
type Offer struct {
	// ID is the place's own name for the offer, where Host is not enough to order it.
	ID string
	// Host is what Claim.Host will be, unless Traits.Pooled is set.
	Host string
	// HostName is what the place shows people in place of Host, if anything.
	HostName string
	Region   string // as Request.Regions accepts it
	Model    Model
	Idle     int           // the cards that can be had now
	Total    int           // all its cards; 0 if unknown
	Price    bidding.Money // per GPU-hour; what is charged is no higher
	Image    string        // what would run there
	// DiskPrice is per hour, beside Price; zero if there is none or it is not known.
	DiskPrice bidding.Money
	// Spot is set if Price is the lowest bid that wins now. The caller then sets Bid, per GPU-hour, for Acquire.
	Spot bool
	Bid  bidding.Money
	// Discounted is set if Price is the place's [Discount].
	Discounted bool
	// Contract is for how long the host is sure to stay on the market; 0 if no end is known.
	Contract time.Duration
	// Obstacle is why the host cannot serve the request even with enough idle cards.
	Obstacle Obstacle
}

// Obstacle is a rule of the place that bars an offer. The zero value is none.
type Obstacle string

// The obstacles.
const (
	Closed      Obstacle = "closed"     // takes no new instances
	CardCount   Obstacle = "card_count" // rents only in other numbers
	NoImage     Obstacle = "image"      // cannot run the image
	SmallDisk   Obstacle = "disk"       // has too little room for the disk
	SlowNetwork Obstacle = "network"    // would take too long to load the image
)
