package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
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
	// Capped is set if the price is --max-price.
	Capped  bool           `json:"capped,omitempty"`
	Learned *learnedAnswer `json:"learned,omitempty"`
}

func (a *app) bidCommand() *cobra.Command {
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
			return a.bid(&draft.Job, at, minBid)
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
	_ = cmd.MarkFlagRequired("tariff") // defined above
	return cmd
}

func answerFor(name string, tariff *bidding.Tariff, at time.Time, minBid bidding.Money) bidAnswer {
	rule := tariff.At(at)
	return bidAnswer{
		Tariff: name, At: at, Price: event.Price(rule.Price(minBid)), Factor: rule.Factor, Base: cmp.Or(rule.Base, minBid).Amount, Until: tariff.NextChange(at),
	}
}

func (a *app) bid(j *job.Job, at time.Time, minBid bidding.Money) error {
	find := tariffBid
	if j.Tariff == job.Learned {
		find = a.learnedBid
	}
	answer, lines, err := find(j, at, minBid)
	if err != nil {
		return err
	}
	if answer.Amount != 0 {
		most, err := a.convert("--max-price", j.MaxPrice, cmp.Or(answer.Currency, j.MaxPrice.Currency))
		if err != nil {
			return err
		} else if !most.IsZero() && most.Amount < answer.Amount {
			lines = append(lines, msg.BidCapped.With("price", answer.Written()))
			answer.Price, answer.Capped = event.Price(most), true
		}
	} else if !j.MaxPrice.IsZero() {
		lines = append(lines, msg.BidAtMost.With("price", j.MaxPrice))
	}
	if a.printer.JSON {
		return a.printer.Value(answer)
	}
	for _, line := range append([]*msg.Message{answer.headline()}, lines...) {
		a.printer.Answer(line)
	}
	if !answer.Until.IsZero() {
		a.printer.Answer(msg.BidUntil.With("until", answer.Until, "zone", answer.Until.Location()))
	}
	return nil
}

func tariffBid(j *job.Job, at time.Time, minBid bidding.Money) (bidAnswer, []*msg.Message, error) {
	tariff, err := job.LoadTariff(j.Tariff)
	if err != nil {
		return bidAnswer{}, nil, err
	}
	return answerFor(j.Tariff, tariff, at, minBid), nil, nil
}

func (b bidAnswer) headline() *msg.Message {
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

// convert returns a flag's amount in that currency. It reads the configuration only if it needs a rate.
func (a *app) convert(flag string, amount bidding.Money, currency string) (bidding.Money, error) {
	if converted, ok := bidding.Rates(nil).Convert(amount, currency); ok {
		return converted, nil
	}
	cfg, err := a.loadConfig("")
	if err != nil {
		return amount, err
	}
	if converted, ok := cfg.Rates().Convert(amount, currency); ok {
		return converted, nil
	}
	return amount, msg.WrongCurrency.With("flag", flag, "given", amount.Currency, "currency", currency)
}
