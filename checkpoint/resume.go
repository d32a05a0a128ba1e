package checkpoint

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/staging"
)

// Newest returns what a job should resume from: the newest step's folder, or the newest of the model files that each stand alone,
// or else the source's folder itself. It returns "" if there is nothing but logs. It takes all to be whole: see [SetAsideTorn].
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

// SetAsideTorn moves the files and sets that are incomplete to a new folder, where a trainer that takes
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
		name := e.path()
		if unit.set.family == "" && unit.set.dir != "" && unit.set.dir != "." {
			name = unit.set.dir
		}
		if _, err := os.Lstat(source.locate(name)); s.flaws[unit] == "" || err != nil { // it has gone with its folder
			continue
		}
		if aside, err = staging.SetAside(source.Dir, name, aside); err != nil {
			return torn, aside, err
		}
		if out := s.describe(unit, s.flaws[unit]); !slices.Contains(torn, out) {
			torn = append(torn, out)
		}
	}
	return torn, aside, nil
}

// candidate is something to resume from.
type candidate struct {
	path, series   string
	step, modified int64
	// preference is 1 for what calls itself the last, and -1 for the best, which may be old.
	preference int
}

// compare goes by the step within a series, because times may have been lost in a copy.
func (a candidate) compare(b candidate) int {
	if a.series == b.series {
		return cmp.Or(cmp.Compare(a.step, b.step), cmp.Compare(a.modified, b.modified))
	}
	return cmp.Or(cmp.Compare(min(a.preference, 0), min(b.preference, 0)), cmp.Compare(a.modified+a.lead(), b.modified+b.lead()), cmp.Compare(a.step, b.step))
}

// lead lets last.pt win over the epoch's own copy, which is written just after it.
func (a candidate) lead() int64 { return int64(max(a.preference, 0)) * int64(time.Minute) }

var lastNumber = regexp.MustCompile(`(\d{1,15})\D*$`)

// newest is relative to the source.
func (l *layout) newest(entries []entry) string {
	folders, weighty, something := map[string]candidate{}, map[string]bool{}, false
	var files []candidate
	for i := range entries {
		e := &entries[i]
		if e.Type == typeDir || isLog(e.path()) {
			continue
		}
		something = true
		if s := l.setOf(e); s.dir != "" {
			if !isSample(e.path()) {
				weighty[s.dir] = true
			}
			prefix, step, _ := stepOf(path.Base(s.dir))
			series := path.Dir(s.dir) + "/" + prefix
			if s.family != "" {
				series = s.dir
			}
			// A finished model's shards beside the steps are no checkpoint.
			preference := -min(len(s.family), 1)
			folders[s.dir] = candidate{s.dir, series, step, max(folders[s.dir].modified, e.Modified), preference}
		} else if e.isModel() && e.Type == typeFile {
			files = append(files, fileCandidate(e))
		}
	}
	if len(weighty)+len(files) > 0 {
		maps.DeleteFunc(folders, func(dir string, _ candidate) bool { return !weighty[dir] })
	}
	switch {
	case !something, onlyBegun(entries):
		return ""
	case len(folders) > 0:
		return slices.MaxFunc(slices.SortedFunc(maps.Values(folders), func(a, b candidate) int { return cmp.Compare(a.path, b.path) }), candidate.compare).path
	case len(files) == 0:
		return "."
	}
	best := slices.MaxFunc(files, candidate.compare)
	if dir := path.Dir(best.path); slices.ContainsFunc(entries, func(e entry) bool { return path.Dir(e.path()) == dir && companion.MatchString(path.Base(e.path())) }) {
		return dir
	}
	return best.path
}

// isSample reports whether a file looks like what a model produced, and not like the model.
func isSample(name string) bool {
	return isPicture(name) || isJournal(name) || slices.Contains([]string{".txt", ".json", ".wav", ".mp4", ".html"}, path.Ext(name))
}

// onlyBegun reports whether Ultralytics or Lightning has written its settings, and since then only logs and plots.
func onlyBegun(entries []entry) bool {
	isSettings := func(e entry) bool { return path.Base(e.path()) == "args.yaml" || path.Base(e.path()) == "hparams.yaml" }
	return slices.ContainsFunc(entries, isSettings) && !slices.ContainsFunc(entries, func(e entry) bool {
		return e.Type != typeDir && !isSettings(e) && !isJournal(e.path()) && !isPicture(e.path())
	})
}

// companion matches the files that show a model's file to be only a part of the checkpoint.
var companion = regexp.MustCompile(`^((adapter_)?config\.json$|training_metadata\.json$|(.*[-_.])?(optim|optimizer|opt|scheduler|rng_state)([-_.].*)?\.(pt|pth|bin|ckpt|safetensors|pkl)$)`)

func fileCandidate(e *entry) candidate {
	name := path.Base(e.path())
	stem := strings.TrimSuffix(name, path.Ext(name))
	c := candidate{path: e.path(), series: e.path(), modified: e.Modified}
	switch parts := lastNumber.FindStringSubmatch(stem); {
	case strings.Contains(stem, "last") || strings.Contains(stem, "latest"):
		c.preference = 1
	case strings.Contains(stem, "best"):
		c.preference = -1
	// With several numbers, one may be a loss.
	case parts != nil && len(number.FindAllString(stem, 2)) == 1:
		c.series = path.Join(path.Dir(c.path), strings.Replace(name, parts[1], "N", 1))
		c.step, _ = strconv.ParseInt(parts[1], 10, 64) // they are digits
	}
	return c
}
