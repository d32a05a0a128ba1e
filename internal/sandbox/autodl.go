// Package sandbox is a stand-in for the outside world: markets that speak the protocols of AutoDL
// and Vast.ai with their traps, machines reached over SSH on loopback, a bucket and a chat webhook.
// It shares no code with the drivers, so that a misreading in one shows against the other.
package sandbox

import (
	"encoding/base64"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Token is the account token that the stand-in markets accept.
const Token = "sandbox-token"

// diskLasts is how long an instance may be off before it is wiped.
const diskLasts = 15 * 24 * time.Hour

// priceWithoutGPU is in thousandths of a yuan an hour.
const priceWithoutGPU = 100

// Host is a server on the stand-in market.
type Host struct {
	ID, Region, Model string
	Total, Idle       int
	Price             int    // thousandths of a yuan per GPU-hour
	CUDA              string // default 12.8
	RentMode          string
	Offline, Full     bool
	// FreeAfter keeps its cards busy for that many looks.
	FreeAfter int
	// Cards says what its machines really get.
	Cards CardFault
	// FailsToBoot accepts a boot and ends it in an error.
	FailsToBoot bool
}

// Instance is a container on a host.
type Instance struct {
	ID, Name, Host string
	GPUs           int
	Status         string
	WithoutGPU     bool
	Image          string
	StopsAt        time.Time
	Spent          float64 // yuan so far
	// OffFor is how long it has been off when the market opens. Without it, its last stop is not known.
	OffFor time.Duration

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

// AutoDLOptions set the market up.
type AutoDLOptions struct {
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
}

// AutoDL is the stand-in market. It is an [net/http.Handler].
type AutoDL struct {
	faults

	mu        sync.Mutex
	options   AutoDLOptions
	hosts     []*Host
	instances []*Instance
	released  []Instance
	balance   int
	expired   bool
	logins    map[string]time.Time // when each ends
	serial    int
	looks     int
	timers    []*time.Timer
}

// NewAutoDL opens a market whose account holds ¥100.
func NewAutoDL(options AutoDLOptions) *AutoDL {
	m := &AutoDL{options: options, balance: 100_000, logins: map[string]time.Time{}}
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
func (m *AutoDL) Close() {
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
func (m *AutoDL) Instances() []Instance {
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
func (m *AutoDL) Released() []Instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wipe()
	return slices.Clone(m.released)
}

// Order is the account's owner renting one card by hand. It returns the instance's id.
func (m *AutoDL) Order(host, name string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.create(m.host(host), name, baseImages[0].id, 1).ID
}

// SetIdle sets the idle cards of a host, or of all hosts if id is empty.
func (m *AutoDL) SetIdle(id string, idle int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range m.hosts {
		if id == "" || host.ID == id {
			host.Idle = idle
		}
	}
}

// SetBalance sets the account's funds, in thousandths of a yuan.
func (m *AutoDL) SetBalance(balance int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.balance = balance
}

// LogIn returns another token, a JWT like the browser's, which works for that long.
func (m *AutoDL) LogIn(lasts time.Duration) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	encode, ends := base64.RawURLEncoding.EncodeToString, time.Now().Add(lasts)
	token := encode([]byte(`{"typ":"JWT"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, ends.Unix())) + "." + Token
	m.logins[token] = ends
	return token
}

// ExpireToken makes every further call with the token fail.
func (m *AutoDL) ExpireToken() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expired = true
}

// PowerOn and PowerOff are the account's owner at the web console, or the market itself.
func (m *AutoDL) PowerOn(id string, withoutGPU bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.boot(m.instance(id), withoutGPU, "starting")
}

// PowerOff is described at PowerOn.
func (m *AutoDL) PowerOff(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if instance := m.instance(id); instance != nil && instance.Billing() {
		m.shutDown(instance)
	}
}

// The methods below need m.mu held.

func (m *AutoDL) host(id string) *Host {
	if i := slices.IndexFunc(m.hosts, func(h *Host) bool { return h.ID == id }); i >= 0 {
		return m.hosts[i]
	}
	return nil
}

func (m *AutoDL) instance(id string) *Instance {
	if i := slices.IndexFunc(m.instances, func(i *Instance) bool { return i.ID == id }); i >= 0 {
		return m.instances[i]
	}
	return nil
}

func (m *AutoDL) accepts(token string) bool {
	return !m.expired && (token == Token || time.Now().Before(m.logins[token]))
}

// wipe releases the instances that have been off for too long.
func (m *AutoDL) wipe() {
	for _, instance := range slices.Clone(m.instances) {
		if instance.off() && !instance.stoppedAt.IsZero() && time.Since(instance.stoppedAt) >= diskLasts {
			m.release(instance)
		}
	}
}

func (m *AutoDL) release(instance *Instance) {
	m.instances = slices.DeleteFunc(m.instances, func(i *Instance) bool { return i == instance })
	m.released = append(m.released, *instance)
	m.options.Machines.Erase(instance.ID)
}

func (m *AutoDL) idle(host *Host) int {
	if m.looks <= host.FreeAfter && host.FreeAfter > 0 {
		return 0
	}
	return host.Idle
}

func (m *AutoDL) after(d time.Duration, do func()) {
	m.timers = append(m.timers, time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		do()
	}))
}

// transition shows a status for a while, then does the next thing unless something else came first.
func (m *AutoDL) transition(instance *Instance, status string, d time.Duration, next func()) {
	instance.Status = status
	instance.epoch++
	epoch := instance.epoch
	m.after(d, func() {
		if instance.epoch == epoch {
			next()
		}
	})
}

func (m *AutoDL) create(host *Host, name, image string, gpus int) *Instance {
	m.serial++
	instance := &Instance{
		ID: fmt.Sprintf("%s-%08x", host.ID, 0x5eed0000+m.serial), Host: host.ID, GPUs: gpus, Image: image,
		listedAt: time.Now().Add(m.options.Timing.Listed),
	}
	if !m.options.ForgetNames {
		instance.Name = name
	}
	m.instances = append(m.instances, instance)
	m.boot(instance, false, "creating")
	return instance
}

func (m *AutoDL) boot(instance *Instance, withoutGPU bool, status string) {
	instance.WithoutGPU = withoutGPU
	m.takeCards(instance, 1)
	m.transition(instance, status, m.options.Timing.Boot, func() { m.run(instance) })
}

func (m *AutoDL) run(instance *Instance) {
	host := m.host(instance.Host)
	spec := MachineSpec{ID: instance.ID, Model: host.Model, MemoryMiB: memoryGiB(host.Model) * 1024, Cards: host.Cards}
	if !instance.WithoutGPU {
		spec.GPUs = instance.GPUs
	}
	spec.ShutDown = func() { m.PowerOff(instance.ID) }
	if !host.FailsToBoot {
		var err error
		if instance.login, err = m.options.Machines.Boot(spec); err == nil {
			instance.Status, instance.startedAt = "running", time.Now()
			return
		}
	}
	m.takeCards(instance, -1)
	instance.Status, instance.stoppedAt = "shutdown_by_starting_error", time.Now()
}

// sinceBoot is what a running instance has cost since it came up, in yuan.
func (m *AutoDL) sinceBoot(instance *Instance) float64 {
	if instance.Status != "running" {
		return 0
	}
	price := (m.host(instance.Host).Price + m.options.Surcharge) * instance.GPUs
	if instance.WithoutGPU {
		price = priceWithoutGPU
	}
	return float64(price) / 1000 * time.Since(instance.startedAt).Hours()
}

func (m *AutoDL) shutDown(instance *Instance) {
	instance.Spent += m.sinceBoot(instance)
	m.options.Machines.Halt(instance.ID)
	instance.stoppedAt = time.Now()
	m.transition(instance, "shutting_down", m.options.Timing.Stop, func() {
		m.takeCards(instance, -1)
		instance.Status = "shutdown"
	})
}

func (m *AutoDL) takeCards(instance *Instance, sign int) {
	if !instance.WithoutGPU {
		m.host(instance.Host).Idle -= sign * instance.GPUs
	}
}
