package view

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Means are a sweep's trials, with those in one row that differ only in some parameters.
type Means struct {
	Goal metric.Goal
	// Params are the others.
	Params []string
	Rows   []MeanRow
}

// MeanRow is such a group. Its JSON is that of `snipe results --mean-over NAME --json`.
type MeanRow struct {
	Values map[string]string `json:"values"`
	// Counted is how many of its Trials have succeeded with a value, and so are in the mean.
	Trials  int    `json:"trials"`
	Counted int    `json:"counted"`
	Metric  string `json:"metric"`
	// Mean is that of their best values, and Deviation their sample standard deviation.
	Mean      *metric.Value `json:"mean"`
	Deviation *metric.Value `json:"deviation"`
	// Diverged is set if any of them has. Such a group ranks last, because its mean leaves its worst trial out.
	Diverged bool `json:"diverged"`
	Spending

	counted []float64
}

// MeanOver groups the rows, the best mean first.
func (r *Results) MeanOver(names []string) (Means, error) {
	for _, name := range names {
		if !slices.Contains(r.Params, name) {
			return Means{}, msg.UnknownParam.With("flag", "--mean-over", "name", suggest.Quotable(name), "names", r.Params)
		}
	}
	means := Means{Goal: r.Goal, Params: slices.DeleteFunc(slices.Clone(r.Params), func(name string) bool { return slices.Contains(names, name) }), Rows: []MeanRow{}}
	groups := map[string]int{}
	for _, row := range r.Rows {
		key := row.trial.Values.Without(names...).Key()
		if _, known := groups[key]; !known {
			values := maps.Clone(row.Values)
			maps.DeleteFunc(values, func(name, _ string) bool { return slices.Contains(names, name) })
			groups[key], means.Rows = len(means.Rows), append(means.Rows, MeanRow{Values: values, Metric: r.Goal.Metric})
		}
		means.Rows[groups[key]].add(row)
	}
	for i := range means.Rows {
		means.Rows[i].average()
	}
	return means, means.Sort("best")
}

func (m *MeanRow) add(row TrialRow) {
	m.Trials, m.Seconds, m.Diverged = m.Trials+1, m.Seconds+row.Seconds, m.Diverged || row.standing.Diverged
	if m.Currency = cmp.Or(m.Currency, row.Currency); m.Currency == row.Currency {
		m.Cost += row.Cost
	}
	if row.standing.Ranks() && row.ExitCode != nil && *row.ExitCode == 0 && row.trial.State != model.TrialPruned && row.trial.State != model.TrialStopped {
		m.counted = append(m.counted, float64(*row.Best))
	}
}

func (m *MeanRow) average() {
	if m.Counted = len(m.counted); m.Counted == 0 {
		return
	}
	var mean, squares float64
	for _, value := range m.counted {
		mean += value / float64(m.Counted)
	}
	for _, value := range m.counted {
		squares += (value - mean) * (value - mean)
	}
	if m.Mean = new(metric.Value(mean)); m.Counted > 1 {
		m.Deviation = new(metric.Value(math.Sqrt(squares / float64(m.Counted-1))))
	}
}

// Sort is [Results.Sort] for the groups.
func (m *Means) Sort(by string) error {
	standing := func(row MeanRow) metric.Standing { return metric.Standing{Best: row.Mean, Diverged: row.Diverged} }
	orders := map[string]func(a, b MeanRow) int{
		"best": func(a, b MeanRow) int { return m.Goal.Rank(standing(a), standing(b)) },
		"time": func(a, b MeanRow) int { return cmp.Compare(a.Seconds, b.Seconds) },
		"cost": func(a, b MeanRow) int { return cmp.Compare(a.Cost, b.Cost) },
	}
	for _, name := range m.Params {
		orders[name] = func(a, b MeanRow) int { return compareValues(a.Values[name], b.Values[name]) }
	}
	return sortBy(m.Rows, orders, by)
}
