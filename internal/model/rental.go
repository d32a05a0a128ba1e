package model

import (
	"cmp"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Rental is what an order is for, and a lease has.
type Rental struct {
	Instance  string `json:"instance,omitempty"`
	Host      string `json:"host"`
	Region    string `json:"region"`
	GPU       string `json:"gpu"`
	GPUs      int    `json:"gpus"`
	MemoryMiB int    `json:"memory_mib"`
	Image     string `json:"image,omitempty"`
	// Price is per GPU-hour, and Extra per hour for the rest. GPUs is 0 for a boot without them.
	Price bidding.Money `json:"price"`
	Extra bidding.Money `json:"extra,omitzero"`
	// MinBid is set if Price is a bid, to the lowest that would have won.
	MinBid bidding.Money `json:"min_bid,omitzero"`
	// Discounted is set if Price is a fixed spot price, and Erases if stopping the machine deletes its disks.
	Discounted bool `json:"discounted,omitempty"`
	Erases     bool `json:"erases,omitempty"`
	// Clone is set if it is made as a copy of the user's instance.
	Clone Clone `json:"clone,omitzero"`
}

// Clone is what a copy is made of, and how far it has come.
type Clone struct {
	Of string `json:"of"`
	// Price, per GPU-hour, and PaidDiskBytes are the original's.
	Price         bidding.Money `json:"price,omitzero"`
	PaidDiskBytes int64         `json:"paid_disk_bytes,omitempty"`
	// Whole is set once the market has shown the copy complete, and Adopted once it has taken the original's place.
	Whole   bool `json:"whole,omitempty"`
	Adopted bool `json:"adopted,omitempty"`
}

// Unfinished reports whether there is a clone, and it has not been seen whole.
func (c Clone) Unfinished() bool { return c.Of != "" && !c.Whole }

// Preemptible reports whether the market may take the machine away.
func (r Rental) Preemptible() bool { return r.Spot() || r.Discounted }

// Spot reports whether the machine is held by a bid.
func (r Rental) Spot() bool { return !r.MinBid.IsZero() }

// PerHour is what all of it costs, in its currency.
func (r Rental) PerHour() bidding.Decimal {
	return r.Price.Amount*bidding.Decimal(r.GPUs) + r.Extra.Amount
}

// Currency is empty for what costs nothing, or whose price is not known.
func (r Rental) Currency() string { return cmp.Or(r.Price.Currency, r.Extra.Currency) }

// Describe returns a rental on that account as events show it.
func (r Rental) Describe(account string) event.Machine {
	return event.Machine{Account: account, Instance: r.Instance, Region: r.Region, GPU: r.GPU, GPUs: r.GPUs, Price: event.Price(r.Price), Spot: r.Spot()}
}
