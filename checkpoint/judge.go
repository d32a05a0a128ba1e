package checkpoint

import (
	"cmp"
	"path"
	"time"
)

// certainty is how sure a verdict is.
type certainty int

const (
	// suspected sets are saved once they have held still, or the job has ended.
	suspected certainty = iota + 1
	// interrupted sets stop where their framework never does unless it is cut short. They are saved only if the job succeeded.
	interrupted
	// proven sets are never saved.
	proven
)

// verdict is what is known against a set. The zero value is nothing.
type verdict struct {
	why string
	certainty
}

// gravest returns the most certain of the verdicts, and of equals the first.
func gravest(verdicts ...verdict) (worst verdict) {
	for _, v := range verdicts {
		if v.certainty > worst.certainty {
			worst = v
		}
	}
	return worst
}

// judgeSets judges each set that is not just as it was last saved, and returns those.
func (s *snapshot) judgeSets() map[set]bool {
	changed, judged, latest := map[set]bool{}, map[set]bool{}, map[set]int64{}
	for i := range s.entries {
		e := &s.entries[i]
		if unit := s.unitOf(e); unit.path == "" {
			changed[unit.set] = changed[unit.set] || !s.unchanged(e)
			latest[unit.set] = max(latest[unit.set], e.Modified)
		}
	}
	if len(latest) == 0 {
		return nil
	}
	shrunk := s.shrunkSets()
	// A trainer may delete a step before it writes the next, so the last good versions count as earlier steps too.
	states := append(s.layout.states(s.entries), s.layout.states(s.previous)...)
	for set, modified := range latest {
		if !changed[set] && !shrunk[set] {
			continue
		}
		judged[set] = true
		v := gravest(s.judgeSet(set), judgeAgainstEarlier(states, set.dir))
		if shrunk[set] {
			v = cmp.Or(v, verdict{"it has lost a file", suspected})
		}
		switch {
		case v.certainty == proven, v.certainty == interrupted && s.moment != AfterSuccess:
			s.flaw(flawed{set: set}, v.why)
		case v.certainty == suspected:
			s.suspect(flawed{set: set}, v.why, modified)
		}
	}
	return judged
}

// suspect holds back what looks unfinished, but only while a job that may yet finish it has lately been writing to it.
func (s *snapshot) suspect(unit flawed, why string, modified int64) {
	if s.moment == DuringJob && !settled(s.at, modified) {
		s.flaw(unit, why)
		s.waiting.Store(true)
	}
}

// settled reports whether something has gone unchanged for so long that nobody is still writing it. A time in the future is another clock's.
func settled(now time.Time, modified int64) bool {
	return now.Sub(time.Unix(0, modified)).Abs() >= settleTime
}

// unchanged reports whether the last good version of an entry has its size and time.
func (s *snapshot) unchanged(e *entry) bool {
	before := find(s.previous, e.path())
	return before != nil && (e.Type != typeFile || e.Size == before.Size && e.Modified == before.Modified)
}

// shrunkSets have lost a file since they were last saved.
func (s *snapshot) shrunkSets() map[set]bool {
	shrunk := map[set]bool{}
	for i := range s.previous {
		if e := &s.previous[i]; s.unitOf(e).path == "" && find(s.entries, e.path()) == nil {
			shrunk[s.unitOf(e).set] = true
		}
	}
	return shrunk
}

// judgeAgainstEarlier is for any framework. A step that is only a part of the one before may be unfinished, or may be meant so.
func judgeAgainstEarlier(states []state, dir string) verdict {
	for _, own := range states {
		if own.path != dir {
			continue
		}
		missing := own.lacks(states)
		switch {
		case missing == "":
			return verdict{}
		case zeroStates.MatchString(path.Base(missing)) && own.shape[missing] > 0:
			return verdict{"it has fewer ranks than the step before", interrupted}
		}
		return verdict{"it has less than the step before: " + missing, suspected}
	}
	return verdict{}
}
