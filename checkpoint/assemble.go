package checkpoint

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
)

// assemble returns the entries of the checkpoint: what was whole, and the last good version of what was not.
// It returns the previous ones if the new ones would only hide them.
func (s *snapshot) assemble() (entries []entry, left []LeftOut) {
	s.holdPointers()
	entries = s.entries
	if len(s.flaws) > 0 {
		entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return s.flaws[s.unitOf(&e)] != "" })
	}
	scanned, standsIn := len(entries), map[flawed]bool{}
	for i := range s.previous {
		if unit := s.unitOf(&s.previous[i]); s.flaws[unit] != "" {
			entries, standsIn[unit] = append(entries, s.previous[i]), true
		}
	}
	left, unreplaced := s.leftOut(standsIn)
	unfinished := !s.source.AsIs && (s.moment == DuringJob || s.moment == AfterFailure)
	if unreplaced || unfinished && !s.hasModel(entries) {
		entries = append(entries, s.rotatedOut(entries)...)
	}
	if len(entries) > scanned {
		entries = sorted(entries)
	}
	useful := func(e entry) bool { return e.Type != typeDir && (!unfinished || !isLog(e.path())) }
	if !slices.ContainsFunc(entries, useful) || unreplaced && s.moment != AfterSuccess && !s.hasModel(entries) {
		return s.previous, left
	}
	return entries, left
}

// leftOut also reports whether something vital is missing altogether.
func (s *snapshot) leftOut(standsIn map[flawed]bool) (left []LeftOut, unreplaced bool) {
	for unit, why := range s.flaws {
		out := s.describe(unit, why)
		left, unreplaced = append(left, out), unreplaced || out.Vital && why != whyUnreadable && !standsIn[unit] && !s.abandoned(unit)
	}
	for _, name := range s.temporary {
		left = append(left, LeftOut{Path: name, Why: "it is a temporary file"})
	}
	for _, name := range s.loops {
		left = append(left, LeftOut{Path: name, Why: whyLoop})
	}
	slices.SortFunc(left, func(a, b LeftOut) int { return cmp.Compare(a.Path, b.Path) })
	return left, unreplaced
}

// abandoned reports whether a file has been as it is for so long that nobody will finish it.
func (s *snapshot) abandoned(unit flawed) bool {
	e := find(s.entries, unit.path)
	return e != nil && s.at.Sub(time.Unix(0, e.Modified)) > patience
}

func (s *snapshot) describe(unit flawed, why string) LeftOut {
	if unit.path == "" {
		return LeftOut{unit.set.String(), why, true}
	}
	e := find(s.entries, unit.path)
	if why == whyUnreadable {
		return LeftOut{unit.path, why, s.source.holds(unit.path) && path.Base(unit.path) != "lost+found"}
	}
	return LeftOut{unit.path, why, e != nil && e.Type == typeFile && e.isModel()}
}

func (s *snapshot) hasModel(entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.Type == typeFile && (e.isModel() || s.unitOf(&e).path == "") })
}

// rotatedOut returns the newest of the previous checkpoints, if the trainer has deleted it before it had a successor.
func (s *snapshot) rotatedOut(entries []entry) (gone []entry) {
	newest := s.layout.newest(s.previous)
	present := map[rawName]bool{}
	for i := range entries {
		present[entries[i].Path] = true
	}
	for _, e := range s.previous {
		within := newest == "." && e.isModel() || e.path() == newest || strings.HasPrefix(e.path(), newest+"/")
		if within && !present[e.Path] {
			gone = append(gone, e)
		}
	}
	return gone
}

// sorted also drops what lies under a path that has become a file or a link.
func sorted(entries []entry) []entry {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.Path == b.Path })
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
		for dir := path.Dir(e.path()); dir != "."; dir = path.Dir(dir) {
			if parent := find(entries, dir); parent != nil && parent.Type != typeDir {
				return true
			}
		}
		return false
	})
}

// holdPointers holds back a link, or DeepSpeed's `latest`, that names something which will not be in the checkpoint.
func (s *snapshot) holdPointers() {
	for i := range s.entries {
		e := &s.entries[i]
		target := string(e.Target)
		if e.Type == typeFile && path.Base(e.path()) == "latest" && !s.source.AsIs && e.Size < 256 {
			if target = s.readPointer(e); target == "" && find(s.previous, e.path()) != nil {
				s.flaw(s.unitOf(e), "it is empty")
			}
		}
		if target == "" || len(s.flaws) == 0 {
			continue
		}
		named := find(s.entries, path.Join(path.Dir(e.path()), target))
		if named != nil && s.flaws[s.unitOf(named)] != "" && find(s.previous, named.path()) == nil {
			s.flaw(s.unitOf(e), "what it names is incomplete")
		}
	}
}

func (s *snapshot) readPointer(e *entry) string {
	text := make([]byte, e.Size)
	if err := s.read(&reading{entry: e}, text, 0); err != nil {
		s.flaw(s.unitOf(e), whyChanging)
	}
	return string(bytes.TrimSpace(text))
}

// worthAnotherPass reports whether something was only caught at a bad moment.
func (s *snapshot) worthAnotherPass() bool {
	for unit, why := range s.flaws {
		if (why == whyChanging || why == whyVanished) && !isJournal(unit.path) {
			return true
		}
	}
	return false
}
