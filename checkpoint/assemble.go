package checkpoint

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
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
		e := &s.previous[i]
		unit := s.unitOf(e)
		if s.flaws[unit] != "" || slices.ContainsFunc(s.unreadable, func(dir string) bool { return isUnder(e.path(), dir) }) {
			entries, standsIn[unit] = append(entries, *e), true
		}
	}
	if len(entries) > scanned {
		entries = sorted(entries)
	}
	unreplaced, underWay := s.missingModels(standsIn)
	unfinished := !s.source.AsIs && (s.moment == DuringJob || s.moment == AfterFailure)
	if unreplaced || unfinished {
		entries = s.withRotatedOut(entries)
	}
	hasState := slices.ContainsFunc(entries, func(e entry) bool { return e.Type != typeDir && !isLog(e.path()) })
	switch {
	case !slices.ContainsFunc(entries, func(e entry) bool { return e.Type != typeDir }):
		entries = s.previous
	case underWay && !s.hasModel(entries): // what lies beside the first model is no checkpoint without it
		s.waiting.Store(true)
		entries = s.previous
	case unfinished && !hasState && s.moment == DuringJob:
		entries = s.previous
	case unfinished && !hasState:
		entries = sorted(slices.Concat(entries, s.previous))
	}
	return entries, s.leftOut()
}

func isUnder(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func (s *snapshot) leftOut() (left []LeftOut) {
	for unit, why := range s.flaws {
		left = append(left, s.describe(unit, why))
	}
	for _, name := range s.temporary {
		left = append(left, LeftOut{Path: name, Why: "it is a temporary file"})
	}
	for _, name := range s.loops {
		left = append(left, LeftOut{Path: name, Why: whyLoop})
	}
	slices.SortFunc(left, func(a, b LeftOut) int { return cmp.Compare(a.Path, b.Path) })
	return left
}

// missingModels reports whether a model or a set is left out and has no last good version, and whether a running job is still writing it.
func (s *snapshot) missingModels(standsIn map[flawed]bool) (unreplaced, underWay bool) {
	for i := 0; i < len(s.entries) && len(s.flaws) > 0; i++ {
		e := &s.entries[i]
		unit := s.unitOf(e)
		essential := unit.path == "" || e.isModel()
		if s.flaws[unit] != "" && !standsIn[unit] && essential {
			unreplaced = true
			underWay = underWay || s.moment == DuringJob && !settled(s.at, e.Modified)
		}
	}
	return unreplaced, underWay
}

func (s *snapshot) describe(unit flawed, why string) LeftOut {
	if unit.path == "" {
		return LeftOut{unit.set.String(), why, true}
	}
	out := LeftOut{Path: unit.path, Why: why}
	switch e := find(s.entries, unit.path); {
	case why == whyUnreadable:
		out.Vital = s.source.holds(unit.path) && path.Base(unit.path) != "lost+found"
	case e != nil && e.Type == typeFile && !isProvisional(unit.path):
		out.Vital = e.isModel() || s.moment != DuringJob && !isLog(unit.path)
	}
	return out
}

func (s *snapshot) hasModel(entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.Type == typeFile && (e.isModel() || s.unitOf(&e).path == "") })
}

// withRotatedOut adds the newest of the previous checkpoints, if the trainer has deleted it, or a part of it, before it had a successor to resume from.
func (s *snapshot) withRotatedOut(entries []entry) []entry {
	var gone []entry
	for _, e := range s.previous {
		if find(entries, e.path()) == nil {
			gone = append(gone, e)
		}
	}
	if len(gone) == 0 {
		return entries
	}
	newest := s.layout.newest(s.previous)
	gone = slices.DeleteFunc(gone, func(e entry) bool { return !isUnder(e.path(), newest) && (newest != "." || !e.isModel()) })
	both := sorted(slices.Concat(entries, gone))
	// Old files must not be mixed into a step that has been written anew.
	rewritten := slices.ContainsFunc(entries, func(e entry) bool { return isUnder(e.path(), newest) && evidenceOf(&e) != noState && !s.unchanged(&e) })
	oldStepIsStillNewest := s.layout.stepFolderOf(newest) == newest && !rewritten && s.layout.newest(both) == newest
	if !s.hasModel(entries) || oldStepIsStillNewest {
		return both
	}
	return entries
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
			target = s.readPointer(e)
			if target == "" && find(s.previous, e.path()) != nil {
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
