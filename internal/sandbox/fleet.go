package sandbox

import (
	"slices"
	"sync"
	"time"
)

// Token is the account token that the stand-in markets accept.
const Token = "sandbox-token"

// priceWithoutGPU is in thousandths of a yuan an hour.
const priceWithoutGPU = 100

// Host is a server on the stand-in market.
type Host struct {
	ID, Region, Model string
	Total, Idle       int
	MemoryGiB         int    // default: that of AutoDL's model of that name
	Price             int    // per GPU-hour
	CUDA              string // default 12.8
	RentMode          string
	Offline, Full     bool
	// FreeAfter keeps its cards busy for that many polls.
	FreeAfter int
	// Cards says what its machines really get.
	Cards CardFault
	// FailsToBoot accepts a boot and ends it in an error.
	FailsToBoot bool
	// Unreadable makes polls fail for it alone: with an error where a poll is for one zone, and otherwise with a malformed row.
	Unreadable bool
}

// Instance is a container on a host.
type Instance struct {
	ID, Name, Host string
	GPUs           int
	Status         string
	WithoutGPU     bool
	// Discount is the percentage that it is cheaper by.
	Discount int
	Image    string
	StopsAt  time.Time
	Spent    float64 // so far, in whole units
	// OffFor is how long it has been off when the market opens. Without it, its last stop is not known.
	OffFor time.Duration
	// ExtraDisk is the bytes of data disk beyond those that are free. CloneOf and Copy are set on a clone.
	ExtraDisk     int64
	CloneOf, Copy string
	CopiedAt      time.Time

	login                Login
	listedAt             time.Time
	startedAt, stoppedAt time.Time
	epoch                int // counts changes of status, so that a stale timer does nothing
}

// Billing reports whether the instance costs money now.
func (i Instance) Billing() bool {
	return slices.Contains([]string{"creating", "starting", "running"}, i.Status)
}

// Timing is how slow the market is.
type Timing struct {
	Listed time.Duration // from an order until the instance is in the list
	Boot   time.Duration
	Stop   time.Duration
}

// RealTiming is about what AutoDL has been seen to take.
var RealTiming = Timing{Listed: 12 * time.Second, Boot: 21 * time.Second, Stop: 7500 * time.Millisecond}

// FleetOptions set the market up.
type FleetOptions struct {
	Hosts     []Host
	Instances []Instance // already in the account; Status is shutdown or running
	Machines  Machines
	Timing    Timing
	// The next fields choose among readings of facts that are not known.
	ForgetNames  bool // an order's name is not stored
	PricePerCard bool // an instance's price is per card rather than for all
	// Surcharge is added to the price per GPU-hour once an instance exists.
	Surcharge int
	// PageSize caps a page below what the client asks for.
	PageSize int
	// SubAccount and Cloning are for AutoDL's console alone.
	SubAccount bool
	Cloning    Cloning
}

// Fleet is the hosts, instances and money of a market with fixed prices. A fake market serves its protocol in front of one.
// Its statuses are AutoDL's words, and its prices thousandths of the market's currency.
type Fleet struct {
	faults
	// These are the fake market's to set, before the first request. Until then they are AutoDL's.
	// diskLasts is how long a stopped instance is kept, or 0 for ever.
	diskLasts time.Duration
	// name makes an instance's id, and fit changes its machine before each boot. Either may be nil.
	name func(serial int) string
	fit  func(*Instance, *MachineSpec)

	mu        sync.Mutex
	options   FleetOptions
	hosts     []*Host
	instances []*Instance
	released  []Instance
	balance   int
	expired   bool
	serial    int
	polls     int
	timers    []*time.Timer
}

// newFleet opens a market whose account holds 100 of its currency.
func newFleet(options FleetOptions) *Fleet {
	m := &Fleet{options: options, balance: 100_000}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range options.Hosts {
		m.hosts = append(m.hosts, &host)
	}
	for _, instance := range options.Instances {
		m.instances = append(m.instances, &instance)
		if instance.Status == "running" {
			m.run(&instance)
		} else if instance.OffFor > 0 {
			instance.stoppedAt = time.Now().Add(-instance.OffFor)
			instance.startedAt = instance.stoppedAt.Add(-time.Hour)
		}
	}
	return m
}

// Close halts every machine.
func (m *Fleet) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, timer := range m.timers {
		timer.Stop()
	}
	for _, instance := range m.instances {
		instance.epoch++
		m.options.Machines.Halt(instance.ID)
	}
}

// Instances returns the account as the market knows it, listed yet or not.
func (m *Fleet) Instances() []Instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	instances := make([]Instance, len(m.instances))
	for i, instance := range m.instances {
		instances[i] = *instance
		instances[i].Spent += m.sinceBoot(instance)
	}
	return instances
}

// Released returns the instances that are gone, as they ended.
func (m *Fleet) Released() []Instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	return slices.Clone(m.released)
}

// Order is the account's owner renting one card by hand. It returns the instance's id.
func (m *Fleet) Order(host, name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.create(m.host(host), name, baseImages[0].id, 1).ID
}

// SetIdle sets the idle cards of a host, or of all hosts if id is empty.
func (m *Fleet) SetIdle(id string, idle int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range m.hosts {
		if id == "" || host.ID == id {
			host.Idle = idle
		}
	}
}

// SpoilFirstHost makes the first host [Host.Unreadable], or mends it.
func (m *Fleet) SpoilFirstHost(unreadable bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hosts[0].Unreadable = unreadable
}

// SetBalance sets the account's funds, in thousandths.
func (m *Fleet) SetBalance(balance int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.balance = balance
}

// ExpireToken makes every further call with the token fail.
func (m *Fleet) ExpireToken() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expired = true
}

// RenewToken undoes ExpireToken.
func (m *Fleet) RenewToken() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expired = false
}

// PowerOn is the account's owner at the web console.
func (m *Fleet) PowerOn(id string, withoutGPU bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.boot(m.instance(id), withoutGPU, "starting")
}

// Fail is a fault of the host, which ends a running instance.
func (m *Fleet) Fail(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if instance := m.instance(id); instance != nil && instance.Billing() {
		m.shutDownAs(instance, statusFailed)
	}
}

// Delete is the account's owner at the web console.
func (m *Fleet) Delete(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.terminate(m.instance(id))
}

// PowerOff is the account's owner at the web console, or the market itself.
func (m *Fleet) PowerOff(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if instance := m.instance(id); instance != nil && instance.Billing() {
		m.shutDown(instance)
	}
}

// SetUnhealthy has every host fail its market's health check, or pass it again.
func (m *Fleet) SetUnhealthy(unhealthy bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range m.hosts {
		host.Offline = unhealthy
	}
}

// SetTimer is the account's owner at the web console.
func (m *Fleet) SetTimer(id string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopAt(m.instance(id), at)
}
