package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// This file has an instance's life, for the fake markets. Its methods need m.mu held.

func (m *Fleet) host(id string) *Host {
	if i := slices.IndexFunc(m.hosts, func(h *Host) bool { return h.ID == id }); i >= 0 {
		return m.hosts[i]
	}
	return nil
}

func (m *Fleet) instance(id string) *Instance {
	if i := slices.IndexFunc(m.instances, func(i *Instance) bool { return i.ID == id }); i >= 0 {
		return m.instances[i]
	}
	return nil
}

// wipe releases the instances that have been off for too long.
func (m *Fleet) wipe() {
	for _, instance := range slices.Clone(m.instances) {
		if instance.off() && !instance.stoppedAt.IsZero() && m.diskLasts > 0 && time.Since(instance.stoppedAt) >= m.diskLasts {
			m.release(instance)
		}
	}
}

func (m *Fleet) release(instance *Instance) {
	m.instances = slices.DeleteFunc(m.instances, func(i *Instance) bool { return i == instance })
	m.released = append(m.released, *instance)
	m.options.Machines.Erase(instance.ID)
}

func (m *Fleet) idle(host *Host) int {
	if m.polls <= host.FreeAfter && host.FreeAfter > 0 {
		return 0
	}
	return host.Idle
}

func (m *Fleet) after(d time.Duration, do func()) {
	m.timers = append(m.timers, time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		do()
	}))
}

// transition shows a status for a while, then does the next thing unless something else came first.
func (m *Fleet) transition(instance *Instance, status string, d time.Duration, next func()) {
	instance.Status = status
	instance.epoch++
	epoch := instance.epoch
	m.after(d, func() {
		if instance.epoch == epoch {
			next()
		}
	})
}

func (m *Fleet) create(host *Host, name, image string, gpus int) *Instance {
	m.serial++
	instance := &Instance{
		ID: fmt.Sprintf("%s-%08x", host.ID, 0x5eed0000+m.serial), Host: host.ID, GPUs: gpus, Image: image,
		listedAt: time.Now().Add(m.options.Timing.Listed),
	}
	if m.name != nil {
		instance.ID = m.name(m.serial)
	}
	if !m.options.ForgetNames {
		instance.Name = name
	}
	m.instances = append(m.instances, instance)
	m.boot(instance, false, "creating")
	return instance
}

func (m *Fleet) boot(instance *Instance, withoutGPU bool, status string) {
	instance.WithoutGPU = withoutGPU
	m.takeCards(instance, 1)
	m.transition(instance, status, m.options.Timing.Boot, func() { m.run(instance) })
}

func (m *Fleet) run(instance *Instance) {
	host := m.host(instance.Host)
	spec := MachineSpec{ID: instance.ID, Model: host.Model, MemoryMiB: cmp.Or(host.MemoryGiB, memoryGiB(host.Model)) * 1024, Cards: host.Cards}
	if !instance.WithoutGPU {
		spec.GPUs = instance.GPUs
	}
	spec.ShutDown = func() { m.PowerOff(instance.ID) }
	if m.fit != nil {
		m.fit(instance, &spec)
	}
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

// sinceBoot is what a running instance has cost since it came up, in whole units.
func (m *Fleet) sinceBoot(instance *Instance) float64 {
	if instance.Status != "running" {
		return 0
	}
	price := (m.host(instance.Host).Price + m.options.Surcharge) * instance.GPUs * (100 - instance.Discount) / 100
	if instance.WithoutGPU {
		price = priceWithoutGPU
	}
	return float64(price) / 1000 * time.Since(instance.startedAt).Hours()
}

// statusFailed is AutoDL's word for an instance that a fault has ended.
const statusFailed = "shutdown_by_running_error"

func (m *Fleet) shutDown(instance *Instance) { m.shutDownAs(instance, "shutdown") }

func (m *Fleet) shutDownAs(instance *Instance, status string) {
	instance.Spent += m.sinceBoot(instance)
	m.options.Machines.Halt(instance.ID)
	instance.stoppedAt = time.Now()
	m.transition(instance, "shutting_down", m.options.Timing.Stop, func() {
		m.takeCards(instance, -1)
		instance.Status = status
	})
}

// terminate stops an instance and then deletes it.
func (m *Fleet) terminate(instance *Instance) {
	switch {
	case instance.off():
		m.release(instance)
		return
	case instance.Billing():
		instance.Spent += m.sinceBoot(instance)
		m.options.Machines.Halt(instance.ID)
		instance.stoppedAt = time.Now()
	}
	m.transition(instance, "shutting_down", m.options.Timing.Stop, func() {
		m.takeCards(instance, -1)
		instance.Status = "shutdown"
		m.release(instance)
	})
}

// stopAt sets the instance's timer. The zero time clears it.
func (m *Fleet) stopAt(instance *Instance, at time.Time) {
	instance.StopsAt = at
	if at.IsZero() {
		return
	}
	m.after(time.Until(at), func() {
		if instance.StopsAt.Equal(at) {
			instance.StopsAt = time.Time{}
			if instance.Billing() {
				m.shutDown(instance)
			}
		}
	})
}

func (i *Instance) off() bool { return !i.Billing() && i.Status != "shutting_down" }

// listed reports whether the market's API knows of the instance yet.
func (i *Instance) listed() bool { return !time.Now().Before(i.listedAt) }

func (m *Fleet) takeCards(instance *Instance, sign int) {
	if !instance.WithoutGPU {
		m.host(instance.Host).Idle -= sign * instance.GPUs
	}
}
