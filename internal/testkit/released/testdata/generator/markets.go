package sandbox

import (
	"os"
	"strconv"
	"time"
)

// firstSerial keeps the ids in a snapshot apart from those that a market gives out once it is opened again.
var firstSerial, _ = strconv.Atoi(os.Getenv("SNIPE_FIRST_SERIAL"))

// Snapshot returns what opens the fleet again as it is now. An instance that is on its way up or down has arrived.
func (m *Fleet) Snapshot(booted time.Time) (hosts []Host, instances []Instance) {
	for _, instance := range m.Instances() {
		if instance.Billing() {
			instance.Status = "running"
		} else {
			instance.Status, instance.OffFor = "shutdown", 0
		}
		if instance.Copy != "" && instance.CopiedAt.IsZero() {
			instance.CopiedAt = booted
		}
		instances = append(instances, instance)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, host := range m.hosts {
		hosts = append(hosts, *host)
	}
	return hosts, instances
}

// Snapshot is [Fleet.Snapshot] for Vast.ai.
func (m *Vast) Snapshot() (hosts []VastHost, instances []VastInstance, rivals map[int]int) {
	for _, instance := range m.Instances() {
		if instance.Billing() {
			instance.Status = "running"
		} else {
			instance.Status = "stopped"
		}
		instances = append(instances, instance)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	rivals = map[int]int{}
	for _, host := range m.hosts {
		hosts = append(hosts, host.VastHost)
		if host.rival > 0 {
			rivals[host.ID] = host.rival
		}
	}
	return hosts, instances, rivals
}
