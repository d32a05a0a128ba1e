package bidding

import (
	"math"
	"time"
)

// Before any spell was seen, the share that outlives an age is believed to be 1/(1 + age/priorMedian):
// the longer one has lasted, the longer it is likely to go on.
const (
	priorMedian = 30 * time.Minute
	// priorWeight is how many spells that belief counts for, in each band.
	priorWeight = 4.0
)

// ageBand is a range of a spell's ages, in hours.
type ageBand struct {
	from, width float64
	// ends is the chance that a spell which enters the band ends in it.
	ends float64
}

// lifetimes is how long spells of one kind last, as bands of age that double in width.
type lifetimes []ageBand

// learnLifetimes estimates from the spells of one kind. The last spell is not over, and counts only in the bands that it has outlived.
func learnLifetimes(spells []Spell, available bool, finest, longest time.Duration) lifetimes {
	var bands lifetimes
	for from, to := time.Duration(0), finest; from < longest; from, to = to, 2*to {
		outlives := (priorMedian + from).Hours() / (priorMedian + to).Hours()
		entered, ended := priorWeight, priorWeight*(1-outlives)
		for i, spell := range spells {
			switch {
			case spell.Available != available || spell.Length <= from:
			case spell.Length > to:
				entered++
			case i < len(spells)-1:
				entered, ended = entered+1, ended+1
			}
		}
		bands = append(bands, ageBand{from.Hours(), (to - from).Hours(), ended / entered})
	}
	return bands
}

// band returns the index of the band that holds an age.
func (l lifetimes) band(age float64) int {
	const rounding = 1e-9
	i := len(l) - 1
	for i > 0 && l[i].from > age+rounding {
		i--
	}
	return i
}

// outlook is what becomes of a spell during a changeover.
type outlook struct {
	survives float64
	lasts    float64 // hours of the changeover, on average
	band     int     // where it is afterwards, if it survives
}

// during looks a changeover ahead from the start of a band.
func (l lifetimes) during(band int, changeover float64) outlook {
	o := outlook{survives: 1, band: l.band(l[band].from + changeover)}
	for _, b := range l[band : o.band+1] {
		span := max(0, min(b.width, l[band].from+changeover-b.from))
		o.lasts += o.survives * span
		o.survives *= math.Pow(1-b.ends, span/b.width)
	}
	return o
}
