package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func offerRow(o app.Offer, lang msg.Lang) []any {
	memory := "?"
	if o.MemoryMiB > 0 {
		memory = event.Bytes(o.MemoryMiB << 20)
	}
	return []any{o.Account, o.GPU, memory, o.IdleText(), o.Written(), cmp.Or(o.Region, "-"), o.Host, o.Refused.Text(lang)}
}

func (c marketCommands) offersCommand() *cobra.Command {
	draft := job.NewDraft()
	var pages int
	var all bool
	cmd := &cobra.Command{
		Use: "offers", Short: "Compare the idle cards of all markets", Args: cobra.NoArgs,
		Example: "  snipe offers --type 4090,3090 --gpus 2\n  snipe offers --min-vram 40G",
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := c.app().Markets().Offers(cmd.Context(), app.OffersRequest{Job: draft.Job, Pages: pages, All: all})
			if err != nil {
				return err
			}
			c.failIf(list.Partial)
			var rows [][]any
			for _, offer := range list.Offers {
				rows = append(rows, offerRow(offer, c.printer.Lang))
			}
			return c.listing(list.Offers, msg.OffersHeader.With(), rows, msg.NoOffers.With())
		},
	}
	bindSettings(cmd, draft, cardSettings...)
	bindSettings(cmd, draft, "on", "region", "avoid", "image", "disk", "max-price", "tariff", "spot")
	cmd.Flags().BoolVar(&all, "all", false, "also show hosts with no idle card")
	cmd.Flags().IntVar(&pages, "pages", 3, "read this many pages of each market, a request each; free hosts come first")
	return cmd
}
