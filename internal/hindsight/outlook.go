package hindsight

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/report"
)

// Outlook is what the history says of one series. It is an element of `snipe history --json`.
type Outlook struct {
	ledger.Series
	Currency string `json:"currency"`
	// Timezone is the IANA name of the zone of the hours. It is empty for this computer's, if its name is not known.
	Timezone string `json:"timezone"`
	// Watched is the length of the slots that have looks, the first of which begins at From; the last ends at To.
	Watched event.Seconds `json:"watched_seconds"`
	From    time.Time     `json:"from"`
	To      time.Time     `json:"to"`
	// Hours has nil for an hour that was never watched. So has Week, which is indexed by [time.Weekday] first.
	Hours  [24]*Hour             `json:"hours"`
	Week   [7][24]*report.Supply `json:"week"`
	Wait   Wait                  `json:"wait"`
	Window *Window               `json:"window,omitempty"`
}

// Hour is one hour of the day.
type Hour struct {
	report.Supply
	Wait Wait `json:"wait"`
}

// Wait is the mean time until cards are in stock, in whole slots: a slot in which any look found some has none.
type Wait struct {
	Mean event.Seconds `json:"seconds"`
	// AtLeast is set if the longest wait was not watched to its end.
	AtLeast bool `json:"at_least"`
}

// Window is the best hours in which to hunt.
type Window struct {
	report.Stretch
	Price bidding.Decimal `json:"price"`
	Cron  string          `json:"cron"`
}

const windowHours = 3

// OutlookOf sums up a series' slots, of which there must be some, by the clock of that zone.
func OutlookOf(series ledger.Series, slots []ledger.Slot, zone *time.Location) Outlook {
	slots = inLatestCurrency(slots)
	week := report.WeekOf(slots, zone)
	o := Outlook{
		Series: series, Currency: week.Currency, Watched: event.SecondsOf(time.Duration(len(slots)) * ledger.SlotLength),
		From: slots[0].Start.In(zone), To: slots[len(slots)-1].Start.Add(ledger.SlotLength).In(zone), Window: bestWindow(week),
	}
	if zone != time.Local {
		o.Timezone = zone.String()
	}
	all := spellsOf(slots)
	var byHour [24][]spell
	for i, slot := range slots {
		hour := slot.Start.In(zone).Hour()
		byHour[hour] = append(byHour[hour], all[i])
	}
	for hour, supply := range week.Day {
		if supply.Slots > 0 {
			o.Hours[hour] = &Hour{supply, meanWait(byHour[hour])}
		}
		for weekday := range week.Hours {
			if supply := week.Hours[weekday][hour]; supply.Slots > 0 {
				o.Week[weekday][hour] = &supply
			}
		}
	}
	o.Wait = meanWait(all)
	return o
}

// inLatestCurrency drops what was seen before the account's name came to mean another market.
func inLatestCurrency(slots []ledger.Slot) []ledger.Slot {
	currency := ""
	for i, slot := range slices.Backward(slots) {
		if currency = cmp.Or(currency, slot.Currency); slot.Currency != "" && slot.Currency != currency {
			return slots[i+1:]
		}
	}
	return slots
}

// spell is how many slots on end were watched without a card. It is cut if the watching ended before the wait did.
type spell struct {
	slots int
	cut   bool
}

// spellsOf returns the wait that began at each slot.
func spellsOf(slots []ledger.Slot) []spell {
	spells := make([]spell, len(slots))
	for i, slot := range slices.Backward(slots) {
		switch {
		case slot.Stocked > 0:
		case i+1 < len(slots) && slots[i+1].Start.Sub(slot.Start) == ledger.SlotLength:
			spells[i] = spell{spells[i+1].slots + 1, spells[i+1].cut}
		default:
			spells[i] = spell{1, true}
		}
	}
	return spells
}

// meanWait is the area under the Kaplan-Meier curve: a wait that was cut counts for as long as it was watched, and no further.
func meanWait(spells []spell) Wait {
	longest := slices.MaxFunc(spells, func(a, b spell) int { return a.slots - b.slots }).slots
	ended, cut := make([]int, longest+1), make([]int, longest+1)
	for _, s := range spells {
		if s.cut {
			cut[s.slots]++
		} else {
			ended[s.slots]++
		}
	}
	waiting, mean, watched := 1.0, 0.0, len(spells)
	for i := range ended {
		if watched -= cut[i]; watched == 0 {
			break
		}
		waiting *= 1 - float64(ended[i])/float64(watched)
		mean, watched = mean+waiting, watched-ended[i]
	}
	return Wait{event.SecondsOf(time.Duration(mean * float64(ledger.SlotLength)).Round(time.Second)), waiting > 0}
}

// bestWindow is the page's best stretch. Where stock favours none, it is the cheapest, and nil if none stands out.
func bestWindow(week report.Week) *Window {
	const cheaperPercent = 98
	if week.Best != nil {
		best, _ := windowAt(week.Day, week.Best.From)
		return &best
	}
	var windows []Window
	for from := range week.Day {
		if w, watched := windowAt(week.Day, from); watched && w.InStock > 0 && w.Price > 0 {
			windows = append(windows, w)
		}
	}
	byPrice := func(a, b Window) int { return cmp.Compare(a.Price, b.Price) }
	if len(windows) == 0 {
		return nil
	} else if best := slices.MinFunc(windows, byPrice); best.Price < slices.MaxFunc(windows, byPrice).Price*cheaperPercent/100 {
		return &best
	}
	return nil
}

// windowAt has no price unless all its hours have.
func windowAt(day [24]report.Supply, from int) (w Window, watched bool) {
	w = Window{Stretch: report.Stretch{From: from, To: (from + windowHours) % len(day)}, Cron: fmt.Sprintf("0 %d * * *", from)}
	priced := true
	for i := range windowHours {
		hour := day[(from+i)%len(day)]
		if hour.Slots == 0 {
			return w, false
		}
		w.InStock, w.Price, priced = w.InStock+hour.InStock, w.Price+hour.Price, priced && hour.Price > 0
	}
	if w.InStock, w.Price = w.InStock/windowHours, w.Price/windowHours; !priced {
		w.Price = 0
	}
	return w, true
}
