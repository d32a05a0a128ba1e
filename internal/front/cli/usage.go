package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c serverCommands) usageCommand() *cobra.Command {
	var on []string
	var days uint16
	cmd := &cobra.Command{
		Use: "usage", Short: "Show GPU-hours on shared servers, by user and day", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			servers, err := c.app().Servers(on)
			if err != nil {
				return err
			}
			uses, failures := servers.Usage(cmd.Context(), int(days))
			for _, failure := range failures {
				c.printer.Say(failure)
			}
			c.failIf(len(failures) > 0)
			var rows [][]any
			for _, use := range uses {
				rows = append(rows, []any{use.Day, use.User, fmt.Sprintf("%.2f", use.GPUHours)})
			}
			return c.listing(uses, msg.UsageHeader.With(), rows, msg.NoUsage.With())
		},
	}
	cmd.Flags().StringSliceVar(&on, "on", nil, "add up these `accounts` (default: local)")
	cmd.Flags().Uint16Var(&days, "days", 7, "go back `N` days, today included")
	return cmd
}
