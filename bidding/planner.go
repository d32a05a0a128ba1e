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

// Planner is snipe's own policy for a job with a deadline. It learns how long spells last, and spends the job's
// slack where that is expected to save most. The zero value has seen nothing yet. It is for one goroutine.
type Planner struct {
	spells []Spell
	book   *playbook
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
// It leaves on-demand only for spot. Asked at least once every [Situation.Step], it meets any deadline that on-demand could have met at the start.
func (p *Planner) Decide(s Situation) Move {
	switch {
	case !s.canGamble() && s.On == Wait:
		return UseOnDemand
	case !s.canGamble(), s.WorkLeft <= 0:
		return s.On
	case s.On == UseSpot && (s.priceRatio()-1)*s.WorkLeft.Hours() > s.Changeover.Hours():
		return UseOnDemand // spot has become the dearer one
	case s.On == UseSpot, s.On == UseOnDemand && (!s.SpotAvailable || s.OnFor < s.Changeover):
		return s.On
	}
	if p.book == nil || !p.book.fits(s) || len(p.spells) > p.book.spells+p.book.spells/4 {
		p.book = newPlaybook(p.spells, s)
	}
	var age time.Duration
	if last := len(p.spells) - 1; last >= 0 && p.spells[last].Available == s.SpotAvailable {
		age = p.spells[last].Length
	}
	best := p.book.choiceFor(s, age)
	switch {
	case s.On == UseOnDemand:
		return Move(best.onDemand)
	case s.mayWaitForSpot(s.SpotAvailable || slices.ContainsFunc(p.spells, func(spell Spell) bool { return spell.Available })):
		return Move(best.waiting)
	}
	return Move(best.starting)
}
