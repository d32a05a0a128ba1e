package provider

import (
	"regexp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// Traits are the fixed facts about a place and its machines.
type Traits struct {
	// Currency is the ISO 4217 code of all its prices.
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
	// DiskBytes is the size of the disk that has DataDir if the request names none, and MinDiskBytes the least that any request gets.
	// Either is 0 if it is not known.
	DiskBytes, MinDiskBytes int64
	// DiskLasts is how long a stopped instance's disk is kept; 0 if no end is known.
	DiskLasts time.Duration
	// Wakes is set if an instance that is off may come on by itself, until Stop has succeeded on it.
	Wakes bool
	// BootScript, relative to the home folder, is run by sh at each start of a machine that Acquire made, if it exists.
	BootScript string

	// Pooled is set where the place picks the machine. Offer.Host then names a pool, such as a model in a region,
	// and an instance must be listed under the name that it was ordered with: nothing else can trace a lost order.
	Pooled bool
	// Blind is set where only an order tells stock and price. Look then makes no request, and returns an offer without
	// a price for each pool that could be tried. The price is in Claims as soon as it is known. It implies Pooled.
	Blind bool
	// StopErases is set where Stop deletes an instance with its disks. Claims then no longer lists it.
	StopErases bool
	// Ephemeral is set where a stop erases all but Claim.Volume, the machine's SSH host key too.
	Ephemeral bool
	// Discount is set where Request.Spot takes no bid, but buys a lower fixed price.
	Discount *Discount
	// KeyAtOrder is set where a machine admits the key in Request.PublicKey.
	KeyAtOrder bool
	// BootTime is the longest that a sound machine takes to come up; 0 for a quarter of an hour.
	BootTime time.Duration
	// ListingLag is how long after its order a new instance is usually unknown to the place's other calls; 0 if that is not known.
	ListingLag time.Duration
	// TimerLead is the least time ahead that a [Timer] can be set to.
	TimerLead time.Duration
	// OrderGap is the least time between two orders.
	OrderGap time.Duration
}

// Discount is what holds for an instance at a fixed spot price, besides that the place may stop it at any time.
type Discount struct {
	// StopErases is as in [Traits], and NoTimer is set if [Timer] does not work for it.
	StopErases, NoTimer bool
}
