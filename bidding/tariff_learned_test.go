package bidding_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

const oneDay = 24 * time.Hour

var aMonday = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)

func inCents(cents int) bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(cents) * bidding.One / 100, Currency: "USD"}
}

// watched returns a poll every ten minutes for that long before aMonday. A price of 0 is sold out.
func watched(d time.Duration, cents func(time.Time) int) (seen []bidding.Observation) {
	for at := aMonday.Add(-d); at.Before(aMonday); at = at.Add(10 * time.Minute) {
		seen = append(seen, bidding.Observation{At: at, Price: inCents(cents(at)), InStock: cents(at) > 0})
	}
	return seen
}

func dearByDay(at time.Time) int {
	if at.Hour() >= 8 && at.Hour() < 20 && at.Weekday() != time.Saturday {
		return 200
	}
	return 100
}

func always(cents int) func(time.Time) int { return func(time.Time) int { return cents } }

func TestALearnedPrice(t *testing.T) {
	weeks, days := watched(21*oneDay, dearByDay), watched(4*oneDay, dearByDay)
	future := bidding.Observation{At: aMonday.Add(20 * oneDay), Price: inCents(900), InStock: true}
	yuan := watched(21*oneDay, always(900))[:2000]
	for i := range yuan {
		yuan[i].Price.Currency = "CNY"
	}
	eager := watched(oneDay, always(100))
	for range 1000 {
		eager = append(eager, bidding.Observation{At: aMonday.Add(-12 * time.Hour), Price: inCents(500), InStock: true})
	}
	rare := watched(7*oneDay, func(at time.Time) int { return map[int]int{12: 100}[at.Hour()] })

	for name, c := range map[string]struct {
		history      []bidding.Observation
		bids         bool
		hour, length time.Duration
		now, want    int
		basis        bidding.Basis
	}{
		"a short job at night":           {weeks, true, 2, 1, 100, 102, bidding.SameWeekday},
		"a job that runs into the day":   {weeks, true, 2, 8, 100, 204, bidding.SameWeekday},
		"the same on the cheap weekday":  {weeks, true, 5*24 + 2, 8, 100, 102, bidding.SameWeekday},
		"a few days stand for the week":  {days, true, 2, 8, 100, 204, bidding.SameHours},
		"a bid wins after a rise":        {weeks, true, 2, 1, 300, 306, bidding.SameWeekday},
		"a bid follows a fall":           {weeks, true, 10, 1, 50, 51, bidding.SameWeekday},
		"a bid on a thin history":        {watched(time.Hour, always(500)), true, 2, 1, 100, 110, bidding.Thin},
		"the future is not known":        {slices.Repeat([]bidding.Observation{future}, 99), true, 2, 1, 100, 110, bidding.Thin},
		"an old history is forgotten":    {watched(60*oneDay, always(500))[:3000], true, 2, 1, 100, 110, bidding.Thin},
		"another currency is left out":   {append(yuan, watched(oneDay, always(100))...), false, 2, 4, 150, 105, bidding.AllHours},
		"many looks in a slot count one": {eager, true, 2, 4, 100, 102, bidding.AllHours},
		"a limit by day":                 {weeks, false, 10, 4, 300, 210, bidding.SameWeekday},
		"a long job waits for the night": {weeks, false, 17, 16, 200, 105, bidding.SameWeekday},
		"a short job does not":           {weeks, false, 17, 2, 200, 210, bidding.SameWeekday},
		"a price that is gone":           {append(weeks[:20*144:20*144], watched(oneDay, always(300))...), false, 0, 4, 300, 315, bidding.SameWeekday},
		"a rare card is not passed up":   {rare, false, 2, 4, 300, 300, bidding.Scarce},
		"a limit without a history":      {nil, false, 2, 4, 300, 300, bidding.Thin},
	} {
		at := aMonday.Add(c.hour * time.Hour)
		tariff := bidding.Learn(c.history, bidding.Plan{Start: at, Length: c.length * time.Hour, Bids: c.bids, Patience: c.length * time.Hour / 4})
		if got, why := (bidding.Limit{Tariff: tariff}).At(at, inCents(c.now)), tariff.Explain(at); got != inCents(c.want) || why.Basis != c.basis {
			t.Errorf("%s: got %v by %+v, want %v by %s", name, got, why, inCents(c.want), c.basis)
		}
		if got := (bidding.Limit{Tariff: tariff, Max: inCents(40)}).At(at, inCents(c.now)); got != inCents(40) {
			t.Errorf("%s: %v under a maximum of $0.40", name, got)
		}
	}
}

func TestALearnedLimitGivesWayToThePriceOfTheDay(t *testing.T) {
	tariff := bidding.Learn(watched(7*oneDay, always(100)), bidding.Plan{Start: aMonday, Length: 2 * time.Hour, Patience: 30 * time.Minute})
	limit, over := bidding.Limit{Tariff: tariff, Max: inCents(200)}, aMonday.Add(30*time.Minute)
	if limit.Allows(over.Add(-time.Second), inCents(150)) || !limit.Allows(over, inCents(150)) || limit.Allows(over, inCents(201)) {
		t.Error("the limit must hold until the patience is over, and the maximum for ever")
	}
	if got := tariff.NextChange(aMonday); !got.Equal(over) {
		t.Errorf("the next change is at %v", got)
	}
}
