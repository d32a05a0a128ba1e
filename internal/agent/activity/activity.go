// Package activity finds out whether anything or anybody is using a machine.
package activity

import (
	"strconv"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
)

// Source says whose doing a sign is.
type Source int

// The sources.
const (
	// Person is a login, or work that was started from one.
	Person Source = iota
	// Job is one of the processes of a job that snipe runs.
	Job
	// Cards is a GPU's load, whose owner a container cannot see.
	Cards
	// Ambient is the machine's own services and its network, which also carry snipe's transfers.
	Ambient
)

// Sign is a use, and whose it is.
type Sign struct {
	protocol.Use
	Source Source
}

func sign(kind protocol.UseKind, what string, source Source) Sign {
	return Sign{protocol.Use{Kind: kind, What: what}, source}
}

// Sensor watches all of a machine but its cards. It leaves snipe's own processes out.
type Sensor interface {
	// Read returns what is open now, and what has happened since the last call.
	Read() []Sign
	// Warn shows a text on the terminals of those who are logged in.
	Warn(text string)
}

const (
	// IdleLoad is the load, in percent, up to which a card does no work.
	IdleLoad = 2
	// programMiB is the least memory that a program takes on a card. Without one, its load can read 100 % all the same.
	programMiB = 200
)

// CardWorks reports whether a card is known to be working. emptyMiB is the memory that it had in use before any job.
func CardWorks(card gpu.Card, emptyMiB int) bool {
	return !isEmpty(card, emptyMiB) && card.LoadPercent != nil && *card.LoadPercent > IdleLoad
}

func isEmpty(card gpu.Card, emptyMiB int) bool {
	return card.MemoryUsedMiB != nil && *card.MemoryUsedMiB < emptyMiB+programMiB
}

// OfCards returns the signs in a reading of the cards. emptyMiB is by index, as for [CardWorks].
// Unless it is nil, a card that it lacks was not rented, and may be another tenant's.
// Memory alone is no work: an idle notebook keeps its memory.
func OfCards(reading gpu.Reading, err error, emptyMiB map[int]int) (signs []Sign) {
	unknown := sign(protocol.UseUnknown, "GPU", Cards)
	if err != nil {
		return []Sign{unknown}
	}
	for _, card := range reading.Cards {
		empty, rented := emptyMiB[card.Index]
		switch {
		case emptyMiB != nil && !rented:
		case CardWorks(card, empty):
			signs = append(signs, sign(protocol.UseGPU, strconv.Itoa(card.Index), Cards))
		case card.LoadPercent == nil && !isEmpty(card, empty):
			signs = append(signs, unknown)
		}
	}
	return signs
}
