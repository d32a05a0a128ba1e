package gpu

import (
	"cmp"
	"slices"
	"time"
)

// DefaultMaxUsedMiB allows for a desktop or a monitoring tool.
const DefaultMaxUsedMiB = 1024

// Idleness says when a card counts as idle. A nil bound does not apply.
type Idleness struct {
	// MaxUsedMiB defaults to DefaultMaxUsedMiB, unless MinFreeMiB replaces it.
	MaxUsedMiB *int `json:"max_used_mib,omitempty"`
	MinFreeMiB *int `json:"min_free_mib,omitempty"`
	MaxLoad    *int `json:"max_load,omitempty"`
	MaxPowerW  *int `json:"max_power_w,omitempty"`
}

// Holds reports whether the card is idle now. A figure that is needed and unknown means no.
func (i Idleness) Holds(card Card) bool {
	atMost := func(figure, bound *int) bool { return bound == nil || figure != nil && *figure <= *bound }
	maxUsed := i.MaxUsedMiB
	if maxUsed == nil && i.MinFreeMiB == nil {
		maxUsed = new(DefaultMaxUsedMiB)
	}
	littleUsed := maxUsed == nil || card.MemoryUsedMiB != nil && *card.MemoryUsedMiB < max(*maxUsed, 1)
	enoughFree := i.MinFreeMiB == nil || card.MemoryFreeMiB != nil && *card.MemoryFreeMiB >= *i.MinFreeMiB
	quiet := atMost(card.LoadPercent, i.MaxLoad) && atMost(card.PowerW, i.MaxPowerW)
	return card.Fault == "" && littleUsed && enoughFree && quiet
}

// Want is a request for cards.
type Want struct {
	Min int `json:"min"`
	Max int `json:"max"` // 0 takes all that are free
	// Types, best first, MinMemory, in bytes, and Devices narrow the choice.
	MinMemory int64    `json:"min_memory,omitempty"`
	Types     []string `json:"types,omitempty"`
	Devices   []int    `json:"devices,omitempty"`
	Idleness
	// Settle is how long a card must have been idle.
	Settle   time.Duration `json:"settle"`
	Priority int           `json:"priority,omitempty"`
}

// Eligible returns the cards that could ever serve, best first.
func (w Want) Eligible(cards []Card) []Card {
	rank := func(card Card) int {
		if len(w.Types) == 0 {
			return 0
		}
		return slices.IndexFunc(w.Types, func(typed string) bool { return len(Match(typed, []string{card.Name})) > 0 })
	}
	eligible := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool {
		tooSmall := w.MinFreeMiB != nil && card.MemoryTotalMiB != nil && *card.MemoryTotalMiB < *w.MinFreeMiB
		if w.MinMemory > 0 {
			tooSmall = tooSmall || card.MemoryTotalMiB == nil || !Enough(int64(*card.MemoryTotalMiB)<<20, w.MinMemory)
		}
		otherDevice := len(w.Devices) > 0 && !slices.Contains(w.Devices, card.Index)
		return card.Fault != "" || tooSmall || rank(card) < 0 || otherDevice
	})
	slices.SortStableFunc(eligible, func(a, b Card) int { return cmp.Compare(rank(a), rank(b)) })
	return eligible
}
