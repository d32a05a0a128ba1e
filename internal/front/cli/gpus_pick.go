package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

func (c serverCommands) pickCommand() *cobra.Command {
	draft := job.NewDraft()
	var pid int
	cmd := &cobra.Command{
		Use: "pick", Short: "Wait for idle cards on this computer and print their indices", Args: cobra.NoArgs,
		Long:    "Wait for idle cards on this computer and print their indices.\nNo other snipe takes them for as long as the calling process lives.",
		Example: "  CUDA_VISIBLE_DEVICES=$(snipe gpus pick --gpus 2) || exit\n  export CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER=PCI_BUS_ID",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return c.pick(ctx, app.PickRequest{Request: draft.Request, PID: pid})
		},
	}
	bindSettings(cmd, draft, slices.Concat(cardSettings, idlenessSettings)...)
	bindSettings(cmd, draft, "max-retries", "timeout", "settle", "devices", "priority")
	cmd.Flags().IntVar(&pid, "pid", 0, "keep the cards for the process with this `id` (default: the caller)")
	return cmd
}

func (c serverCommands) pick(ctx context.Context, request app.PickRequest) error {
	// Standard output is for the answer alone.
	asJSON := c.printer.JSON
	c.printer.JSON = false
	cards, err := c.app().PickCards(ctx, request)
	c.printer.Close()
	if err != nil {
		return err
	}
	if asJSON {
		return c.printer.Value(cards)
	}
	_, err = fmt.Fprintln(c.printer.Out, cards.Devices)
	return err
}
