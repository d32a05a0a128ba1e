package checkpoint

import (
	"os"
	"path"
	"regexp"
	"slices"
	"time"
)

// Foreign lists what lies among a run's checkpoints although neither that run nor one that it continues wrote it, such as
// an old checkpoint that came with the code. A file stops being foreign when it is written again. The list can be kept as JSON.
// A nil or zero Foreign lists nothing.
type Foreign struct {
	// Since is the earliest time that one of the run's own files can have, in nanoseconds by the disk's clock.
	Since int64 `json:"since_ns"`
	// Entries are sorted, and have no extents.
	Entries []entry `json:"entries"`
}

// ListForeign is for a run's first start on a disk. It lists all that the source holds. The source's folder must exist.
func ListForeign(source Source) (*Foreign, error) {
	now := diskTime(source.Dir)
	found, err := source.scan()
	for _, name := range slices.Concat(found.unreadable, found.loops, found.temporary) {
		found.entries = append(found.entries, entry{Path: rawName(name), Type: typeDir})
	}
	return &Foreign{now, sorted(found.entries)}, err
}

// AddArrivals is for a later start on the same disk, before which files may have been sent again.
// It adds those whose times show that the run cannot have written them.
func (f *Foreign) AddArrivals(source Source) error {
	// The margin is for a clock that was set back when the machine started.
	latest := diskTime(source.Dir) + int64(time.Minute)
	found, err := source.scan()
	arrivals := slices.DeleteFunc(found.entries, func(e entry) bool { return e.Modified >= f.Since && e.Modified <= latest })
	f.Entries = sorted(append(arrivals, f.Entries...))
	return err
}

// Adopt takes the files of a checkpoint that has been restored off the list.
func (f *Foreign) Adopt(m *Manifest) {
	f.Entries = slices.DeleteFunc(f.Entries, func(e entry) bool { return find(m.entries, e.path()) != nil })
	for i := range m.entries {
		f.Since = min(f.Since, m.entries[i].Modified)
	}
}

// Exclude returns the source without what is foreign.
func (f *Foreign) Exclude(source Source) Source {
	if f != nil {
		source.foreign = f.Entries
	}
	return source
}

// hasForeign reports whether an entry is as it was listed. Any folder that was listed is.
func (s Source) hasForeign(e *entry) bool {
	listed := find(s.foreign, e.path())
	if listed == nil || listed.Type != e.Type || listed.Target != e.Target {
		return false
	}
	return e.Type != typeFile || listed.Size == e.Size && listed.Modified == e.Modified
}

// isForeign is hasForeign for a file on the disk.
func (s Source) isForeign(name string) bool {
	if find(s.foreign, name) == nil {
		return false
	}
	info, err := os.Stat(s.locate(name))
	return err == nil && s.hasForeign(&entry{Path: rawName(name), Type: typeFile, Size: info.Size(), Modified: info.ModTime().UnixNano()})
}

// dropForeign keeps of a scan the run's own files, and the folders that hold them.
func (s Source) dropForeign(found *scan) {
	if len(s.foreign) == 0 {
		return
	}
	needed := map[string]bool{}
	for i := range found.entries {
		if s.hasForeign(&found.entries[i]) {
			continue
		}
		for name := found.entries[i].path(); !needed[name]; name = path.Dir(name) {
			needed[name] = true
		}
	}
	found.entries = slices.DeleteFunc(found.entries, func(e entry) bool { return !needed[e.path()] })
	for _, names := range []*[]string{&found.unreadable, &found.loops, &found.temporary} {
		*names = slices.DeleteFunc(*names, func(name string) bool { return s.hasForeign(&entry{Path: rawName(name), Type: typeDir}) })
	}
}

// States returns the names of the foreign models and step folders that the source still holds.
func (f *Foreign) States(source Source) (names []string, err error) {
	states, _, err := f.states(source)
	for _, s := range states {
		if s.evidence == modelFile {
			names = append(names, s.path)
		}
	}
	return names, err
}

// states returns the source's states that are wholly foreign, and the run's own.
func (f *Foreign) states(source Source) (foreign, own []state, err error) {
	found, err := source.scan()
	l := newLayout(source, found.entries)
	foreign = withNumberedFiles(l, found.entries)
	f.Exclude(source).dropForeign(&found)
	own = withNumberedFiles(l, found.entries)
	foreign = slices.DeleteFunc(foreign, func(s state) bool {
		return slices.ContainsFunc(own, func(o state) bool { return o.path == s.path && o.evidence == s.evidence })
	})
	return foreign, own, err
}

var numberedModel = regexp.MustCompile(`(model|weights|params)[-_=]?\d|` + namedStep.String())

// withNumberedFiles returns the states, and as such also the files among which a script chooses when it is given their folder.
func withNumberedFiles(l *layout, entries []entry) []state {
	states, listed := l.states(entries), map[string]bool{}
	for _, s := range states {
		listed[s.path] = true
	}
	for i := range entries {
		e := &entries[i]
		if !listed[e.path()] && l.setOf(e).dir == "" && numberedModel.MatchString(path.Base(e.path())) && evidenceOf(e) == modelFile {
			s := newState(e.path(), false)
			s.add(e, modelFile)
			states = append(states, *s)
		}
	}
	return states
}
