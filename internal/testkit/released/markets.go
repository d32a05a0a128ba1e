package released

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// Markets are the fake markets of a snapshot. No agent runs on their machines, as if each had been killed.
type Markets struct {
	// Booted is when the instances that are on were started.
	Booted time.Time `json:"booted"`
	// Provider speaks for Hosts and Instances, if AutoDL does not.
	Provider      string                 `json:"provider,omitempty"`
	Hosts         []sandbox.Host         `json:"hosts,omitempty"`
	Instances     []sandbox.Instance     `json:"instances,omitempty"`
	VastHosts     []sandbox.VastHost     `json:"vast_hosts,omitempty"`
	VastInstances []sandbox.VastInstance `json:"vast_instances,omitempty"`
	// Rivals are other people's bids, by host.
	Rivals map[int]int `json:"rivals,omitempty"`
}

// Open opens the markets, which the caller closes and adds its chat and bucket to. It needs a virtual clock, which it moves on to now.
func (m Markets) Open(machines sandbox.Machines, now time.Time) sandbox.Parts {
	time.Sleep(time.Until(m.Booted))
	parts := sandbox.Parts{
		AutoDL: sandbox.NewAutoDL(sandbox.FleetOptions{Hosts: m.Hosts, Instances: m.Instances, Machines: machines, Timing: sandbox.RealTiming}),
		Vast:   sandbox.NewVast(sandbox.VastOptions{Hosts: m.VastHosts, Instances: m.VastInstances, Machines: machines, Timing: sandbox.RealTiming}),
	}
	if m.Provider != "" {
		parts.FakeMarket = sandbox.FakeMarketOf(m.Provider)
	}
	for host, bid := range m.Rivals {
		parts.Vast.Rival(host, bid)
	}
	time.Sleep(time.Until(now))
	return parts
}

// Billing counts the instances that are on.
func Billing(parts sandbox.Parts) (count int) {
	for _, instance := range parts.AutoDL.Instances() {
		if instance.Billing() {
			count++
		}
	}
	for _, instance := range parts.Vast.Instances() {
		if instance.Billing() {
			count++
		}
	}
	return count
}
