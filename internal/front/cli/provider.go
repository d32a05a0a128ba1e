package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c setupCommands) providerCommand() *cobra.Command {
	var types []string
	check := &cobra.Command{
		Use: "check NAME", Short: "Test a plug-in or an account's driver, ordering and changing nothing", Args: cobra.ExactArgs(1),
		Example: "  snipe provider check mycloud --type 4090",
		RunE:    func(cmd *cobra.Command, args []string) error { return c.checkProvider(cmd.Context(), args[0], types) },
	}
	check.Flags().StringSliceVar(&types, "type", nil, "the GPU `models` to look for (default: any)")
	list := &cobra.Command{
		Use: "list", Short: "Show the built-in providers and the plug-ins on the PATH", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return c.listProviders() },
	}
	return parent("provider", "Work with providers and plug-ins", list, check)
}

func (c setupCommands) listProviders() error {
	found := c.app().Providers().List()
	var rows [][]any
	for _, row := range found {
		last := cmp.Or(msg.Format(row.Abilities), "-")
		if row.Problem != nil {
			last = row.Problem.In(c.printer.Lang)
		}
		rows = append(rows, []any{row.Name, cmp.Or(row.Path, msg.ProviderBuiltIn.With().In(c.printer.Lang)), last})
	}
	return c.listing(found, msg.ProvidersHeader.With(), rows, nil)
}

func (c setupCommands) checkProvider(ctx context.Context, name string, types []string) error {
	results, err := c.app().Providers().Check(ctx, name, types)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, result := range results {
		if result.Verdict == drivercheck.Fail {
			c.status = msg.StatusFailed
		}
		rows = append(rows, []any{result.Check, verdicts[result.Verdict].With().In(c.printer.Lang), result.Detail.In(c.printer.Lang)})
	}
	return c.listing(results, msg.ChecksHeader.With(), rows, nil)
}
