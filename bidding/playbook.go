package bidding

import (
	"math"
	"slices"
	"time"
)

// The grid is coarse, and drawn anew as the job goes on. A finer one is slower, and no cheaper on the public traces.
const stages, maxLevels, maxSweeps = 8, 32, 50

// oldestAge is where the bands of age end, whatever the deadline.
const oldestAge = 365 * 24 * time.Hour

// playbook holds the move with the least expected cost for every state that a job can come to:
// work left, slack, what it is on, and the kind and age of the market's spell.
// It is solved by dynamic programming, in hours, with on-demand costing 1 an hour.
// Each step of work, slack or age takes an exponential time, so that it needs no clock.
type playbook struct {
	madeFor Situation
	spells  int // how many it has learned from
	// stage and level are the grid's steps of work and of slack.
	stage, level time.Duration
	levels       int
	down, up     lifetimes
	// phases are the bands of down, then those of up.
	phases []phase
	// choices is indexed by stage, level and phase.
	choices []choice
}

// phase is a state of the market: a kind of spell, at an age.
type phase struct {
	available bool
	// ending and ageing are the rates an hour at which the market goes on to the phases flip and older.
	ending, ageing float64
	flip, older    int
	changeover     outlook
}

// choice is the best move from waiting, the same for a job that will wait no longer, and the best from on-demand.
type choice struct{ waiting, starting, onDemand uint8 }

// costs are the expected costs of finishing from one state, by what the job is on.
type costs struct{ waiting, spot, onDemand float64 }

func newPlaybook(spells []Spell, s Situation) *playbook {
	finest := max(s.Step, s.Changeover/4, time.Minute)
	longest := max(s.TimeLeft, 4*finest)
	if len(spells) > 0 {
		longest = max(longest, 2*spells[len(spells)-1].Length)
	}
	longest = min(longest, oldestAge)
	p := &playbook{
		madeFor: s,
		spells:  len(spells),
		stage:   max(s.WorkLeft/stages, time.Second),
		level:   max(s.Changeover, finest, s.slack()/maxLevels),
		down:    learnLifetimes(spells, false, finest, longest),
		up:      learnLifetimes(spells, true, finest, longest),
	}
	p.levels = p.levelOf(s) + 1
	p.addPhases(p.down, false, len(p.down))
	p.addPhases(p.up, true, 0)
	p.solve()
	return p
}

func (p *playbook) addPhases(bands lifetimes, available bool, flip int) {
	first := len(p.phases)
	for i, b := range bands {
		ahead := bands.during(i, p.madeFor.Changeover.Hours())
		ahead.band += first
		p.phases = append(p.phases, phase{
			available: available, ending: b.ends / b.width, ageing: (1 - b.ends) / b.width,
			flip: flip, older: first + min(i+1, len(bands)-1), changeover: ahead,
		})
	}
}

// levelOf returns 0 where there is no slack to spend.
func (p *playbook) levelOf(s Situation) int {
	if !s.canGamble() {
		return 0
	}
	return 1 + int((s.slack()-s.Changeover-max(s.Changeover, s.Step))/p.level)
}

// solve fills in the choices. Work and slack only shrink, so each cell of the grid rests on the two before it.
func (p *playbook) solve() {
	n := len(p.phases)
	p.choices = make([]choice, stages*p.levels*n)
	lessWork, row := make([]costs, p.levels*n), make([]costs, p.levels*n)
	for stage := range stages {
		for level := range p.levels {
			c := cell{here: row[level*n:][:n], lessWork: lessWork[level*n:][:n], choices: p.choices[(stage*p.levels+level)*n:][:n]}
			if level == 0 {
				p.solveWithoutSlack(c, float64(stage+1)*p.stage.Hours())
				continue
			}
			c.lessSlack = row[(level-1)*n:][:n]
			for i, corner := range lessWork[(level-1)*n:][:n] { // a first guess: the plane through the three neighbours
				a, b := c.lessSlack[i], c.lessWork[i]
				c.here[i] = costs{a.waiting + b.waiting - corner.waiting, a.spot + b.spot - corner.spot, a.onDemand + b.onDemand - corner.onDemand}
			}
			for range maxSweeps {
				if p.sweep(c) < 1e-3*p.level.Hours() {
					break
				}
			}
		}
		lessWork, row = row, lessWork
	}
}

// cell is one step of work and of slack, by phase.
type cell struct {
	here, lessWork, lessSlack []costs
	choices                   []choice
}

// solveWithoutSlack keeps spot while it lasts, and then ends on on-demand.
func (p *playbook) solveWithoutSlack(c cell, work float64) {
	ratio, working, fallback := p.madeFor.priceRatio(), 1/p.stage.Hours(), work+p.madeFor.Changeover.Hours()
	for i, ph := range slices.Backward(p.phases) {
		rate, sum := working+ph.ending, ratio+working*c.lessWork[i].spot+ph.ending*fallback
		if ph.older != i {
			rate, sum = rate+ph.ageing, sum+ph.ageing*c.here[ph.older].spot
		}
		c.here[i] = costs{fallback, sum / rate, work}
		c.choices[i] = choice{uint8(UseOnDemand), uint8(UseOnDemand), uint8(UseOnDemand)}
	}
}

// sweep improves a cell's costs once, and returns the largest change. Spells follow each other in a ring, so it takes a few.
func (p *playbook) sweep(c cell) (change float64) {
	ratio, changeover := p.madeFor.priceRatio(), p.madeFor.Changeover.Hours()
	working, idling := 1/p.stage.Hours(), 1/p.level.Hours()
	for i := len(p.phases) - 1; i >= 0; i-- {
		ph := &p.phases[i]
		flip, older, ahead := &c.here[ph.flip], &c.here[ph.older], ph.changeover
		leaving := ph.ending + ph.ageing
		now := costs{
			waiting:  (idling*c.lessSlack[i].waiting + ph.ending*flip.waiting + ph.ageing*older.waiting) / (idling + leaving),
			onDemand: (1 + working*c.lessWork[i].onDemand + ph.ending*flip.onDemand + ph.ageing*older.onDemand) / (working + leaving),
		}
		best := choice{uint8(Wait), uint8(UseOnDemand), uint8(UseOnDemand)}
		after := func(cell []costs) float64 {
			return mix(cell[ph.flip].onDemand, cell[ahead.band].onDemand, ahead.survives)
		}
		startOnDemand := changeover + mix(after(c.here), after(c.lessSlack), changeover*idling)
		if startOnDemand < now.waiting {
			now.waiting, best.waiting = startOnDemand, uint8(UseOnDemand)
		}
		if ph.available {
			now.spot = (ratio + working*c.lessWork[i].spot + ph.ending*flip.waiting + ph.ageing*older.spot) / (working + leaving)
			c.here[i].spot = now.spot
			after := func(cell []costs) float64 { return mix(cell[ph.flip].waiting, cell[ahead.band].spot, ahead.survives) }
			start := ratio*ahead.lasts + mix(after(c.here), after(c.lessSlack), ahead.lasts*idling)
			if start < now.waiting {
				now.waiting, best.waiting = start, uint8(UseSpot)
			}
			if start < startOnDemand {
				best.starting = uint8(UseSpot)
			}
			if start < now.onDemand {
				now.onDemand, best.onDemand = start, uint8(UseSpot)
			}
		}
		if d := math.Abs(now.waiting-c.here[i].waiting) + math.Abs(now.onDemand-c.here[i].onDemand); d > change {
			change = d
		}
		c.here[i], c.choices[i] = now, best
	}
	return change
}

// mix returns b with that chance, else a.
func mix(a, b, chance float64) float64 { return a + chance*(b-a) }

// fits reports whether its grid and prices still describe the job.
func (p *playbook) fits(s Situation) bool {
	was := p.madeFor
	workFits := s.WorkLeft > was.WorkLeft/2 && s.WorkLeft <= was.WorkLeft+p.stage
	fineEnough := s.slack() > was.slack()/2 || p.level <= s.Changeover
	sameChangeover := (s.Changeover - was.Changeover).Abs() <= was.Changeover/10
	samePrices := math.Abs(s.priceRatio()-was.priceRatio()) < 0.02
	return workFits && fineEnough && p.levelOf(s) <= p.levels && sameChangeover && samePrices
}

// choiceFor looks up the best moves while the market's spell has that age.
func (p *playbook) choiceFor(s Situation, age time.Duration) choice {
	stage := min(max(int((s.WorkLeft+p.stage/2)/p.stage), 1), stages) - 1
	phase := p.down.band(age.Hours())
	if s.SpotAvailable {
		phase = len(p.down) + p.up.band(age.Hours())
	}
	return p.choices[(stage*p.levels+min(p.levelOf(s), p.levels-1))*len(p.phases)+phase]
}
