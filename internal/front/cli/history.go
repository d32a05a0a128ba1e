package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c marketCommands) historyCommand() *cobra.Command {
	draft := job.NewDraft()
	cmd := &cobra.Command{
		Use: "history", Short: "Draw recorded prices and stock by hour, with the wait and the best time to hunt", Args: cobra.NoArgs,
		Example: "  snipe history --type 4090\n  snipe history --type 4090 --on vast --spot --timezone Asia/Shanghai",
		RunE:    func(*cobra.Command, []string) error { return c.history(&draft.Request) },
	}
	borrowFlags(cmd, draft,
		"type", "GPU `models`, such as 4090,3090 (default: list what is recorded)",
		"on", "only these `accounts`",
		"spot", "the lowest bids that won, instead of the fixed prices",
		"timezone", "the `zone` of the hours, such as Asia/Shanghai (default: this computer's)")
	return cmd
}

func (c marketCommands) history(request *job.Request) error {
	prices, err := c.app().Prices()
	if err != nil {
		return err
	}
	outlooks, err := prices.Outlooks(request)
	if err != nil {
		return err
	}
	if len(request.Types) == 0 || len(outlooks) == 0 || c.printer.JSON {
		var rows [][]any
		for _, o := range outlooks {
			rows = append(rows, []any{o.Account, o.GPU, o.Watched.Duration(), o.Wait, o.To})
		}
		return c.listing(outlooks, msg.RecordedHeader.With(), rows, msg.NoHistory.With("command", app.WatchLine(request)))
	}
	for i, o := range outlooks {
		if i > 0 {
			fmt.Fprintln(c.printer.Out)
		}
		o.Draw(c.printer)
	}
	return nil
}
