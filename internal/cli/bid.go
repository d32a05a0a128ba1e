package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// bidAnswer is `snipe bid --json`. It has no price if that depends on a minimum bid which was not given.
type bidAnswer struct {
	Tariff string    `json:"tariff"`
	At     time.Time `json:"at"`
	event.Price
	Factor bidding.Decimal `json:"factor"`
	Base   bidding.Decimal `json:"base,omitempty"`
	Until  time.Time       `json:"until,omitzero"`
}

func (a *app) bidCommand() *cobra.Command {
	var name, atText, minBidText string
	cmd := &cobra.Command{
		Use: "bid --tariff NAME-or-FILE", Short: "Print a tariff's limit per GPU-hour", Args: cobra.NoArgs,
		Example: "  snipe bid --tariff autodl-4090 --at 2027-01-05T03:00:00+08:00\n  snipe bid --tariff spot --min-bid '$0.31'",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			at, minBid := time.Now().Truncate(time.Second), bidding.Money{}
			if atText != "" {
				if at, err = time.Parse(time.RFC3339, atText); err != nil {
					return msg.BadTime.With("value", atText)
				}
			}
			if minBidText != "" {
				if minBid, err = bidding.ParseMoney(minBidText); err != nil {
					return msg.BadUsage.With("detail", err, "command", cmd.CommandPath())
				}
			}
			return a.bid(name, at, minBid)
		},
	}
	cmd.Flags().StringVar(&name, "tariff", "", "a tariff `file`, or one of: "+msg.Format(bidding.BuiltinNames()))
	cmd.Flags().StringVar(&atText, "at", "", "the `time`, in RFC 3339 (default: now)")
	cmd.Flags().StringVar(&minBidText, "min-bid", "", "the market's minimum bid, a `price`, for a tariff that multiplies it")
	_ = cmd.MarkFlagRequired("tariff") // defined above
	return cmd
}

func (a *app) bid(name string, at time.Time, minBid bidding.Money) error {
	tariff, err := job.LoadTariff(name)
	if err != nil {
		return err
	}
	rule := tariff.At(at)
	price, base := rule.Price(minBid), cmp.Or(rule.Base, minBid)
	answer := bidAnswer{name, at, event.Price(price), rule.Factor, base.Amount, tariff.NextChange(at)}
	if a.printer.JSON {
		return a.printer.Value(answer)
	}
	if price.IsZero() {
		a.printer.Answer(msg.BidFactor.With("factor", rule.Factor))
	} else {
		a.printer.Answer(msg.BidPrice.With("price", price, "factor", rule.Factor, "base", base))
	}
	if !answer.Until.IsZero() {
		a.printer.Answer(msg.BidUntil.With("until", answer.Until, "zone", answer.Until.Location()))
	}
	return nil
}
