package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c machineCommands) machinesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "machines", Short: "List the machines that snipe holds or has left, and what they cost", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			machines, err := runs.Machines(cmd.Context())
			if err != nil {
				return err
			}
			var rows [][]any
			for _, m := range machines {
				rows = append(rows, machineRow(&m, c.printer.Lang))
			}
			return c.listing(machines, msg.MachinesHeader.With(), rows, msg.NoMachines.With())
		},
	}
}

func machineRow(m *app.Machine, lang msg.Lang) []any {
	gpu, cost, perHour, use := "-", "-", "-", "-"
	if m.GPUs > 0 {
		gpu = fmt.Sprintf("%d × %s", m.GPUs, m.GPU)
	}
	if m.Currency != "" {
		cost, perHour = bidding.Money{Amount: m.Cost, Currency: m.Currency}.String(), bidding.Money{Amount: m.PerHour, Currency: m.Currency}.String()
	}
	if main := m.MainUse(); main != nil {
		use = main.In(lang)
	}
	return []any{cmp.Or(m.Name, "-"), m.State.Message().In(lang), gpu, cmp.Or(m.Instance, "-"), cmp.Or(m.Run, "-"), cost, perHour, use, dayAndTime(m.StopsAt), dayAndTime(m.WipedAt)}
}

func dayAndTime(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return at.Local().Format("01-02 15:04")
}
