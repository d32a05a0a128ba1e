package event

import (
	"fmt"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Machine says what was taken.
type Machine struct {
	Account  string `json:"account"`
	Instance string `json:"instance,omitempty"`
	Region   string `json:"region,omitempty"`
	GPU      string `json:"gpu"`
	GPUs     int    `json:"gpus"`
	Price
	// Spot is set if the price is a bid.
	Spot bool `json:"spot,omitempty"`
}

// Offer is what a dry run would take.
type Offer struct {
	Machine
	Host  string `json:"host"`
	Image string `json:"image,omitempty"`
}

func (*Offer) Type() string { return "offer" }
func (e *Offer) Text(lang msg.Lang) string {
	if e.Image != "" && e.Amount == 0 {
		return msg.WouldTry.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "image", e.Image).In(lang)
	}
	if e.Region == "" && e.Amount == 0 {
		return msg.WouldTake.With("instance", e.Instance, "gpus", e.GPUs, "gpu", e.GPU).In(lang)
	}
	if e.Spot {
		return msg.WouldBid.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "host", e.Host, "region", e.Region, "price", e.Written()).In(lang)
	}
	if e.Instance != "" {
		return msg.WouldUse.With("instance", e.Instance, "gpus", e.GPUs, "gpu", e.GPU, "price", e.Written()).In(lang)
	}
	return msg.WouldRent.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "host", e.Host, "region", e.Region, "price", e.Written(), "image", e.Image).In(lang)
}

// Ordered is an order or a power-on that the market accepted. The bill runs from here.
type Ordered struct {
	Machine
	Image string `json:"image,omitempty"`
}

func (*Ordered) Type() string { return "ordered" }
func (e *Ordered) Text(lang msg.Lang) string {
	if e.Spot {
		return msg.BidPlaced.With("instance", e.Instance, "price", e.Written()).In(lang)
	}
	if e.Image == "" {
		return msg.PoweredOn.With("instance", e.Instance).In(lang)
	}
	return msg.Ordered.With("instance", e.Instance, "image", e.Image).In(lang)
}

// Acquired is a machine that is up with its cards.
type Acquired struct {
	Machine
	SSH string `json:"ssh,omitempty"`
	// Devices is set on a shared machine, where the cards are some among others.
	Devices string `json:"devices,omitempty"`
}

func (*Acquired) Type() string { return "acquired" }
func (e *Acquired) Text(lang msg.Lang) string {
	if e.Devices != "" {
		return strings.TrimSpace(msg.AcquiredShared.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "instance", e.Instance, "devices", e.Devices).In(lang) + "\n" + msg.Plain(e.SSH))
	}
	return msg.Acquired.With("gpus", e.GPUs, "gpu", e.GPU, "account", e.Account, "region", e.Region,
		"price", e.Written(), "instance", e.Instance, "ssh", e.SSH).In(lang)
}

// Bid is a change of the bid for a machine.
type Bid struct {
	Instance string `json:"instance"`
	Price
	Before bidding.Decimal `json:"before"`
	MinBid bidding.Decimal `json:"min_bid"`
}

func (*Bid) Type() string { return "bid" }
func (e *Bid) Text(lang msg.Lang) string {
	return msg.BidChanged.With("instance", e.Instance, "price", e.Written(), "before", Price{e.Before, e.Currency}.Written(),
		"min", Price{e.MinBid, e.Currency}.Written()).In(lang)
}

// Woke is a machine that has come back on, with its agent.
type Woke struct {
	Instance string  `json:"instance"`
	Off      Seconds `json:"off_seconds"`
}

func (*Woke) Type() string { return "woke" }
func (e *Woke) Text(lang msg.Lang) string {
	return msg.Woke.With("instance", e.Instance, "duration", e.Off.Duration()).In(lang)
}

// Verified lists the cards that passed the check, which the job will get.
type Verified struct {
	gpu.Reading
	// Devices is their CUDA_VISIBLE_DEVICES.
	Devices string `json:"devices"`
	Host    string `json:"host,omitempty"`
}

// Acquired describes the taking of these cards at an account that is no market.
func (e *Verified) Acquired(account string) *Acquired {
	machine := Machine{Account: account, Instance: e.Host, GPU: "GPU", GPUs: strings.Count(e.Devices, ",") + 1}
	if len(e.Cards) > 0 {
		machine.GPU = e.Cards[0].Name
	}
	return &Acquired{Machine: machine, Devices: e.Devices}
}

func (*Verified) Type() string { return "verified" }
func (e *Verified) Text(lang msg.Lang) string {
	if len(e.Cards) == 0 {
		return msg.CardsAssigned.With("devices", e.Devices).In(lang)
	}
	cards := make([]string, len(e.Cards))
	for i, card := range e.Cards {
		cards[i] = fmt.Sprintf("[%d] %s", card.Index, card.Name)
		if card.MemoryTotalMiB != nil {
			cards[i] += fmt.Sprintf(" %d MiB", *card.MemoryTotalMiB)
		}
	}
	return msg.Verified.With("source", e.Source, "cards", cards).In(lang)
}

// Rejected is a machine that is no good. The hunt goes on without it.
type Rejected struct {
	Instance string       `json:"instance"`
	Reason   *msg.Message `json:"reason"`
}

func (*Rejected) Type() string { return "rejected" }
func (e *Rejected) Text(lang msg.Lang) string {
	return msg.Rejected.With("instance", e.Instance, "reason", e.Reason).In(lang)
}

// Stopped is a machine that the market shows as off. Its cost is an estimate from the list price.
type Stopped struct {
	Instance string          `json:"instance"`
	Released bool            `json:"released"`
	Seconds  Seconds         `json:"seconds"`
	Cost     bidding.Decimal `json:"cost"`
	Currency string          `json:"currency"`
	// AtMost is set if it is not known when it went off, so that the time up to now is counted.
	AtMost bool `json:"at_most,omitempty"`
}

func (*Stopped) Type() string { return "stopped" }
func (e *Stopped) Text(lang msg.Lang) string {
	if e.AtMost {
		return msg.StoppedSometime.With("instance", e.Instance, "cost", Price{e.Cost, e.Currency}.Written()).In(lang)
	}
	template := msg.Stopped
	if e.Released {
		template = msg.Released
	}
	return template.With("instance", e.Instance, "duration", e.Seconds.Duration(), "cost", Price{e.Cost, e.Currency}.Written()).In(lang)
}

// Billing is a machine that snipe leaves running.
type Billing struct {
	Instance string `json:"instance"`
	// Intended is false if the user must act to end the bill.
	Intended bool         `json:"intended"`
	Reason   *msg.Message `json:"reason"`
}

func (*Billing) Type() string                { return "billing" }
func (e *Billing) Text(lang msg.Lang) string { return e.Reason.In(lang) }
