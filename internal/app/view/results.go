package view

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Results are a sweep's trials.
type Results struct {
	Sweep string
	Goal  metric.Goal
	// Params names the parameters of all rows, in the order in which they were given.
	Params []string
	Rows   []TrialRow
	Costs  []bidding.Money
	// Unread counts the trials whose end or results are only on a machine.
	Unread int
}

// TrialRow is one trial. Its JSON is that of `snipe results --json`.
type TrialRow struct {
	ID     string            `json:"id"`
	Name   string            `json:"name"`
	Values map[string]string `json:"values"`
	// State is waiting, running, unfetched, unknown, succeeded, diverged, failed, pruned or stopped.
	State    string        `json:"state"`
	ExitCode *int          `json:"exit_code"`
	Metric   string        `json:"metric"`
	Best     *metric.Value `json:"best"`
	Last     *metric.Value `json:"last"`
	Spending
	// Output is the folder on this computer that its results land in.
	Output string `json:"output,omitempty"`

	trial    *model.Trial
	standing metric.Standing
}

// Label writes its values, as its folder is named.
func (r TrialRow) Label() string { return r.trial.Values.String() }

// Spending is how long trials have run, and what their cards have cost meanwhile.
type Spending struct {
	Seconds  event.Seconds   `json:"seconds"`
	Cost     bidding.Decimal `json:"cost"`
	Currency string          `json:"currency"`
}

// CostText writes the cost for people, or a dash.
func (s Spending) CostText() string {
	const cent = bidding.One / 100
	switch {
	case s.Cost == 0:
		return "-"
	case s.Cost < cent:
		return "<" + bidding.Money{Amount: cent, Currency: s.Currency}.String()
	}
	return bidding.Money{Amount: (s.Cost + cent/2) / cent * cent, Currency: s.Currency}.String()
}

// ResultsOf ranks the trials. holders are the sweep's runs, and metricName replaces its metric unless it is empty.
func ResultsOf(sweep *model.Sweep, trials []*model.Trial, holders []model.State, metricName string) (Results, error) {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t *model.Trial) bool { return !t.Counts() })
	goal, err := goalFor(sweep, trials, metricName)
	results := Results{Sweep: sweep.Name, Goal: goal, Rows: []TrialRow{}}
	for _, t := range trials {
		row := rowOf(sweep, t, goal)
		hasEnded := func(holder model.State) bool { return holder.ID == t.Holder && holder.Outcome != nil }
		if t.State.OnMachine() && t.State != model.TrialEnded && slices.ContainsFunc(holders, hasEnded) {
			row.State = "unknown"
		}
		if row.State == "unknown" || t.State == model.TrialEnded {
			results.Unread++
		}
		for _, v := range t.Values {
			if !slices.Contains(results.Params, v.Name) {
				results.Params = append(results.Params, v.Name)
			}
		}
		results.Rows = append(results.Rows, row)
	}
	slices.SortStableFunc(results.Rows, results.rank)
	return results, err
}

func goalFor(sweep *model.Sweep, trials []*model.Trial, metricName string) (metric.Goal, error) {
	goal := sweep.Trials.Goal
	var summaries []metric.Summary
	for _, t := range trials {
		summaries = append(summaries, t.Summary)
	}
	if metricName == "" || metric.SameName(metricName, goal.Metric) {
		return goal.Or(summaries...), nil
	}
	var known []string
	for _, summary := range summaries {
		if summary.Find(metricName) != nil {
			return metric.Goal{Metric: metricName, Maximize: metric.HigherIsBetter(metricName)}, nil
		}
		known = append(known, summary.Names()...)
	}
	return goal, msg.UnknownMetric.With("run", sweep.Name, "metric", metricName, "names", slices.Compact(slices.Sorted(slices.Values(known))))
}

func rowOf(sweep *model.Sweep, t *model.Trial, goal metric.Goal) TrialRow {
	row := TrialRow{
		ID: sweep.RunID(t), Name: sweep.RunName(t), Values: map[string]string{}, State: t.Shown(), Metric: goal.Metric,
		Spending: Spending{event.SecondsOf(t.Time), t.Cost.Amount, t.Cost.Currency}, trial: t, standing: goal.StandingOf(t.Summary),
	}
	for _, v := range t.Values {
		row.Values[v.Name] = v.Text
	}
	if stats := t.Summary.Find(goal.Metric); stats != nil {
		row.Best, row.Last = row.standing.Best, &stats.Last.Value
	}
	if t.State != model.TrialWaiting && t.State != model.TrialAssigned && t.State != model.TrialRunning {
		row.ExitCode = t.ExitCode
	}
	if sweep.Run.Job.Output != "" {
		row.Output = filepath.Join(sweep.Run.Job.TrialsLandIn(), t.Folder)
	}
	return row
}

// rank orders two trials, the better first. A failed trial comes after every trial that has a value and has not failed.
func (r *Results) rank(a, b TrialRow) int {
	counted := func(row TrialRow) metric.Standing {
		if row.trial.State == model.TrialFailed {
			row.standing.Best = nil
		}
		return row.standing
	}
	return cmp.Or(r.Goal.Rank(counted(a), counted(b)), r.Goal.Rank(a.standing, b.standing))
}

// Sort orders the rows by a column or a parameter. A leading - reverses that.
func (r *Results) Sort(by string) error {
	last := func(row TrialRow) metric.Standing {
		return metric.Standing{Best: row.Last, Diverged: row.standing.Diverged}
	}
	orders := map[string]func(a, b TrialRow) int{
		"best":  r.rank,
		"last":  func(a, b TrialRow) int { return r.Goal.Rank(last(a), last(b)) },
		"run":   func(a, b TrialRow) int { return a.trial.Number - b.trial.Number },
		"state": func(a, b TrialRow) int { return strings.Compare(a.State, b.State) },
		"time":  func(a, b TrialRow) int { return cmp.Compare(a.Seconds, b.Seconds) },
		"cost":  func(a, b TrialRow) int { return cmp.Compare(a.Cost, b.Cost) },
	}
	for _, name := range r.Params {
		orders[name] = func(a, b TrialRow) int { return compareValues(a.Values[name], b.Values[name]) }
	}
	return sortBy(r.Rows, orders, by)
}

func sortBy[Row any](rows []Row, orders map[string]func(a, b Row) int, by string) error {
	name, reversed := strings.CutPrefix(by, "-")
	order := orders[name]
	switch {
	case order == nil:
		return msg.UnknownParam.With("flag", "--sort", "name", suggest.Quotable(name), "names", slices.Sorted(maps.Keys(orders)))
	case reversed:
		slices.SortStableFunc(rows, func(a, b Row) int { return order(b, a) })
	default:
		slices.SortStableFunc(rows, order)
	}
	return nil
}

// compareValues puts numbers in their order, before any other text.
func compareValues(a, b string) int {
	number := func(text string) float64 {
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			return n
		}
		return math.Inf(1)
	}
	return cmp.Or(cmp.Compare(number(a), number(b)), strings.Compare(a, b))
}
