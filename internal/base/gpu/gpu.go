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

	// Unified is set if the card has no memory of its own. The total and the free memory are then the system's, and the used is its processes'.
	Unified bool `json:"unified,omitempty"`
	// Exclusive is set if its compute mode admits one process at a time.
	Exclusive bool `json:"exclusive,omitempty"`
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
	// Name is its program's path or name, and User its owner's login name. Either is empty if it is not known.
	Name string `json:"name,omitempty"`
	User string `json:"user,omitempty"`
	// Graphics is set if it only draws, and has no compute context.
	Graphics bool `json:"graphics,omitempty"`
}

// IsSliced reports whether the card is split into MIG slices. That is no fault for one who is given a slice.
func (c Card) IsSliced() bool { return c.Fault == faultMIG }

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

// ParseDevices returns the names in a value of CUDA_VISIBLE_DEVICES. CUDA stops reading at anything that names no whole card, such as -1.
func ParseDevices(devices string) (names []string) {
	for name := range strings.SplitSeq(devices, ",") {
		name = strings.TrimSpace(name)
		if _, err := strconv.ParseUint(name, 10, 16); err != nil && !strings.HasPrefix(name, "GPU-") {
			break
		}
		names = append(names, name)
	}
	return names
}

// IsCalled reports whether one of those names is the card's: its index, or the start of its UUID.
func (c Card) IsCalled(name string) bool {
	return name == strconv.Itoa(c.Index) || strings.HasPrefix(name, "GPU-") && strings.HasPrefix(c.UUID, name)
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
	faultMode  = "its compute mode is Prohibited"
)

// slowdownBits are the clock event reasons that mean trouble: hardware slowdown, heat and power brake.
const slowdownBits = 0x8 | 0x40 | 0x80

// readTimeout allows for a driver that has to wake eight cards first.
const readTimeout = 45 * time.Second

// ReaderEnv is the variable that, set to nvidia-smi, keeps NVML from being tried.
const ReaderEnv = "SNIPE_GPU_READER"
