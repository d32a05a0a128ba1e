package metric

import (
	"cmp"
	"slices"
)

// MaxPoints is the most points that a curve keeps. Beyond that it keeps every second report, then every fourth, and so on.
const MaxPoints = 256

// Source is where a series was read. Of a job's sources, a later one in this list has more digits.
type Source int

// The sources.
const (
	FromBar Source = iota
	FromLog
	FromFile
	// FromCards is not the job's word. Its steps are seconds.
	FromCards
)

// Point is one report.
type Point struct {
	Step  Value `json:"x"`
	Value Value `json:"y"`
}

// Stats are exact, however much of the curve has been dropped.
type Stats struct {
	Name    string `json:"name"`
	Source  Source `json:"source"`
	Reports int    `json:"reports"`
	Last    Point  `json:"last"`
	// Min and Max are of the finite values. They are nil if there has been none.
	Min *Point `json:"min,omitempty"`
	Max *Point `json:"max,omitempty"`
	// Zeros counts the latest reports in a row that were exactly 0, and BeforeZeros is the value before them.
	Zeros       int   `json:"zeros,omitempty"`
	BeforeZeros Value `json:"before_zeros,omitempty"`
	// Rungs are the values of the reports that [RungAt] numbers.
	Rungs []Value `json:"rungs,omitempty"`
}

// Series is the reports of one name from one source.
type Series struct {
	Stats
	// Counted is set if its steps only count the reports, because the job gives none that rise.
	Counted bool `json:"counted,omitempty"`
	// Kept has the first report, and one in every 2^Halved after it.
	Kept   []Point `json:"points"`
	Halved int     `json:"halved,omitempty"`
}

// Reduction is the factor between two rungs of early stopping, and the inverse of the share of trials that pass each.
const Reduction = 3

// RungAt returns the number of the report at which a rung stands: 3, 9, 27 and so on.
func RungAt(rung int) int {
	at := Reduction
	for range rung {
		at *= Reduction
	}
	return at
}

// Add adds a report. A step that goes back is a job that has resumed, so the reports from there on are dropped.
func (s *Series) Add(p Point) {
	switch {
	case s.Reports > 0 && p.Step == s.Last.Step:
		if last := &s.Kept[len(s.Kept)-1]; last.Step == p.Step {
			*last = p
		}
		s.Last = p
		s.noteExtremes(p)
		return
	case s.Reports > 0 && p.Step < s.Last.Step:
		s.rewind(p.Step)
	}
	if s.Reports%(1<<s.Halved) == 0 {
		s.keep(p)
	}
	s.Reports++
	if s.Reports == RungAt(len(s.Rungs)) {
		s.Rungs = append(s.Rungs, p.Value)
	}
	if p.Value == 0 {
		s.Zeros++
	} else {
		s.Zeros, s.BeforeZeros = 0, p.Value
	}
	s.Last = p
	s.noteExtremes(p)
}

// Count adds a report that has no usable step. From then on all of the series is numbered by its reports.
func (s *Series) Count(v Value) {
	if !s.Counted {
		s.renumber()
	}
	s.Add(Point{s.Last.Step + 1, v})
}

func (s *Series) renumber() {
	for _, extreme := range []*Point{s.Min, s.Max} {
		if extreme != nil {
			extreme.Step = Value(s.before(extreme.Step)<<s.Halved + 1)
		}
	}
	for i := range s.Kept {
		s.Kept[i].Step = Value(i<<s.Halved + 1)
	}
	s.Counted, s.Last.Step = true, Value(s.Reports)
}

// before counts the kept points before a step.
func (s *Series) before(step Value) int {
	if at := slices.IndexFunc(s.Kept, func(p Point) bool { return p.Step >= step }); at >= 0 {
		return at
	}
	return len(s.Kept)
}

func (s *Series) keep(p Point) {
	if len(s.Kept) >= MaxPoints {
		s.halve()
	}
	s.Kept = append(s.Kept, p)
}

func (s *Series) halve() {
	half := (len(s.Kept) + 1) / 2
	for i := range half {
		s.Kept[i] = s.Kept[2*i]
	}
	s.Kept, s.Halved = s.Kept[:half], s.Halved+1
}

func (s *Series) noteExtremes(p Point) {
	if !p.Value.Finite() {
		return
	}
	if s.Min == nil || p.Value < s.Min.Value {
		s.Min = new(p)
	}
	if s.Max == nil || p.Value > s.Max.Value {
		s.Max = new(p)
	}
}

// rewind drops the reports at that step and after it.
func (s *Series) rewind(step Value) {
	s.Kept = s.Kept[:s.before(step)]
	s.Reports, s.Zeros = min(len(s.Kept)<<s.Halved, s.Reports), 0
	if len(s.Kept) == 0 {
		s.Halved = 0
	}
	for len(s.Rungs) > 0 && RungAt(len(s.Rungs)-1) > s.Reports {
		s.Rungs = s.Rungs[:len(s.Rungs)-1]
	}
	extremes := []*Point{s.Min, s.Max}
	s.Min, s.Max = nil, nil
	for _, p := range extremes {
		if p != nil && p.Step < step {
			s.noteExtremes(*p)
		}
	}
	for _, p := range s.Kept {
		s.noteExtremes(p)
	}
}

// Points returns the curve: the kept points, with the extremes and the last report among them.
func (s *Series) Points() []Point {
	points := slices.Clone(s.Kept)
	for _, p := range []*Point{s.Min, s.Max, &s.Last} {
		if p == nil || s.Reports == 0 {
			continue
		}
		at, found := slices.BinarySearchFunc(points, p.Step, func(kept Point, step Value) int { return cmp.Compare(kept.Step, step) })
		if !found {
			points = slices.Insert(points, at, *p)
		}
	}
	return points
}

// follow appends the series of a later attempt. resumed is set if that went on from a checkpoint.
func (s *Series) follow(later *Series, resumed bool) {
	if later.Reports == 0 {
		return
	}
	var shift Value
	if later.Source == FromCards || later.Counted && resumed {
		shift = s.Last.Step
	}
	moved := func(p Point) Point { return Point{p.Step + shift, p.Value} }
	s.rewind(moved(later.Kept[0]).Step)
	if s.Reports == 0 {
		s.Rungs = later.Rungs
	}
	for _, p := range later.Points() {
		s.Kept = append(s.Kept, moved(p))
		s.noteExtremes(moved(p))
	}
	for len(s.Kept) > 2*MaxPoints {
		s.halve()
	}
	s.Reports, s.Last, s.Zeros, s.BeforeZeros = s.Reports+later.Reports, moved(later.Last), later.Zeros, later.BeforeZeros
}
