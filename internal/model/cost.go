package model

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// Meter is what a lease's cost depends on besides its latest price.
type Meter struct {
	// Earlier are the prices before the latest, oldest first.
	Earlier []EarlierPrice `json:"earlier_prices,omitempty"`
	// Pauses are the times when its machine was off and came back.
	Pauses []Pause `json:"pauses,omitempty"`
	// OffSince is set while its machine is known to be off.
	OffSince time.Time `json:"off_since,omitzero"`
	// AtMost is set if it may have gone off long before that, which nothing could tell.
	AtMost bool `json:"at_most,omitempty"`
}

// EarlierPrice is a bid that has been changed.
type EarlierPrice struct {
	Until time.Time     `json:"until"`
	Price bidding.Money `json:"price"`
}

// Pause is a stretch without a GPU bill.
type Pause struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Reprice changes the price from that moment on.
func (l *Lease) Reprice(at time.Time, price bidding.Money) {
	l.Earlier, l.Price = append(l.Earlier, EarlierPrice{at, l.Price}), price
}

// Cost estimates the bill up to that moment, and says for how long the machine had been on by then.
func (l *Lease) Cost(until time.Time) (cost bidding.Money, on time.Duration) {
	return l.cost(until, bidding.Money.Cost)
}

// ExactCost is [Lease.Cost] for a budget. Each part that is rounded down would let the machine run on past it.
func (l *Lease) ExactCost(until time.Time) (cost bidding.Money, on time.Duration) {
	return l.cost(until, bidding.Money.ExactCost)
}

func (l *Lease) cost(until time.Time, charge func(price bidding.Money, gpus int, d time.Duration) bidding.Money) (cost bidding.Money, on time.Duration) {
	if l.Ownership == Guest {
		return cost, 0
	}
	if !l.Ended.IsZero() {
		until = clock.Earlier(until, l.Ended)
	}
	cost = bidding.Money{Amount: charge(l.Extra, 1, max(until.Sub(l.Began), 0)).Amount, Currency: l.Currency()}
	if !l.OffSince.IsZero() {
		until = clock.Earlier(until, l.OffSince)
	}
	from := l.Began
	for _, period := range append(slices.Clip(l.Earlier), EarlierPrice{until, l.Price}) {
		to := clock.Earlier(period.Until, until)
		d := to.Sub(from)
		for _, pause := range l.Pauses {
			d -= max(clock.Earlier(pause.To, to).Sub(clock.Later(pause.From, from)), 0)
		}
		d, from = max(d, 0), clock.Later(from, to)
		cost.Amount, on = cost.Amount+charge(period.Price, l.GPUs, d).Amount, on+d
	}
	if cost.Currency != "" && on > 0 {
		cost.Amount = max(cost.Amount, bidding.One/100) // markets round up to their smallest coin
	}
	return cost, on
}

// Costs adds the leases up, one amount for each currency, the latest used last.
func (p *Pool) Costs(now time.Time) (costs []bidding.Money) {
	for _, l := range p.Leases {
		cost, _ := l.Cost(clock.Later(now, l.Ended))
		if at := slices.IndexFunc(costs, func(m bidding.Money) bool { return m.Currency == cost.Currency }); at >= 0 {
			cost.Amount += costs[at].Amount
			costs = slices.Delete(costs, at, at+1)
		}
		if cost.Currency != "" {
			costs = append(costs, cost)
		}
	}
	return costs
}
