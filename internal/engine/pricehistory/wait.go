package pricehistory

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Wait is the mean time until cards are in stock, in whole slots: a slot in which any poll found some has none.
type Wait struct {
	Mean event.Seconds `json:"seconds"`
	// AtLeast is set if the longest wait was not watched to its end.
	AtLeast bool `json:"at_least"`
}

// spell is how many slots on end were watched without a card. It is cut if the watching ended before the wait did.
type spell struct {
	slots int
	cut   bool
}

// spellsOf returns the wait that began at each slot.
func spellsOf(slots []ledger.Slot) []spell {
	spells := make([]spell, len(slots))
	for i, slot := range slices.Backward(slots) {
		switch {
		case slot.Stocked > 0:
		case i+1 < len(slots) && slots[i+1].Start.Sub(slot.Start) == ledger.SlotLength:
			spells[i] = spell{spells[i+1].slots + 1, spells[i+1].cut}
		default:
			spells[i] = spell{1, true}
		}
	}
	return spells
}

// meanWait is the area under the Kaplan-Meier curve: a wait that was cut counts for as long as it was watched, and no further.
func meanWait(spells []spell) Wait {
	longest := slices.MaxFunc(spells, func(a, b spell) int { return a.slots - b.slots }).slots
	ended, cut := make([]int, longest+1), make([]int, longest+1)
	for _, s := range spells {
		if s.cut {
			cut[s.slots]++
		} else {
			ended[s.slots]++
		}
	}
	waiting, mean, watched := 1.0, 0.0, len(spells)
	for i := range ended {
		watched -= cut[i]
		if watched == 0 {
			break
		}
		waiting *= 1 - float64(ended[i])/float64(watched)
		mean, watched = mean+waiting, watched-ended[i]
	}
	return Wait{event.SecondsOf(time.Duration(mean * float64(ledger.SlotLength)).Round(time.Second)), waiting > 0}
}

func (w Wait) String() string {
	mean := w.Mean.Duration().Round(time.Minute)
	switch {
	case w.AtLeast:
		return ">" + msg.Format(mean)
	case mean < ledger.SlotLength:
		return "<" + msg.Format(ledger.SlotLength)
	}
	return msg.Format(mean)
}
