package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c runCommands) costCommand() *cobra.Command {
	var by string
	var asCSV bool
	cmd := &cobra.Command{
		Use: "cost", Short: "Estimate spending on GPUs, by run, day or model", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]view.Grouping{view.ByRun, view.ByDay, view.ByGPU}, view.Grouping(by)) {
				return msg.FlagNeeds.With("flag", "--by", "need", "run|day|gpu")
			} else if asCSV && c.printer.JSON {
				return msg.FlagsClash.With("a", "--csv", "b", "--json")
			}
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			costs, err := runs.Costs(cmd.Context(), view.Grouping(by))
			if err != nil {
				return err
			}
			if asCSV {
				return writeCosts(c.printer.Out, by, costs)
			}
			return c.listCosts(costs)
		},
	}
	cmd.Flags().StringVar(&by, "by", "run", "add up by `run|day|gpu`")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func (c runCommands) listCosts(costs []view.Cost) error {
	totals := view.Totals(costs, msg.Total.With().In(c.printer.Lang))
	var rows [][]any
	for _, row := range slices.Concat(costs, totals) {
		if row.Name != "" && row.Name != row.Key {
			row.Key += " " + row.Name
		}
		rows = append(rows, []any{row.Key, fmt.Sprintf("%.2f", row.GPUHours), row.Text()})
	}
	return c.listing(costs, msg.CostHeader.With(), rows, msg.NoCosts.With())
}

func writeCosts(out io.Writer, by string, costs []view.Cost) error {
	records := [][]string{{by, "name", "gpu_hours", "cost", "currency", "at_most"}}
	for _, row := range costs {
		records = append(records, []string{csvText(row.Key), csvText(row.Name), fmt.Sprint(row.GPUHours), row.Cost.String(), csvText(row.Currency), strconv.FormatBool(row.AtMost)})
	}
	return csv.NewWriter(out).WriteAll(records)
}

// csvText keeps a spreadsheet from reading text as a formula.
func csvText(text string) string {
	text = msg.Plain(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
