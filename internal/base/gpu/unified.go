package gpu

import (
	"os"
	"strings"
)

// setProcesses notes a card's processes. listed is false if the driver would not tell.
// For a card with unified memory, such as a GB10, they and the system's memory stand in for the figures that the driver lacks.
func (c *Card) setProcesses(processes []Process, listed bool) {
	c.Processes = processes
	if !c.Unified || c.Fault != "" {
		return
	}
	c.MemoryTotalMiB, c.MemoryFreeMiB = systemMemory("MemTotal:"), systemMemory("MemAvailable:")
	// A Jetson reports no load, and its empty list of processes means nothing.
	if listed && c.LoadPercent != nil {
		c.MemoryUsedMiB = new(memoryOf(processes))
	}
}

// systemMemory returns a figure of /proc/meminfo in MiB, or nil.
func systemMemory(label string) *int {
	table, _ := os.ReadFile("/proc/meminfo") // without it the figure is unknown
	_, rest, _ := strings.Cut(string(table), label)
	kib := number(strings.TrimSpace(rest))
	if kib == nil {
		return nil
	}
	return new(*kib >> 10)
}
