package metric

import (
	"cmp"
	"math"
	"slices"
)

// Summary is a run's metrics without their curves.
type Summary struct {
	Stats    []Stats  `json:"stats,omitempty"`
	Progress Progress `json:"progress,omitzero"`
}

// Find returns the statistics of that name, or nil.
func (s Summary) Find(name string) *Stats {
	if at := slices.IndexFunc(s.Stats, func(stats Stats) bool { return SameName(stats.Name, name) }); at >= 0 {
		return &s.Stats[at]
	}
	return nil
}

// Reported returns the job's own metrics, scores first, without the numbers that it printed only once.
func (s Summary) Reported() []Stats {
	var scores, others []Stats
	for _, stats := range s.Stats {
		switch {
		case stats.Source == FromCards:
		case IsScore(stats.Name):
			scores = append(scores, stats)
		case stats.Reports > 1:
			others = append(others, stats)
		}
	}
	slices.SortStableFunc(others, func(a, b Stats) int { return cmp.Compare(b.Source, a.Source) }) // a log has stray numbers, and a file has none
	return append(scores, others...)
}

// Names lists the metrics that are worth suggesting.
func (s Summary) Names() (names []string) {
	for _, stats := range s.Reported() {
		names = append(names, stats.Name)
	}
	return names
}

// Step returns the latest step of the metric that the job reports most often, or nil.
func (s Summary) Step() *Value {
	if s.Progress.Total > 0 {
		return &s.Progress.Done
	}
	if reported := s.Reported(); len(reported) > 0 {
		return new(slices.MaxFunc(reported, func(a, b Stats) int { return a.Reports - b.Reports }).Last.Step)
	}
	return nil
}

// Diverged returns the name of a loss that has stopped being a number, or "".
//
// Hugging Face's Trainer logs such a loss as 0. That shows as a 0 beside a gradient that is no number, or as a fall to 0 in one step that lasts.
func (s Summary) Diverged() string {
	const largeFall = 0.05
	gradient := s.Find("grad_norm")
	for _, loss := range s.Stats {
		if !isLoss(loss.Name) {
			continue
		}
		last := float64(loss.Last.Value)
		noNumber := math.IsNaN(last) || math.IsInf(last, 0) && loss.Min != nil
		besideBadGradient := last == 0 && gradient != nil && !gradient.Last.Value.Finite()
		fell := loss.Zeros >= 2 && (!loss.BeforeZeros.Finite() || loss.BeforeZeros > largeFall)
		if noNumber || besideBadGradient || fell && slices.Contains([]string{"loss", "train_loss"}, normal(loss.Name)) {
			return loss.Name
		}
	}
	return ""
}

// Goal is the metric by which runs are compared.
type Goal struct {
	Metric   string `json:"metric,omitempty"`
	Maximize bool   `json:"maximize,omitempty"`
}

// Or returns the goal, or if it names no metric the likeliest among those runs': a score on held-out data, or else any score.
func (g Goal) Or(runs ...Summary) Goal {
	if g.Metric != "" {
		return g
	}
	for _, wanted := range []func(string) bool{func(name string) bool { return isHeldOut(name) && IsScore(name) }, IsScore} {
		for _, run := range runs {
			if at := slices.IndexFunc(run.Names(), wanted); at >= 0 {
				return Goal{run.Names()[at], HigherIsBetter(run.Names()[at])}
			}
		}
	}
	return g
}

// Best returns a run's best value, or nil if it has reported none that is finite.
func (g Goal) Best(run Summary) *Value {
	switch stats := run.Find(g.Metric); {
	case stats == nil || stats.Min == nil:
		return nil
	case g.Maximize:
		return &stats.Max.Value
	default:
		return &stats.Min.Value
	}
}

// Compare orders two values, the better first. One that is not finite is the worst.
func (g Goal) Compare(a, b Value) int {
	cost := func(v Value) float64 {
		switch {
		case !v.Finite():
			return math.Inf(1)
		case g.Maximize:
			return -float64(v)
		}
		return float64(v)
	}
	return cmp.Compare(cost(a), cost(b))
}

// Standing is what ranks a run.
type Standing struct {
	Best     *Value
	Diverged bool
}

// StandingOf returns a run's standing.
func (g Goal) StandingOf(run Summary) Standing { return Standing{g.Best(run), run.Diverged() != ""} }

// Ranks reports whether the run has a value that counts.
func (s Standing) Ranks() bool { return s.Best != nil && !s.Diverged }

// Rank orders two runs, the better first. After those with a value come those without, and last those that have diverged.
func (g Goal) Rank(a, b Standing) int {
	class := func(s Standing) int {
		switch {
		case s.Diverged:
			return 2
		case s.Best == nil:
			return 1
		}
		return 0
	}
	if !a.Ranks() || !b.Ranks() {
		return class(a) - class(b)
	}
	return g.Compare(*a.Best, *b.Best)
}
