package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c setupCommands) notifyCommand() *cobra.Command {
	var refs []string
	test := &cobra.Command{
		Use: "test [NAME-or-URL...]", Short: "Send a test message, by default to every configured channel",
		RunE: func(cmd *cobra.Command, args []string) error {
			return c.testChannels(cmd.Context(), append(refs, args...))
		},
	}
	test.Flags().StringArrayVar(&refs, "notify", nil, "a channel's `name or URL`, as for a run")
	return parent("notify", "Work with chat channels", test)
}

func (c setupCommands) testChannels(ctx context.Context, refs []string) error {
	results, err := c.app().TestChannels(ctx, refs)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, result := range results {
		outcome := msg.Delivered.With().In(c.printer.Lang)
		if !result.Delivered {
			outcome, c.status = result.Error, msg.StatusFailed
		}
		rows = append(rows, []any{result.Channel, result.Kind, outcome})
	}
	return c.listing(results, msg.ChannelsHeader.With(), rows, nil)
}
