package metric

import "slices"

// MaxSeries is the most series that a record has, besides those of the cards.
const MaxSeries = 64

// Record is all that one attempt of a job has reported.
type Record struct {
	Series   []*Series `json:"series"`
	Progress Progress  `json:"progress,omitzero"`
	// Resumed is set if the attempt went on from a checkpoint.
	Resumed bool `json:"resumed,omitempty"`
	// Wanted names a series that is always given room.
	Wanted string `json:"wanted,omitempty"`
}

// Progress is how far the job has come. It is zero unless the job has said how much there is to do.
type Progress struct {
	Done  Value `json:"done"`
	Total Value `json:"total"`
	// SecondsLeft is 0 if that cannot be told yet.
	SecondsLeft Value `json:"seconds_left,omitempty"`
}

// Of returns the series of that name and source, which it makes if need be. It returns nil if the record is full.
// Settings that a job prints once look like metrics, so they give way to newcomers.
func (r *Record) Of(name string, source Source) *Series {
	own := 0
	for _, s := range r.Series {
		if s.Name == name && s.Source == source {
			return s
		} else if s.Source != FromCards {
			own++
		}
	}
	if own >= MaxSeries && source != FromCards && !r.makeRoom(r.matters(name)) {
		return nil
	}
	s := &Series{Stats: Stats{Name: name, Source: source}}
	r.Series = append(r.Series, s)
	return s
}

func (r *Record) matters(name string) bool { return IsScore(name) || SameName(name, r.Wanted) }

// makeRoom drops a series that was reported only once, and reports whether it found one.
// If matters is set and there is none, it drops any series that does not matter.
func (r *Record) makeRoom(matters bool) bool {
	spare := func(s *Series) bool { return s.Source != FromCards && !r.matters(s.Name) }
	at := slices.IndexFunc(r.Series, func(s *Series) bool { return spare(s) && s.Reports < 2 })
	if at < 0 && matters {
		at = slices.IndexFunc(r.Series, spare)
	}
	if at >= 0 {
		r.Series = slices.Delete(r.Series, at, at+1)
	}
	return at >= 0
}

// Follow adds the record of the run's next attempt.
func (r *Record) Follow(later *Record) {
	for _, s := range later.Series {
		at := slices.IndexFunc(r.Series, func(own *Series) bool { return own.Name == s.Name && own.Source == s.Source })
		if at < 0 {
			r.Series = append(r.Series, s)
		} else {
			r.Series[at].follow(s, later.Resumed)
		}
	}
	r.Progress, r.Wanted = later.Progress, later.Wanted
}

// Distinct returns one series for each name, in the order in which the names came.
func (r *Record) Distinct() (all []*Series) {
	for _, s := range r.Series {
		switch at := slices.IndexFunc(all, func(other *Series) bool { return SameName(other.Name, s.Name) }); {
		case s.Reports == 0:
		case at < 0:
			all = append(all, s)
		case s.serves(all[at]):
			all[at] = s
		}
	}
	return all
}

// serves reports whether s is to be shown in place of another source's series of the same name.
// A file has more digits than the log, but may lag behind it.
func (s *Series) serves(other *Series) bool {
	if s.Source == FromBar || other.Source == FromBar || s.Reports == other.Reports {
		return s.Source > other.Source
	}
	return s.Reports > other.Reports
}

// Find returns the series of that name, or nil.
func (r *Record) Find(name string) *Series {
	all := r.Distinct()
	if at := slices.IndexFunc(all, func(s *Series) bool { return SameName(s.Name, name) }); at >= 0 {
		return all[at]
	}
	return nil
}

// Summary returns the record without its curves.
func (r *Record) Summary() Summary {
	summary := Summary{Progress: r.Progress}
	for _, s := range r.Distinct() {
		summary.Stats = append(summary.Stats, s.Stats)
	}
	return summary
}
