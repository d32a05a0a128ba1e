package sandbox

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"time"
)

// This file decides who has each host. Its methods need m.mu held.

type vastHost struct {
	VastHost
	rival int  // someone else's bid
	taken bool // on demand, by someone else
}

// tick is the step by which a bid must beat another, in millionths.
const tick = 1000

const instanceKeyPrefix = "instance-key-"

func (m *Vast) host(id int) *vastHost {
	if i := slices.IndexFunc(m.hosts, func(h *vastHost) bool { return h.ID == id }); i >= 0 {
		return m.hosts[i]
	}
	return nil
}

func (m *Vast) instance(id string) *VastInstance {
	if i := slices.IndexFunc(m.instances, func(i *VastInstance) bool { return i.ID == id }); i >= 0 {
		return m.instances[i]
	}
	return nil
}

// holder returns the account's instance that has the host, if one does.
func (m *Vast) holder(host *vastHost) *VastInstance {
	if i := slices.IndexFunc(m.instances, func(i *VastInstance) bool { return i.Host == host.ID && i.Status != "stopped" }); i >= 0 {
		return m.instances[i]
	}
	return nil
}

// rentable reports whether a newcomer could have the host at some price.
func (m *Vast) rentable(host *vastHost) bool {
	holder := m.holder(host)
	busy := host.FreeAfter > 0 && m.polls <= host.FreeAfter
	return !host.taken && !busy && (holder == nil || holder.Spot && !holder.silent())
}

// minBid is the lowest bid, in millionths, that beats everyone but bidder, which may be nil.
func (m *Vast) minBid(host *vastHost, bidder *VastInstance) int {
	least := max(host.MinBid*1000, host.rival*1000+tick)
	if holder := m.holder(host); holder != nil && holder != bidder && holder.Spot {
		least = max(least, holder.rate+tick)
	}
	return least
}

// settle stops the instances that are outbid, and starts those that wait and can now have their hosts.
func (m *Vast) settle() {
	for _, instance := range m.instances {
		host := m.host(instance.Host)
		beaten := host.taken || instance.rate < m.minBid(host, instance)
		if instance.Spot && instance.Wanted && instance.Status != "stopped" && !instance.silent() && beaten {
			m.evict(instance)
		}
	}
	for _, instance := range m.instances {
		host := m.host(instance.Host)
		wins := m.rentable(host) && (!instance.Spot || instance.rate >= m.minBid(host, instance))
		if instance.Wanted && instance.Status == "stopped" && wins && m.balance > 0 && !m.closed {
			if holder := m.holder(host); holder != nil {
				m.evict(holder)
			}
			instance.outbid = false
			m.transition(instance, "loading", m.options.Timing.Boot, func() { m.run(instance) })
		}
	}
}

// evict gives no warning, and leaves the instance waiting.
func (m *Vast) evict(instance *VastInstance) {
	instance.outbid = instance.Wanted
	m.halt(instance, "stopped")
}

func (m *Vast) create(instance VastInstance) *VastInstance {
	host := m.host(instance.Host)
	m.serial++
	instance.ID = cmp.Or(instance.ID, strconv.Itoa(7_000_000+m.serial))
	instance.GPUs, instance.Status = cmp.Or(instance.GPUs, host.GPUs), cmp.Or(instance.Status, "stopped")
	instance.DiskGB, instance.runType = cmp.Or(instance.DiskGB, 10), cmp.Or(instance.runType, "ssh_direc ssh_proxy")
	instance.setRate(cmp.Or(instance.rate, instance.Price*1000, host.Price*1000))
	instance.key = instanceKeyPrefix + rand.Text()
	instance.createdAt, instance.meteredAt, instance.listedAt = time.Now(), time.Now(), time.Now().Add(m.options.Timing.Listed)
	m.instances = append(m.instances, &instance)
	return &instance
}

func (m *Vast) run(instance *VastInstance) {
	host := m.host(instance.Host)
	spec := MachineSpec{
		ID: instance.ID, Model: host.Model, GPUs: instance.GPUs, MemoryMiB: host.memoryMiB(), Cards: host.Cards,
		OnStart: instance.onStart, Env: []string{"CONTAINER_ID=" + instance.ID, "CONTAINER_API_KEY=" + instance.key},
		ShutDown: func() { m.PowerOff(instance.ID) },
		Authorized: func(publicKey string) bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return slices.Contains(instance.sshKeys, publicKey)
		},
	}
	if !host.FailsToBoot {
		var err error
		if instance.login, err = m.options.Machines.Boot(spec); err == nil {
			instance.Boots++
			instance.setStatus("running")
			return
		}
	}
	instance.setStatus("created")
}

// start leaves the rest to settle.
func (i *VastInstance) start() {
	i.Wanted = true
	if i.Status == "exited" {
		i.setStatus("stopped")
	}
}

func (m *Vast) stop(instance *VastInstance) {
	if instance.outbid && m.options.StopLeavesBid {
		return
	}
	instance.Wanted, instance.outbid = false, false
	switch {
	case instance.Status == "running":
		m.options.Machines.Halt(instance.ID)
		m.transition(instance, "stopping", m.options.Timing.Stop, func() { instance.setStatus("stopped") })
	case instance.Status != "stopping" && instance.Status != "stopped" && !instance.silent():
		m.halt(instance, "stopped")
	}
}

func (m *Vast) destroy(instance *VastInstance) {
	instance.Wanted = false
	m.halt(instance, "stopped")
	m.options.Machines.Erase(instance.ID)
	m.instances = slices.DeleteFunc(m.instances, func(i *VastInstance) bool { return i == instance })
	m.destroyed = append(m.destroyed, *instance)
}

func (m *Vast) halt(instance *VastInstance, status string) {
	m.options.Machines.Halt(instance.ID)
	instance.setStatus(status)
}

// transition shows a status for a while, then does the next thing unless something else came first.
func (m *Vast) transition(instance *VastInstance, status string, d time.Duration, next func()) {
	instance.setStatus(status)
	epoch := instance.epoch
	m.timers = append(m.timers, time.AfterFunc(d, func() {
		m.change(func() {
			if instance.epoch == epoch {
				next()
			}
		})
	}))
}

func (i *VastInstance) setStatus(status string) {
	i.meter()
	i.Status = status
	i.epoch++
}

func (i *VastInstance) setRate(millionths int) {
	i.meter()
	i.rate, i.Price = millionths, (millionths+500)/1000
}

func (i *VastInstance) meter() {
	if i.metered() {
		i.Spent += dollars(i.rate) * time.Since(i.meteredAt).Hours()
	}
	i.meteredAt = time.Now()
}

func dollars(millionths int) float64 { return float64(millionths) / 1e6 }
