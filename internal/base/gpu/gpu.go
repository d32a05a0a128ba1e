// Package gpu reads a machine's NVIDIA cards and judges whether they are fit for a job.
package gpu

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Card is one GPU at one moment. A nil figure is unknown, which is not zero.
type Card struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid,omitempty"`
	Name  string `json:"name"`

	MemoryTotalMiB *int `json:"memory_total_mib"`
	// MemoryUsedMiB leaves out what the driver reserves for itself.
	MemoryUsedMiB *int `json:"memory_used_mib"`
	MemoryFreeMiB *int `json:"memory_free_mib"`
	LoadPercent   *int `json:"load_percent"`
	TemperatureC  *int `json:"temperature_c"`
	PowerW        *int `json:"power_w"`

	// Slowed is set while the hardware holds its own clocks down for heat or power.
	Slowed bool `json:"slowed,omitempty"`
	// Fault is why the card cannot be trusted with a job, in the driver's terms.
	Fault string `json:"fault,omitempty"`
	// Processes is filled only on request. An empty list proves nothing: containers hide them.
	Processes []Process `json:"processes,omitempty"`
}

// Process uses a card. In a container its id is the host's, so it is never signalled.
type Process struct {
	PID       int  `json:"pid"`
	MemoryMiB *int `json:"memory_mib"`
}

// Key identifies the card on its machine.
func (c Card) Key() string {
	if c.UUID == "" {
		return strconv.Itoa(c.Index)
	}
	return strconv.Itoa(c.Index) + "/" + c.UUID // virtual cards can share a UUID
}

// Devices returns the chosen cards as CUDA_VISIBLE_DEVICES. Indices are used because some frameworks
// crash on UUIDs, unless a card is gone: how CUDA numbers the rest then is not known.
func Devices(chosen, all []Card) string {
	gone := slices.ContainsFunc(all, func(c Card) bool { return c.Fault != "" && c.MemoryTotalMiB == nil })
	names := make([]string, len(chosen))
	for i, card := range chosen {
		names[i] = strconv.Itoa(card.Index)
		if gone && card.UUID != "" {
			names[i] = card.UUID
		}
	}
	return strings.Join(names, ",")
}

// Reading is all of a machine's cards, in PCI bus order.
type Reading struct {
	Source string `json:"source"` // nvml or nvidia-smi
	Cards  []Card `json:"cards"`
}

// The faults that both readers find.
const (
	faultECC   = "uncorrected ECC errors"
	faultRemap = "memory row remapping failed"
	faultMIG   = "split into MIG slices"
)

// slowdownBits are the clock event reasons that mean trouble: hardware slowdown, heat and power brake.
const slowdownBits = 0x8 | 0x40 | 0x80

// readTimeout allows for a driver that has to wake eight cards first.
const readTimeout = 45 * time.Second

// ReaderEnv is the variable that, set to nvidia-smi, keeps NVML from being tried.
const ReaderEnv = "SNIPE_GPU_READER"
