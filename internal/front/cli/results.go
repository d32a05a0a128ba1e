package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type resultsOptions struct {
	sort, metric string
	meanOver     []string
	asCSV        bool
}

func (c sweepCommands) resultsCommand() *cobra.Command {
	var options resultsOptions
	cmd := &cobra.Command{
		Use: "results [SWEEP]", Short: "List a sweep's trials, the best first", Args: cobra.MaximumNArgs(1),
		Example: `  snipe results lr --mean-over seed
  snipe results lr --sort lr --csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.asCSV && c.printer.JSON {
				return msg.FlagsClash.With("a", "--csv", "b", "--json")
			}
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			results, err := runs.Results(cmd.Context(), optional(args), options.metric)
			if err != nil {
				return err
			}
			if results.Unread > 0 {
				defer c.printer.Say(msg.TrialsOnMachines.With("count", results.Unread, "name", results.Sweep))
			}
			if len(options.meanOver) > 0 {
				return c.listMeans(results, options)
			}
			return c.listResults(results, options)
		},
	}
	cmd.Flags().StringVar(&options.sort, "sort", "best", "order by this `column`: best, last, run, state, time, cost or a parameter; a leading - reverses")
	cmd.Flags().StringVar(&options.metric, "metric", "", "show the metric of this `name` in place of the sweep's own")
	cmd.Flags().StringSliceVar(&options.meanOver, "mean-over", nil, "give the mean and the deviation over these `parameters`, such as seed")
	cmd.Flags().BoolVar(&options.asCSV, "csv", false, "print CSV")
	return cmd
}

func (c sweepCommands) listResults(results view.Results, options resultsOptions) error {
	if err := results.Sort(options.sort); err != nil {
		return err
	}
	switch {
	case c.printer.JSON:
		return c.printer.Value(results.Rows)
	case options.asCSV:
		records := [][]string{slices.Concat([]string{"run"}, results.Params, strings.Fields("state metric best last seconds cost currency"))}
		for _, row := range results.Rows {
			records = append(records, slices.Concat(
				[]string{csvText(row.Name)}, csvValues(results.Params, row.Values), []string{row.State, csvText(row.Metric), exact(row.Best), exact(row.Last)}, csvSpending(row.Spending)))
		}
		return csv.NewWriter(c.printer.Out).WriteAll(records)
	}
	var rows [][]any
	for _, row := range results.Rows {
		state := event.TrialState(row.State).In(c.printer.Lang)
		if row.State == "failed" {
			state += fmt.Sprintf(" (%d)", *row.ExitCode)
		}
		rows = append(rows, slices.Concat([]any{row.Name}, valueCells(results.Params, row.Values), []any{state, rounded(row.Best), rounded(row.Last)}, spendingCells(row.Spending)))
	}
	c.printer.Table(msg.ResultsHeader.With("params", strings.Join(results.Params, "|"), "metric", metricHeading(results.Goal)), rows)
	if len(results.Costs) > 0 {
		c.printer.Say(msg.SweepCost.With("cost", event.Sum(results.Costs)))
	}
	return nil
}

func (c sweepCommands) listMeans(results view.Results, options resultsOptions) error {
	means, err := results.MeanOver(options.meanOver)
	switch err = cmp.Or(err, means.Sort(options.sort)); {
	case err != nil:
		return err
	case c.printer.JSON:
		return c.printer.Value(means.Rows)
	case options.asCSV:
		records := [][]string{slices.Concat(means.Params, strings.Fields("trials counted diverged metric mean deviation seconds cost currency"))}
		for _, row := range means.Rows {
			counts := []string{strconv.Itoa(row.Trials), strconv.Itoa(row.Counted), strconv.FormatBool(row.Diverged)}
			records = append(records, slices.Concat(
				csvValues(means.Params, row.Values), counts, []string{csvText(row.Metric), exact(row.Mean), exact(row.Deviation)}, csvSpending(row.Spending)))
		}
		return csv.NewWriter(c.printer.Out).WriteAll(records)
	}
	var rows [][]any
	for _, row := range means.Rows {
		count := fmt.Sprintf("%d/%d", row.Counted, row.Trials)
		if row.Diverged {
			count += " " + msg.StateDiverged.With().In(c.printer.Lang)
		}
		rows = append(rows, slices.Concat(valueCells(means.Params, row.Values), []any{count, rounded(row.Mean), rounded(row.Deviation)}, spendingCells(row.Spending)))
	}
	c.printer.Table(msg.MeansHeader.With("params", strings.Join(append(means.Params, ""), "|"), "metric", metricHeading(means.Goal)), rows)
	return nil
}

// metricHeading keeps a metric's name within one column.
func metricHeading(goal metric.Goal) string { return strings.ReplaceAll(goal.Metric, "|", "/") }

func rounded(v *metric.Value) string {
	if v == nil {
		return "-"
	}
	return v.String()
}

func exact(v *metric.Value) string {
	if v == nil {
		return ""
	}
	return v.Exact()
}

func valueCells(names []string, values map[string]string) (cells []any) {
	for _, name := range names {
		cells = append(cells, cmp.Or(values[name], "-"))
	}
	return cells
}

func spendingCells(s view.Spending) []any {
	if s.Seconds == 0 {
		return []any{"-", "-"}
	}
	return []any{s.Seconds.Duration(), s.CostText()}
}

// csvValues leaves a negative number as it is, which no spreadsheet takes for a formula.
func csvValues(names []string, values map[string]string) (cells []string) {
	for _, name := range names {
		text := values[name]
		if n, err := strconv.ParseFloat(text, 64); err != nil || !metric.Value(n).Finite() {
			text = csvText(text)
		}
		cells = append(cells, text)
	}
	return cells
}

func csvSpending(s view.Spending) []string {
	return []string{fmt.Sprint(float64(s.Seconds)), s.Cost.String(), csvText(s.Currency)}
}
