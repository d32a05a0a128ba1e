package model

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// Meter is what an attempt's cost depends on besides its latest price.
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
func (a *Attempt) Reprice(at time.Time, price bidding.Money) {
	a.Earlier, a.Price = append(a.Earlier, EarlierPrice{at, a.Price}), price
}

// Cost estimates the bill up to that moment, and says for how long the machine had been on by then.
func (a *Attempt) Cost(until time.Time) (cost bidding.Money, on time.Duration) {
	if !a.Ended.IsZero() {
		until = clock.Earlier(until, a.Ended)
	}
	cost = bidding.Money{Amount: a.Extra.Cost(1, max(until.Sub(a.Began), 0)).Amount, Currency: a.Currency()}
	if !a.OffSince.IsZero() {
		until = clock.Earlier(until, a.OffSince)
	}
	from := a.Began
	for _, period := range append(slices.Clip(a.Earlier), EarlierPrice{until, a.Price}) {
		to := clock.Earlier(period.Until, until)
		d := to.Sub(from)
		for _, pause := range a.Pauses {
			d -= max(clock.Earlier(pause.To, to).Sub(clock.Later(pause.From, from)), 0)
		}
		d, from = max(d, 0), clock.Later(from, to)
		cost.Amount, on = cost.Amount+period.Price.Cost(a.GPUs, d).Amount, on+d
	}
	if cost.Currency != "" && on > 0 {
		cost.Amount = max(cost.Amount, bidding.One/100) // markets round up to their smallest coin
	}
	return cost, on
}

// Costs adds the attempts up, one amount for each currency, the latest used last.
func (s *State) Costs(now time.Time) (costs []bidding.Money) {
	for _, a := range s.Attempts {
		cost, _ := a.Cost(clock.Later(now, a.Ended))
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
