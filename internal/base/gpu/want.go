package gpu

import (
	"cmp"
	"slices"
	"time"
)

// Want is a request for cards.
type Want struct {
	Min int `json:"min"`
	Max int `json:"max"` // 0 takes all that are free
	// Types, best first, MinMemory, in bytes, and Devices narrow the choice.
	MinMemory int64    `json:"min_memory,omitempty"`
	Types     []string `json:"types,omitempty"`
	Devices   []int    `json:"devices,omitempty"`
	// Visible is the CUDA_VISIBLE_DEVICES of the one who asks, if that is set. It narrows the choice too.
	Visible *string `json:"visible,omitempty"`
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
		return slices.IndexFunc(w.Types, card.Is)
	}
	eligible := slices.DeleteFunc(slices.Clone(cards), func(card Card) bool {
		tooSmall := w.MinFreeMiB != nil && card.MemoryTotalMiB != nil && *card.MemoryTotalMiB < *w.MinFreeMiB
		if w.MinMemory > 0 {
			tooSmall = tooSmall || card.MemoryTotalMiB == nil || !Enough(int64(*card.MemoryTotalMiB)<<20, w.MinMemory)
		}
		return card.Fault != "" || tooSmall || rank(card) < 0 || w.position(card) < 0
	})
	w.Sort(eligible)
	slices.SortStableFunc(eligible, func(a, b Card) int { return cmp.Compare(rank(a), rank(b)) })
	return eligible
}

// Sort puts cards in the order of Devices, or else of Visible, or else of their indices.
func (w Want) Sort(cards []Card) {
	slices.SortFunc(cards, func(a, b Card) int { return cmp.Compare(w.position(a), w.position(b)) })
}

// position returns a card's place in that order, or -1 if Devices or Visible leaves it out.
func (w Want) position(card Card) int {
	at := card.Index
	if w.Visible != nil {
		at = slices.IndexFunc(ParseDevices(*w.Visible), card.IsCalled)
	}
	if len(w.Devices) > 0 && at >= 0 {
		at = slices.Index(w.Devices, card.Index)
	}
	return at
}
