package pricehistory

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Outlook is what the history says of one series. It is an element of `snipe history --json`, and what the page draws.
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
	Hours  [24]*Hour      `json:"hours"`
	Week   [7][24]*Supply `json:"week"`
	Wait   Wait           `json:"wait"`
	Window *Window        `json:"window,omitempty"`
}

// Hour is one hour of the day.
type Hour struct {
	Supply
	Wait Wait `json:"wait"`
}

// OutlookOf sums up a series' slots, of which there must be some, by the clock of that zone.
func OutlookOf(series ledger.Series, slots []ledger.Slot, zone *time.Location) Outlook {
	slots = inLatestCurrency(slots)
	o := Outlook{
		Series: series, Watched: event.SecondsOf(time.Duration(len(slots)) * ledger.SlotLength),
		From: slots[0].Start.In(zone), To: slots[len(slots)-1].Start.Add(ledger.SlotLength).In(zone),
	}
	if zone != time.Local {
		o.Timezone = zone.String()
	}
	spells := spellsOf(slots)
	var waits [24][]spell
	var day [24]supplySum
	var week [7][24]supplySum
	for i, slot := range slots {
		at := slot.Start.In(zone)
		waits[at.Hour()] = append(waits[at.Hour()], spells[i])
		day[at.Hour()].add(slot)
		week[at.Weekday()][at.Hour()].add(slot)
		if slot.Priced > 0 {
			o.Currency = slot.Currency
		}
	}
	for hour, sum := range day {
		if sum.Slots > 0 {
			o.Hours[hour] = &Hour{sum.mean(), meanWait(waits[hour])}
		}
		for weekday := range week {
			if sum := week[weekday][hour]; sum.Slots > 0 {
				o.Week[weekday][hour] = new(sum.mean())
			}
		}
	}
	o.Wait, o.Window = meanWait(spells), bestWindow(o.Hours)
	return o
}

// inLatestCurrency drops what was seen before the account's name came to mean another market.
func inLatestCurrency(slots []ledger.Slot) []ledger.Slot {
	currency := ""
	for i, slot := range slices.Backward(slots) {
		currency = cmp.Or(currency, slot.Currency)
		if slot.Currency != "" && slot.Currency != currency {
			return slots[i+1:]
		}
	}
	return slots
}
