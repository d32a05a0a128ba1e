package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c marketCommands) bidCommand() *cobra.Command {
	draft := job.NewDraft()
	var atText string
	var minBid bidding.Money
	cmd := &cobra.Command{
		Use: "bid --tariff NAME-or-FILE", Short: "Print a tariff's limit per GPU-hour, and why", Args: cobra.NoArgs,
		Example: "  snipe bid --tariff autodl-4090 --at 2027-01-05T03:00:00+08:00\n  snipe bid --tariff spot --min-bid '$0.31'\n  snipe bid --tariff learned --type 4090 --spot --work 6h",
		RunE: func(*cobra.Command, []string) (err error) {
			at := time.Now().Truncate(time.Second)
			if atText != "" {
				if at, err = time.Parse(time.RFC3339, atText); err != nil {
					return msg.BadTime.With("value", atText)
				}
			}
			return c.bid(app.BidRequest{Request: draft.Request, At: at, MinBid: minBid})
		},
	}
	borrowFlags(cmd, draft,
		"tariff", "a tariff `file`, or one of: "+msg.Format(job.TariffNames()),
		"max-price", "the `price` per GPU-hour that it stays under",
		"type", "learned: the GPU `model`",
		"on", "learned: the `account`",
		"spot", "learned: a bid, instead of the most to pay at a fixed price",
		"work", "learned: how `long` the job takes (default: --max-time, the time to --until, or 4h)",
		"max-time", "learned: how `long` the job may take",
		"until", "learned: the `time` of day by which it ends",
		"timezone", "learned: the `zone` of times of day (default: this computer's)")
	cmd.Flags().StringVar(&atText, "at", "", "the `time`, in RFC 3339 (default: now)")
	cmd.Flags().Func("min-bid", "the market's minimum bid, a `price`, for a tariff that multiplies it", parsing(&minBid, bidding.ParseMoney))
	_ = cmd.MarkFlagRequired("tariff") // cannot fail: the flag is defined above
	return cmd
}

func (c marketCommands) bid(request app.BidRequest) error {
	answer, err := c.app().Bid(request)
	if err != nil {
		return err
	}
	if c.printer.JSON {
		return c.printer.Value(answer)
	}
	for _, line := range append([]*msg.Message{headline(answer)}, answer.Reasons...) {
		c.printer.Answer(line)
	}
	if !answer.Until.IsZero() {
		c.printer.Answer(msg.BidUntil.With("until", answer.Until, "zone", answer.Until.Location()))
	}
	return nil
}

func headline(b app.Bid) *msg.Message {
	switch {
	case b.Amount == 0 && b.Learned != nil && !b.Learned.Spot:
		return msg.BidCurrentPrice.With()
	case b.Amount == 0:
		return msg.BidFactor.With("factor", b.Factor)
	case b.Learned != nil, b.Capped:
		return msg.BidBarePrice.With("price", b.Written())
	}
	return msg.BidPrice.With("price", b.Written(), "factor", b.Factor, "base", bidding.Money{Amount: b.Base, Currency: b.Currency})
}
