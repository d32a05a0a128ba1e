package cli

import (
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/model/job"
)

func (c marketCommands) watchCommand() *cobra.Command {
	draft := job.NewDraft()
	cmd := &cobra.Command{
		Use: "watch", Short: "Record stock and prices, and tell of cards, without renting", Args: cobra.NoArgs,
		Example: "  snipe watch --type 4090,3090 --timeout 7d\n  snipe watch --type 4090 --gpus 2 --max-price 2.2 --notify group",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return c.app().Markets().Watch(ctx, &draft.Job)
		},
	}
	borrowFlags(cmd, draft,
		"type", "GPU `models`, such as 4090,3090 (default: all that are listed)",
		"gpus", "count only hosts with `N` idle cards (default 1)",
		"on", "the `accounts` to watch (default: every configured market)",
		"region", "watch only these `regions`",
		"spot", "record the lowest bids that win, where a market takes bids",
		"max-price", "tell only of cards at up to this `price` per GPU-hour",
		"notify", "tell this channel when cards come, by `name or URL`; repeatable (default: none)",
		"timeout", "stop after this `long`, such as 90m or 7d (default: on Ctrl-C)")
	return cmd
}
