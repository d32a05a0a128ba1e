package bidding

import (
	"slices"
	"time"
)

// Spell is a stretch of time during which spot could be had, or could not.
type Spell struct {
	Available bool          `json:"available"`
	Length    time.Duration `json:"length_ns"`
}

// Planner is snipe's own policy for a job with a deadline. The zero value has seen nothing yet.
// It is for one goroutine.
type Planner struct {
	spells []Spell
}

// NewPlanner returns a planner that has seen these spells, oldest first: its own
// [Planner.Spells] from before a crash, or the market's history. The last is taken to go on.
func NewPlanner(past []Spell) *Planner {
	p := new(Planner)
	for _, spell := range past {
		p.Observe(spell.Available, spell.Length)
	}
	return p
}

// Observe records that spot was available, or was not, for the time that has just passed.
func (p *Planner) Observe(available bool, passed time.Duration) {
	if passed <= 0 {
		return
	}
	if last := len(p.spells) - 1; last >= 0 && p.spells[last].Available == available {
		p.spells[last].Length += passed
		return
	}
	p.spells = append(p.spells, Spell{available, passed})
}

// Spells returns what has been seen, oldest first.
func (p *Planner) Spells() []Spell { return slices.Clone(p.spells) }

// Decide says what the job should be on from now. It is cheap enough to ask every few seconds.
func (p *Planner) Decide(s Situation) Move { return UniformProgress(s) }
