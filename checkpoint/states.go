package checkpoint

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file finds the model states among a checkpoint's files, and chooses the one to resume from.

// evidence is how sure it is that a file is a part of a model's state.
type evidence int

const (
	noState evidence = iota
	textFile
	unknownFile
	modelFile
)

func evidenceOf(e *entry) evidence {
	name := e.path()
	base := path.Base(name)
	switch {
	case e.Type != typeFile || isProvisional(name):
		return noState
	case familyOf(base) != "" && base != ".metadata", slices.Contains(stepMarks, base) && base != trainerState, hasEnding(name, ".ckpt"):
		return modelFile
	case isJournal(name), isMedia(name), isSettings(name), isOutput(name):
		return noState
	case e.isModel(), hasEnding(name, ".bin", ".pkl", ".npz", ".msgpack", ".pdparams", ".index"):
		return modelFile
	case hasEnding(name, ".txt", ".json", ".md", ".yaml"):
		return textFile
	}
	return unknownFile
}

// state is a folder or a file that a job could resume from.
type state struct {
	path string
	// series is the same for the steps of one training: it is the path without its numbers.
	series string
	step   int64
	// written is when its surest files were last changed, so that a later evaluation in an old folder does not renew it.
	written  int64
	evidence evidence
	// name tells whether it calls itself the last or the best.
	name string
	// shape counts a step folder's files by their names without numbers. It is nil for anything else.
	shape map[string]int
	// export is set for a model with no sign of being a trainer's checkpoint, if there are folders that are.
	export bool
}

var (
	number     = regexp.MustCompile(`\d+`)
	lastNumber = regexp.MustCompile(`(\d{1,15})\D*$`)
	namedLast  = regexp.MustCompile(`(^|[^a-z])(last|latest)`)
	namedStep  = regexp.MustCompile(`(step|epoch|iter|iteration|checkpoint|ckpt)s?[-_=]?\d`)
)

func newState(name string, isStep bool) *state {
	s := &state{path: name, name: path.Base(name), series: path.Join(path.Dir(name), number.ReplaceAllString(path.Base(name), "N"))}
	if parts := lastNumber.FindStringSubmatch(stemOf(name)); parts != nil {
		s.step, _ = strconv.ParseInt(parts[1], 10, 64) // the pattern admits only digits
	}
	if isStep {
		s.shape = map[string]int{}
	}
	return s
}

func (s *state) add(e *entry, found evidence) {
	if base := path.Base(e.path()); s.shape == nil && e.isModel() && namedLast.MatchString(base) {
		s.name = base
	}
	if found > s.evidence {
		s.evidence, s.written = found, e.Modified
	} else if found == s.evidence {
		s.written = max(s.written, e.Modified)
	}
	if s.shape != nil {
		s.shape[number.ReplaceAllString(strings.TrimPrefix(e.path(), s.path+"/"), "N")]++
	}
}

// companion matches the files that show a model's file to be only a part of the checkpoint.
var companion = regexp.MustCompile(`^((adapter_)?config\.json$|training_metadata\.json$|(.*[-_.])?(optim|optimizer|opt|scheduler|rng_state|random_states)([-_.].*)?\.(pt|pth|bin|ckpt|safetensors|pkl)$)`)

// surroundings is what folders hold that makes a model's file in or under them only a part of a state.
type surroundings struct {
	// accompanied folders have a companion. Those in enclosing are Accelerate's or Trainer's, which put FSDP's and DeepSpeed's files one folder below.
	accompanied, enclosing map[string]bool
}

func surroundingsOf(entries []entry) surroundings {
	around := surroundings{map[string]bool{}, map[string]bool{}}
	for i := range entries {
		dir, base := path.Dir(entries[i].path()), path.Base(entries[i].path())
		around.accompanied[dir] = around.accompanied[dir] || companion.MatchString(base)
		around.enclosing[dir] = around.enclosing[dir] || base == "random_states_0.pkl" || base == "rng_state.pth" || base == "rng_state_0.pth"
	}
	return around
}

// stateOf returns the path of the state that a file of that set belongs to, or "", and whether that is a folder as trainers write them.
func (around surroundings) stateOf(e *entry, in set) (name string, trainers bool) {
	dir := path.Dir(e.path())
	switch {
	case in.dir != "" && in.family == "":
		return in.dir, true
	case !e.isModel() && (in.dir == "" || path.Base(e.path()) == ".metadata"):
		return "", false
	case in.dir != "" && around.enclosing[path.Dir(dir)]:
		return path.Dir(dir), true
	case in.dir != "" || around.accompanied[dir]:
		return dir, in.family == familyDCP || in.family == familyDeepSpeed || around.enclosing[dir]
	}
	return e.path(), false
}

// states returns the step folders, the sharded checkpoints and the models that stand alone, by path.
func (l *layout) states(entries []entry) (states []state) {
	around, byPath, trainers := surroundingsOf(entries), map[string]*state{}, map[string]bool{}
	for i := range entries {
		e := &entries[i]
		found, in := evidenceOf(e), l.setOf(e)
		name, isTrainers := around.stateOf(e, in)
		if found == noState || name == "" {
			continue
		}
		if byPath[name] == nil {
			byPath[name] = newState(name, name == in.dir && in.family == "")
		}
		byPath[name].add(e, found)
		if isTrainers && found == modelFile {
			trainers[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		s := byPath[name]
		s.export = len(trainers) > 0 && !trainers[name] && !namedLast.MatchString(s.name) && !namedStep.MatchString(s.name)
		states = append(states, *s)
	}
	return states
}

// order sorts states by when they were written. The step decides only between equal times.
func (s state) order(other state) int {
	return cmp.Or(cmp.Compare(s.written, other.written), cmp.Compare(s.step, other.step), cmp.Compare(s.path, other.path))
}

// lacks returns the name of a file that the previous step has and this step lacks.
// It returns "" if this step has files that the previous one lacks, since its layout has then just changed.
func (s state) lacks(states []state) string {
	var before *state
	for i, other := range states {
		earlier := other.series == s.series && other.path != s.path && other.order(s) < 0
		if earlier && (before == nil || other.order(*before) > 0) {
			before = &states[i]
		}
	}
	if before == nil || s.shape == nil {
		return ""
	}
	for shape, count := range s.shape {
		if before.shape[shape] < count {
			return ""
		}
	}
	for _, shape := range slices.Sorted(maps.Keys(before.shape)) {
		if s.shape[shape] < before.shape[shape] {
			return shape
		}
	}
	return ""
}

// rank says which kinds of state go before others, whenever they were written.
func (s state) rank() int {
	switch {
	case s.evidence == textFile:
		return 0
	case strings.Contains(s.name, "best") && !namedLast.MatchString(s.name): // it may be old, although it was copied of late
		return 1
	case s.evidence == unknownFile:
		return 2
	case s.export:
		return 3
	}
	return 4
}

// preferred is order for states of any kind. A minute's lead lets last.pt win over the epoch's own copy, which is written just after it.
func preferred(a, b state) int {
	for _, s := range []*state{&a, &b} {
		if namedLast.MatchString(s.name) {
			s.written += int64(time.Minute)
		}
	}
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), a.order(b))
}

// newest returns what to resume from, relative to the source, or "" if there is nothing.
func (l *layout) newest(entries []entry) string {
	states := l.states(entries)
	slices.SortFunc(states, preferred)
	for _, s := range slices.Backward(states) {
		// Do not resume from a step that lacks a file.
		// It is saved in case that is intended, but if it is unfinished the job would fail or lose its optimizer.
		if s.lacks(states) == "" {
			return s.path
		}
	}
	if onlyBegun(entries) || !slices.ContainsFunc(entries, func(e entry) bool { return l.mayBeProgress(&e) }) {
		return ""
	}
	return "."
}

// mayBeProgress reports whether a job that has no model could go on from a file, such as a counter or the answers so far.
func (l *layout) mayBeProgress(e *entry) bool {
	name := e.path()
	stepped := l.setOf(e).dir != "" || namedStep.MatchString(name) && (isOutput(name) || isMedia(name))
	return e.Type == typeFile && !stepped && !isLog(name) && !isSettings(name) && !isProvisional(name)
}

// onlyBegun reports whether Ultralytics or Lightning has written its settings, and since then only logs and plots.
func onlyBegun(entries []entry) bool {
	isTheirs := func(e entry) bool { return path.Base(e.path()) == "args.yaml" || path.Base(e.path()) == "hparams.yaml" }
	return slices.ContainsFunc(entries, isTheirs) && !slices.ContainsFunc(entries, func(e entry) bool {
		return e.Type != typeDir && !isSettings(e.path()) && !isJournal(e.path()) && !isPicture(e.path())
	})
}
