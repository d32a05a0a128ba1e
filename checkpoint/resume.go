package checkpoint

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// Newest returns what a job should resume from: the model state that was written last, or if there is none, the source's folder itself.
// It returns "" if there are only logs, settings and samples. It takes all to be whole and the run's own: see [SetAsideTorn] and [Foreign.Exclude].
func Newest(source Source) (string, error) {
	found, err := source.scan()
	name := newLayout(source, found.entries).newest(found.entries)
	if name == "" || err != nil {
		return "", err
	}
	return source.locate(name), nil
}

// NewestIn is [Newest] among this checkpoint's own files, once they have been restored to the source.
func (m *Manifest) NewestIn(source Source) string {
	if name := newLayout(source, m.entries).newest(m.entries); name != "" {
		return source.locate(name)
	}
	return ""
}

// SetAsideTorn moves the files and sets that are proven to be incomplete to a new folder, where a trainer that takes
// the highest step does not find them, and returns them and that folder. No job may be writing there.
func SetAsideTorn(ctx context.Context, source Source) (torn []LeftOut, aside string, err error) {
	source.Dir = filepath.Clean(source.Dir)
	found, err := source.scan()
	if err != nil {
		return nil, "", err
	}
	s, err := newSnapshot(ctx, source, AfterFailure, found, nil, nil)
	if err == nil {
		err = s.inspect(ctx, false)
		s.close()
	}
	if err != nil {
		return nil, "", err
	}
	s.holdPointers()
	for i := range s.entries {
		e := &s.entries[i]
		unit := s.unitOf(e)
		why := s.flaws[unit]
		if why == "" || why == whyUnreadable || why == whyChanging || why == whyVanished {
			continue
		}
		name := e.path()
		if unit.set.family == "" && unit.set.dir != "" && unit.set.dir != "." {
			name = unit.set.dir
		}
		if _, err := os.Lstat(source.locate(name)); err != nil { // it has gone with its folder
			continue
		}
		aside, err = staging.SetAside(source.Dir, name, aside)
		if err != nil {
			return torn, aside, err
		}
		if out := s.describe(unit, why); !slices.Contains(torn, out) {
			torn = append(torn, out)
		}
	}
	return torn, aside, nil
}

// SetAsideRivals is for scripts that look for the newest checkpoint themselves, to resume from it or to spare it when they delete old ones.
// It moves to a new folder the foreign states that are named like the one at chosen, or like the run's own in that folder,
// and have a higher step or a later time. It returns their names and the new folder.
func (f *Foreign) SetAsideRivals(source Source, chosen string) (names []string, aside string, err error) {
	foreign, own, err := f.states(source)
	if err != nil {
		return nil, "", err
	}
	slices.SortFunc(own, state.order)
	newest := map[string]state{}
	for _, s := range own {
		if source.locate(s.path) == chosen || source.locate(path.Dir(s.path)) == chosen {
			newest[s.series] = s
		}
	}
	for _, rival := range foreign {
		ours, competes := newest[rival.series]
		notAhead := rival.step <= ours.step && rival.written <= ours.written
		if !competes || rival.path == ours.path || notAhead {
			continue
		}
		aside, err = staging.SetAside(source.Dir, rival.path, aside)
		if err != nil {
			break
		}
		names = append(names, rival.path)
	}
	return names, aside, err
}
