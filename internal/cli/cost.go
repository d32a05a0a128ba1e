package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// costRow is a line of `snipe cost --json`. Key is the run's id, the day or the GPU model.
type costRow struct {
	Key      string          `json:"key"`
	Name     string          `json:"name,omitempty"`
	GPUHours float64         `json:"gpu_hours"`
	Cost     bidding.Decimal `json:"cost"`
	Currency string          `json:"currency"`
	// AtMost is set if a machine went off at an unknown time.
	AtMost bool `json:"at_most,omitempty"`
}

func (a *app) costCommand() *cobra.Command {
	var by string
	var asCSV bool
	cmd := &cobra.Command{
		Use: "cost", Short: "Estimate spending on GPUs, by run, day or model", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !slices.Contains([]string{"run", "day", "gpu"}, by) {
				return msg.FlagNeeds.With("flag", "--by", "need", "run|day|gpu")
			} else if asCSV && a.printer.JSON {
				return msg.FlagsClash.With("a", "--csv", "b", "--json")
			}
			env, err := a.env()
			if err != nil {
				return err
			}
			runs, err := env.Ledger.Recent(math.MaxInt32)
			if err != nil {
				return err
			}
			for i := range runs { // a machine may have stopped itself meanwhile
				runs[i] = *a.sight(cmd.Context(), env, &runs[i]).State
			}
			if asCSV {
				return a.writeCosts(by, costs(runs, by, env.Now()))
			}
			return a.listCosts(costs(runs, by, env.Now()))
		},
	}
	cmd.Flags().StringVar(&by, "by", "run", "add up by `run|day|gpu`")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

// costs adds up the rentals, oldest first. Currencies are never mixed.
func costs(runs []ledger.State, by string, now time.Time) []costRow {
	rows := []costRow{}
	for _, run := range slices.Backward(runs) {
		for _, a := range run.Attempts {
			end := cmp.Or(a.Ended, now)
			// A rental is split at this computer's midnights, and its cost with it.
			for from := a.Began.In(now.Location()); from.Before(end) && a.Currency() != ""; {
				to := time.Date(from.Year(), from.Month(), from.Day()+1, 0, 0, 0, 0, from.Location())
				if end.Before(to) {
					to = end
				}
				costBefore, onBefore := a.Cost(from)
				cost, on := a.Cost(to)
				row := map[string]costRow{"run": {Key: run.ID, Name: run.Name}, "day": {Key: from.Format(time.DateOnly)}, "gpu": {Key: a.GPU}}[by]
				row.GPUHours, row.Cost, row.Currency = (on-onBefore).Hours()*float64(a.GPUs), cost.Amount-costBefore.Amount, cost.Currency
				row.AtMost = a.AtMost
				rows, from = addCost(rows, row), to
			}
		}
	}
	if by != "run" {
		slices.SortStableFunc(rows, func(a, b costRow) int { return cmp.Compare(a.Key, b.Key) })
	}
	for i := range rows {
		rows[i].GPUHours = roundHours(rows[i].GPUHours)
	}
	return rows
}

func addCost(rows []costRow, row costRow) []costRow {
	at := slices.IndexFunc(rows, func(r costRow) bool { return r.Key == row.Key && r.Currency == row.Currency })
	if at < 0 {
		return append(rows, row)
	}
	rows[at].GPUHours += row.GPUHours
	rows[at].Cost += row.Cost
	rows[at].AtMost = rows[at].AtMost || row.AtMost
	return rows
}

func (a *app) listCosts(costs []costRow) error {
	var totals []costRow
	for _, row := range costs {
		totals = addCost(totals, costRow{Key: msg.Total.With().In(a.printer.Lang), GPUHours: row.GPUHours, Cost: row.Cost, Currency: row.Currency, AtMost: row.AtMost})
	}
	var rows [][]any
	for _, row := range slices.Concat(costs, totals) {
		if row.Name != "" && row.Name != row.Key {
			row.Key += " " + row.Name
		}
		cost := bidding.Money{Amount: row.Cost, Currency: row.Currency}.String()
		if row.AtMost {
			cost = "≤" + cost
		}
		rows = append(rows, []any{row.Key, fmt.Sprintf("%.2f", row.GPUHours), cost})
	}
	return a.listing(costs, msg.CostHeader.With(), rows, msg.NoCosts.With())
}

func (a *app) writeCosts(by string, costs []costRow) error {
	records := [][]string{{by, "name", "gpu_hours", "cost", "currency", "at_most"}}
	for _, row := range costs {
		records = append(records, []string{csvText(row.Key), csvText(row.Name), fmt.Sprint(row.GPUHours), row.Cost.String(), csvText(row.Currency), strconv.FormatBool(row.AtMost)})
	}
	return csv.NewWriter(a.printer.Out).WriteAll(records)
}

// csvText keeps a spreadsheet from reading text as a formula.
func csvText(text string) string {
	if text = msg.Plain(text); strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
