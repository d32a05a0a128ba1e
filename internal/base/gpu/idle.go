package gpu

import (
	"regexp"
	"slices"
)

// DefaultMaxUsedMiB allows for a desktop or a monitoring tool whose processes are hidden.
const DefaultMaxUsedMiB = 1024

// unifiedMaxLoad is the load up to which a card with unified memory is idle. There a hidden process shows in no other figure.
const unifiedMaxLoad = 10

// Idleness says when a card counts as idle. A nil bound does not apply.
type Idleness struct {
	// MaxUsedMiB defaults to DefaultMaxUsedMiB, unless MinFreeMiB replaces it.
	MaxUsedMiB *int `json:"max_used_mib,omitempty"`
	MinFreeMiB *int `json:"min_free_mib,omitempty"`
	MaxLoad    *int `json:"max_load,omitempty"`
	MaxPowerW  *int `json:"max_power_w,omitempty"`
}

// Holds reports whether the card is idle now, for the user of that login name. A figure that is needed and unknown means no.
func (i Idleness) Holds(card Card, user string) bool {
	if card.Fault != "" || i.Lacks(card) != "" {
		return false
	}
	inTheWay := func(p Process) bool {
		excludes := card.Exclusive && !p.Graphics && !mpsServer.MatchString(p.Name)
		return excludes || p.IsWork() && (p.User == "" || p.User != user) && !i.shares()
	}
	if slices.ContainsFunc(card.Processes, inTheWay) {
		return false
	}
	maxUsed, maxLoad := i.maxUsed(), i.MaxLoad
	if card.Unified && card.LoadPercent != nil && maxLoad == nil && !i.shares() {
		maxLoad = new(unifiedMaxLoad)
	}
	littleUsed := maxUsed == nil || card.WorkMiB() < max(*maxUsed, 1)
	enoughFree := i.MinFreeMiB == nil || *card.MemoryFreeMiB >= *i.MinFreeMiB
	atMost := func(figure, bound *int) bool { return bound == nil || *figure <= *bound }
	return littleUsed && enoughFree && atMost(card.LoadPercent, maxLoad) && atMost(card.PowerW, i.MaxPowerW)
}

// Lacks returns nvidia-smi's name for a figure that the bounds need and the card does not report, or "".
func (i Idleness) Lacks(card Card) string {
	switch {
	case i.maxUsed() != nil && card.MemoryUsedMiB == nil:
		return "memory.used"
	case i.MinFreeMiB != nil && card.MemoryFreeMiB == nil:
		return "memory.free"
	case i.MaxLoad != nil && card.LoadPercent == nil:
		return "utilization.gpu"
	case i.MaxPowerW != nil && card.PowerW == nil:
		return "power.draw"
	}
	return ""
}

func (i Idleness) maxUsed() *int {
	if i.MaxUsedMiB == nil && i.MinFreeMiB == nil {
		return new(DefaultMaxUsedMiB)
	}
	return i.MaxUsedMiB
}

// shares reports whether the user has asked for more than an empty card's room, and so agrees to work beside others.
func (i Idleness) shares() bool { return i.maxUsed() == nil || *i.maxUsed() > DefaultMaxUsedMiB }

var (
	// desktopProgram matches those that drivers list with a compute context although they only draw: compositors,
	// remote desktops, and the GPU helpers of browsers and editors. Windows lists every program that has a window.
	desktopProgram = regexp.MustCompile(`(?i)(^|/)(xorg|xwayland|kwin_\w+|plasmashell|gnome-[\w-]+|mutter[\w-]*|cosmic-[\w-]+|sway|hyprland|nautilus|` +
		`xdg-desktop-portal[\w-]*|snapd-desktop-integration|nxnode\.bin|rustdesk|todesk\w*|sunloginclient|firefox|chrome|chromium|msedge|code)( |$)|--type=gpu-process|\.exe$`)
	// mpsServer stays on a card while it has no clients.
	mpsServer = regexp.MustCompile(`(^|/)nvidia-cuda-mps-server$`)
	// python is a job even if it only draws, as a simulator for reinforcement learning does.
	python = regexp.MustCompile(`(?i)(^|[/\\])python[\d.]*(\.exe)?( |$)`)
)

// IsWork reports whether the process is someone's job, and not part of a desktop or of the driver.
// One that only draws is a job if it is large, as a renderer or a driving simulator is.
func (p Process) IsWork() bool {
	switch {
	case python.MatchString(p.Name):
		return true
	case desktopProgram.MatchString(p.Name), mpsServer.MatchString(p.Name):
		return false
	}
	return !p.Graphics || p.MemoryMiB != nil && *p.MemoryMiB >= DefaultMaxUsedMiB
}

// WorkMiB is the memory in use that is not known to be a desktop's or the driver's. It is 0 if the card does not report its memory.
func (c Card) WorkMiB() int {
	if c.MemoryUsedMiB == nil {
		return 0
	}
	desktop := memoryOf(slices.DeleteFunc(slices.Clone(c.Processes), Process.IsWork))
	return max(*c.MemoryUsedMiB-min(desktop, c.maxDesktopMiB()), 0)
}

// maxDesktopMiB is half of the card. Graphics that take more are a game or a renderer.
func (c Card) maxDesktopMiB() int {
	if c.MemoryTotalMiB == nil {
		return 0
	}
	return *c.MemoryTotalMiB / 2
}

func memoryOf(processes []Process) (mib int) {
	for _, p := range processes {
		if p.MemoryMiB != nil {
			mib += *p.MemoryMiB
		}
	}
	return mib
}
