package checkpoint

import (
	"cmp"
	"path"
	"time"
)

// judgeSets judges each set that is not just as it was last saved, and returns those.
func (s *snapshot) judgeSets() map[set]bool {
	changed, judged, latest := map[set]bool{}, map[set]bool{}, map[set]int64{}
	shrunk := s.shrunkSets()
	for i := range s.entries {
		e := &s.entries[i]
		if unit := s.unitOf(e); unit.path == "" {
			before := find(s.previous, e.path())
			changed[unit.set] = changed[unit.set] || before == nil || e.Type == typeFile && (e.Size != before.Size || e.Modified != before.Modified)
			latest[unit.set] = max(latest[unit.set], e.Modified)
		}
	}
	for set, modified := range latest {
		if !changed[set] && !shrunk[set] {
			continue
		}
		judged[set] = true
		v := cmp.Or(judgeSet(s.source, set), s.judgeAgainstDeleted(set))
		if v.why == "" && shrunk[set] && !changed[set] {
			v = verdict{why: "it is being deleted", doubt: true, passing: true}
		}
		still := time.Since(time.Unix(0, modified)) > patience
		if accepted := v.doubt && (s.moment == AfterSuccess || still && (v.passing || s.moment == DuringJob)); v.why != "" && !accepted {
			s.flaw(flawed{set: set}, v.why)
		}
	}
	return judged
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

// judgeAgainstDeleted is for a trainer that deletes a step before it writes the next.
func (s *snapshot) judgeAgainstDeleted(own set) verdict {
	prefix, step, _ := stepOf(path.Base(own.dir))
	before, highest := "", int64(-1)
	for i := range s.previous {
		dir := s.unitOf(&s.previous[i]).set.dir
		if dir == "" || dir == before || path.Dir(dir) != path.Dir(own.dir) {
			continue
		}
		if other, n, ok := stepOf(path.Base(dir)); ok && other == prefix && n > highest {
			before, highest = dir, n
		}
	}
	if before == "" || highest >= step || find(s.entries, before) != nil {
		return verdict{}
	}
	return compareShapes(shapeIn(s.entries, own.dir+"/"), shapeIn(s.previous, before+"/"))
}
