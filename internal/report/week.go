package report

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/ledger"
)

// Week is the history of one model on one market, folded onto a week.
type Week struct {
	// Hours is indexed by [time.Weekday], then by the hour of the day.
	Hours [7][24]Supply `json:"hours"`
	// Day is the same for all weekdays together.
	Day      [24]Supply `json:"day"`
	Currency string     `json:"currency"`
	// Best is nil until two stretches of the day have been seen and one of them was better.
	Best *Stretch `json:"best,omitempty"`
}

// Supply is the mean of some slots. Each counts the same, so that an eager hunt does not outweigh a patient one.
type Supply struct {
	// Slots is 0 for a time at which snipe never looked.
	Slots int `json:"slots"`
	// InStock is the share of looks that found idle cards, from 0 to 1.
	InStock float64 `json:"in_stock"`
	Idle    float64 `json:"idle"`
	// Price is the lowest on offer, per GPU-hour; 0 if none was listed.
	Price bidding.Decimal `json:"price"`
}

// Stretch is some hours of the day. To is exclusive, and below From across midnight.
type Stretch struct {
	From    int     `json:"from"`
	To      int     `json:"to"`
	InStock float64 `json:"in_stock"`
}

// WeekOf folds slots by their weekday and hour in that zone.
func WeekOf(slots []ledger.Slot, zone *time.Location) Week {
	var week Week
	var hours [7][24]supplySum
	var day [24]supplySum
	for _, slot := range slots {
		at := slot.Start.In(zone)
		hours[at.Weekday()][at.Hour()].add(slot)
		day[at.Hour()].add(slot)
		if slot.Priced > 0 {
			week.Currency = slot.Currency
		}
	}
	for hour := range day {
		week.Day[hour] = day[hour].mean()
		for weekday := range hours {
			week.Hours[weekday][hour] = hours[weekday][hour].mean()
		}
	}
	week.Best = bestStretch(week.Day)
	return week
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
	s.InStock += float64(slot.Stocked) / float64(slot.Looks)
	s.Idle += float64(slot.IdleSum) / float64(slot.Looks)
	if slot.Priced > 0 {
		s.Price += slot.PriceSum / bidding.Decimal(slot.Priced)
		s.priced++
	}
}

func (s *supplySum) mean() Supply {
	slots := float64(max(s.Slots, 1))
	return Supply{s.Slots, s.InStock / slots, s.Idle / slots, s.Price / max(s.priced, 1)}
}

// bestStretch finds the three hours on end, all of them seen, in which cards were most often in stock.
func bestStretch(day [24]Supply) (best *Stretch) {
	const length = 3
	worst := 1.0
	for from := range day {
		stretch, seen := Stretch{From: from, To: (from + length) % len(day)}, true
		for i := range length {
			hour := day[(from+i)%len(day)]
			stretch.InStock, seen = stretch.InStock+hour.InStock/length, seen && hour.Slots > 0
		}
		if !seen {
			continue
		}
		if worst = min(worst, stretch.InStock); best == nil || stretch.InStock > best.InStock {
			best = &stretch
		}
	}
	if best == nil || best.InStock == worst {
		return nil
	}
	return best
}
