package sandbox

import (
	"cmp"
	"net/http"
	"slices"
	"sync"
	"time"
)

// VastHost is a machine on the stand-in for Vast.ai. It is rented whole, through one ask.
type VastHost struct {
	ID             int
	Model, Country string
	GPUs           int
	Price, MinBid  int // thousandths of a dollar per machine-hour
	// FreeAfter keeps it busy for that many polls and listings.
	FreeAfter int
	// Cards says what its machines really get.
	Cards CardFault
	// FailsToBoot accepts a boot and ends it in the container runtime's error.
	FailsToBoot bool
	// Contract is how long it is still offered, by default a month. Download is in Mbit/s, by default 900.
	Contract time.Duration
	Download int
}

// VastInstance is a container on a host.
type VastInstance struct {
	ID, Label  string // the id is a number
	Host, GPUs int
	// Status is loading, running, stopping, stopped, created (a failed boot), or what SetStatus gave.
	Status string
	Spot   bool
	Price  int     // the bid or the on-demand price, in thousandths per machine-hour, to the nearest
	Spent  float64 // dollars for GPUs so far
	// Wanted is set while it is on, or will come on as soon as it can have the host.
	Wanted bool
	Boots  int
	Image  string
	DiskGB float64

	rate                int  // Price in millionths
	outbid              bool // it is off for want of a higher bid
	runType, onStart    string
	key                 string
	sshKeys             []string
	login               Login
	createdAt, listedAt time.Time
	meteredAt           time.Time // Spent is complete up to here
	epoch               int       // counts changes of status, so that a stale timer does nothing
}

// Billing reports whether the instance's GPUs bill, or it is on its way up.
func (i VastInstance) Billing() bool {
	return i.metered() || i.Wanted && slices.Contains([]string{"loading", "rebooting", "unknown"}, i.Status)
}

func (i VastInstance) metered() bool { return i.Status == "running" || i.Status == "frozen" }

// silent reports whether the host has stopped reporting, so that nothing asked of it shows.
func (i VastInstance) silent() bool { return i.Status == "offline" || i.Status == "unknown" }

// VastBid is a price that took effect, by an order or a change of bid.
type VastBid struct {
	At       time.Time
	Instance string
	Price    int // thousandths of a dollar per machine-hour, to the nearest
	GPUs     int
	// Loses is set if it was too low to keep a machine that was running.
	Loses bool
}

// VastOptions set the market up.
type VastOptions struct {
	Hosts []VastHost
	// Instances are already in the account. Host is required; the rest defaults to stopped, at the host's price.
	Instances []VastInstance
	Machines  Machines
	Timing    Timing
	// The next fields choose among readings of facts that are not known.
	StopLeavesBid  bool // a stop does not keep an outbid instance from waking
	MinBidIsOwnBid bool // a running instance's min_bid shows just above its own bid
}

// Vast is the stand-in for Vast.ai. It is an [net/http.Handler].
type Vast struct {
	faults

	mu           sync.Mutex
	options      VastOptions
	hosts        []*vastHost
	instances    []*VastInstance
	destroyed    []VastInstance
	bids         []VastBid
	selfRequests []Request
	balance      int
	expired      bool
	// noSecondFactor answers the account's key while that lacks one.
	noSecondFactor *vastReply
	// malformed is the host whose offer cannot be decoded.
	malformed int
	closed    bool
	serial    int
	polls     int
	timers    []*time.Timer
}

// NewVast opens a market whose account holds $100.
func NewVast(options VastOptions) *Vast {
	options.Machines = cmp.Or[Machines](options.Machines, &NoMachines{})
	m := &Vast{options: options, balance: 100_000}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range options.Hosts {
		host.GPUs, host.Country = max(host.GPUs, 1), cmp.Or(host.Country, "US")
		m.hosts = append(m.hosts, &vastHost{VastHost: host})
	}
	for _, given := range options.Instances {
		instance := m.create(given)
		instance.listedAt = time.Time{}
		if instance.Status == "running" {
			instance.Wanted = true
			m.run(instance)
		}
	}
	return m
}

// Close halts every machine.
func (m *Vast) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for _, timer := range m.timers {
		timer.Stop()
	}
	for _, instance := range m.instances {
		instance.epoch++
		m.options.Machines.Halt(instance.ID)
	}
}

// Instances returns the account as the market knows it, listed yet or not.
func (m *Vast) Instances() []VastInstance {
	m.mu.Lock()
	defer m.mu.Unlock()
	instances := make([]VastInstance, len(m.instances))
	for i, instance := range m.instances {
		instance.meter()
		instances[i] = *instance
	}
	return instances
}

// Destroyed returns the instances that are gone, as they ended.
func (m *Vast) Destroyed() []VastInstance {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.destroyed)
}

// Bids returns every price that was ordered or bid through the API, on-demand ones included.
func (m *Vast) Bids() []VastBid {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.bids)
}

// SelfRequests returns the requests made with an instance's own key. Requests and BusiestMinute leave them out.
func (m *Vast) SelfRequests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.selfRequests)
}

// change makes a change from outside the API and lets the hosts change hands.
func (m *Vast) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	m.settle()
}

// Rival sets a rival's standing bid for a host; 0 withdraws it. A thousandth more beats it.
func (m *Vast) Rival(host, bid int) { m.change(func() { m.host(host).rival = bid }) }

// TakeOnDemand has someone else rent a host on demand, which beats every bid, or leave it.
// An on-demand instance that is on there stays on.
func (m *Vast) TakeOnDemand(host int, taken bool) { m.change(func() { m.host(host).taken = taken }) }

// SetStatus halts an instance's machine and shows that status. One that is offline or unknown stays so
// even if it is stopped. The status running ends that: the instance boots again unless it was stopped meanwhile.
func (m *Vast) SetStatus(id, status string) {
	m.change(func() {
		if instance := m.instance(id); instance != nil {
			instance.Wanted = instance.Wanted && status != "stopped"
			if status == "running" {
				status = "stopped"
			}
			m.halt(instance, status)
		}
	})
}

// PowerOn is the account's owner at the web console. The start is queued if the host is taken.
func (m *Vast) PowerOn(id string) {
	m.change(func() {
		if instance := m.instance(id); instance != nil {
			instance.start()
		}
	})
}

// Destroy is the account's owner at the web console.
func (m *Vast) Destroy(id string) {
	m.change(func() {
		if instance := m.instance(id); instance != nil {
			m.destroy(instance)
		}
	})
}

// PowerOff is the account's owner at the web console.
func (m *Vast) PowerOff(id string) {
	m.change(func() {
		if instance := m.instance(id); instance != nil {
			m.stop(instance)
		}
	})
}

// Order is the account's owner renting a host on demand by hand. It returns the instance's id.
func (m *Vast) Order(host int, label string) (id string) {
	m.change(func() { id = m.create(VastInstance{Host: host, Label: label, Wanted: true}).ID })
	return id
}

// SetBalance sets the account's credit, in thousandths of a dollar. With none left, every instance stops.
func (m *Vast) SetBalance(balance int) {
	m.change(func() {
		m.balance = balance
		if balance <= 0 {
			for _, instance := range m.instances {
				m.stop(instance)
			}
		}
	})
}

// ExpireToken makes every further call with the account's key fail. The instances' own keys still work.
func (m *Vast) ExpireToken() { m.change(func() { m.expired = true }) }

// RenewToken undoes ExpireToken.
func (m *Vast) RenewToken() { m.change(func() { m.expired = false }) }

// DemandSecondFactor makes every further call with the account's key fail for want of two-factor authentication.
func (m *Vast) DemandSecondFactor() {
	m.change(func() {
		m.noSecondFactor = new(vastRefusal(http.StatusUnauthorized, "auth_error", "This action requires Two Factor Authentication"))
	})
}

// EndSession makes the account's key that of a two-factor session which is over.
func (m *Vast) EndSession() {
	m.change(func() {
		m.noSecondFactor = new(vastRefusal(http.StatusNotFound, "", "Session expired. Please log in again."))
	})
}

// SpoilOffer makes a host's row in the offers malformed.
func (m *Vast) SpoilOffer(host int) { m.change(func() { m.malformed = host }) }
