package pricehistory

import (
	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Supply is the mean of some slots. Each counts the same, so that an eager hunt does not outweigh a patient one.
type Supply struct {
	Slots int `json:"slots"`
	// InStock is the share of polls that found idle cards, from 0 to 1.
	InStock float64 `json:"in_stock"`
	Idle    float64 `json:"idle"`
	// Price is the lowest on offer, per GPU-hour; 0 if none was listed.
	Price bidding.Decimal `json:"price"`
}

// SupplyOf is the mean of one slot's looks.
func SupplyOf(slot ledger.Slot) Supply {
	var sum supplySum
	sum.add(slot)
	return sum.mean()
}

type supplySum struct {
	Supply
	priced bidding.Decimal // a count, of the type that it divides
}

func (s *supplySum) add(slot ledger.Slot) {
	s.Slots++
	s.InStock += float64(slot.Stocked) / float64(slot.Polls)
	s.Idle += float64(slot.IdleSum) / float64(slot.Polls)
	if slot.Priced > 0 {
		s.Price += slot.PriceSum / bidding.Decimal(slot.Priced)
		s.priced++
	}
}

func (s *supplySum) mean() Supply {
	slots := float64(max(s.Slots, 1))
	return Supply{s.Slots, s.InStock / slots, s.Idle / slots, s.Price / max(s.priced, 1)}
}

// PriceOf is the mean of a slot's prices, or zero.
func PriceOf(slot ledger.Slot) bidding.Money {
	if slot.Priced == 0 {
		return bidding.Money{}
	}
	return bidding.Money{Amount: SupplyOf(slot).Price, Currency: slot.Currency}
}
