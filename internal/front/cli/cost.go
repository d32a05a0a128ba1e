package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c runCommands) costCommand() *cobra.Command {
	var by string
	var asCSV bool
	cmd := &cobra.Command{
		Use: "cost", Short: "Estimate spending on GPUs, and what is left of the limits", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains(view.Groupings, view.Grouping(by)) {
				return msg.FlagNeeds.With("flag", "--by", "need", "run|day|month|gpu|account|sweep")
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
			defer c.sayMonth(runs, costs)
			return c.listCosts(costs, view.Grouping(by))
		},
	}
	cmd.Flags().StringVar(&by, "by", "run", "add up by `run|day|month|gpu|account|sweep`")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func (c runCommands) listCosts(costs []view.Cost, by view.Grouping) error {
	header := msg.CostHeader.With()
	if by.HasLimits() {
		header = msg.CostLeftHeader.With()
	}
	var rows [][]any
	for _, row := range slices.Concat(costs, view.Totals(costs, msg.Total.With().In(c.printer.Lang))) {
		if row.Name != "" && row.Name != row.Key {
			row.Key += " " + row.Name
		}
		cells := []any{row.Key, fmt.Sprintf("%.2f", row.GPUHours), row.Text()}
		if row.Left != nil {
			cells = append(cells, *row.Left)
		}
		rows = append(rows, cells)
	}
	return c.listing(costs, header, rows, msg.NoCosts.With())
}

func (c runCommands) sayMonth(runs *app.Service, costs []view.Cost) {
	currency := ""
	if len(costs) > 0 {
		currency = costs[len(costs)-1].Currency
	}
	if month := runs.Month(currency); month != nil && !c.printer.JSON {
		c.printer.Answer(month.Message())
	}
}

func writeCosts(out io.Writer, by string, costs []view.Cost) error {
	records := [][]string{{by, "name", "gpu_hours", "cost", "currency", "at_most", "left", "left_currency"}}
	for _, row := range costs {
		left := []string{"", ""}
		if row.Left != nil {
			left = []string{row.Left.Amount.String(), csvText(row.Left.Currency)}
		}
		cells := []string{csvText(row.Key), csvText(row.Name), fmt.Sprint(row.GPUHours), row.Cost.String(), csvText(row.Currency), strconv.FormatBool(row.AtMost)}
		records = append(records, append(cells, left...))
	}
	for i := range records {
		if !view.Grouping(by).HasLimits() {
			records[i] = records[i][:len(records[i])-2]
		}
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
