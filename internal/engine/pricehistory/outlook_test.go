package pricehistory

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

var (
	monday = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)
	series = ledger.Series{Account: "autodl", GPU: "RTX 4090"}
)

// slotsOf reads a slot a character: # in stock, . sold out, a space unwatched, and ! a card followed by a flurry of empty looks.
func slotsOf(pattern string) (slots []ledger.Slot) {
	for i, mark := range pattern {
		s := ledger.Slot{Start: monday.Add(time.Duration(i) * ledger.SlotLength), Polls: 10, Priced: 1, PriceSum: 188 * bidding.One / 100, Currency: "CNY"}
		switch mark {
		case ' ':
			continue
		case '#':
			s.Stocked = s.Polls
		case '!':
			s.Polls, s.Stocked = 90, 1
		}
		slots = append(slots, s)
	}
	return slots
}

func TestTheExpectedWait(t *testing.T) {
	for pattern, want := range map[string]string{
		"####":             "<10m",
		"...#...#":         "15m",
		"...!...!":         "15m",
		"...#        ...#": "15m",
		"...":              ">30m",
		"...      #":       ">23m", // three quarters wait, and for all that is known half an hour or more
		"...#.":            "16m",  // 4/5 wait one slot; the cut wait then drops out, so 8/15 wait two and 4/15 three
	} {
		if got := OutlookOf(series, slotsOf(pattern), time.UTC).Wait.String(); got != want {
			t.Errorf("%q: got %s, want %s", pattern, got, want)
		}
	}
}

func hours(mark string, n int) string { return strings.Repeat(mark, 6*n) }

func TestTheDrawing(t *testing.T) {
	zone, err := time.LoadLocation("Asia/Shanghai")
	if err != nil {
		t.Fatal(err)
	}
	day := hours(" ", 2) + hours(".", 16) + hours("#", 3) + hours(".", 3)
	o := OutlookOf(series, slotsOf(day+day), zone)
	if o.Hours[8] != nil || o.Hours[1].Wait.String() != "35m" {
		t.Errorf("unwatched: %+v; the hour before the cards: %+v", o.Hours[8], o.Hours[1])
	}
	for _, lang := range []msg.Lang{msg.English, msg.Chinese} {
		var out strings.Builder
		o.Draw(&ui.Printer{Out: &out, Lang: lang})
		for _, want := range []string{
			`02:00 +#{10} +100% +#{10} +¥1.88 +<10m +\? # # \? \? \? \?\n`, `08:00 +\? +\? +\? +(\? ){6}\?\n`, `12:00 +\.{10} +0% `,
			`--cron "0 2 \* \* \*" --window 3h --timezone Asia/Shanghai --on autodl --type 4090 `,
		} {
			if !regexp.MustCompile(want).MatchString(out.String()) {
				t.Errorf("no %s in\n%s", want, &out)
			}
		}
		table := strings.Split(out.String(), "\n")[1:26]
		for _, line := range table {
			if width := lipgloss.Width(line); width != lipgloss.Width(table[0]) || width > 80 {
				t.Errorf("%d columns: %s", width, line)
			}
		}
	}
	s := schedule.Schedule{Name: "best", Cron: o.Window.Cron, Window: 3 * time.Hour}
	if s.Job.Timezone = o.Timezone; s.Settle() != nil || !s.Next(monday).Equal(monday.Add(18*time.Hour)) {
		t.Errorf("%s does not fire when the cards come", s.Cron)
	}
}

func TestWithCardsAtAllHoursTheBestWindowIsTheCheapest(t *testing.T) {
	slots := slotsOf(hours("#", 24))
	if w := OutlookOf(series, slots, time.UTC).Window; w != nil {
		t.Errorf("%+v among equal hours", w)
	}
	for i := range slots {
		if hour := slots[i].Start.Hour(); hour >= 23 || hour < 2 {
			slots[i].PriceSum = bidding.One
		}
	}
	if w := OutlookOf(series, slots, time.UTC).Window; w == nil || w.Cron != "0 23 * * *" || w.Price != bidding.One {
		t.Errorf("got %+v", w)
	}
	slots[0].Stocked-- // the cheap hours are now a little short of cards
	if w := OutlookOf(series, slots, time.UTC).Window; w.InStock != 1 {
		t.Errorf("got %+v", w)
	}
}

func TestAWeekIsFoldedInTheReadersZone(t *testing.T) {
	zone := time.FixedZone("", 8*60*60)
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, zone)
	var slots []ledger.Slot
	for hour := range 48 {
		slot := ledger.Slot{Start: monday.Add(time.Duration(hour) * time.Hour).UTC(), Polls: 10}
		if (hour+1)%24 < 3 {
			slot.Stocked, slot.IdleSum, slot.Priced, slot.PriceSum, slot.Currency = 10, 40, 10, 20*bidding.One, "CNY"
		}
		slots = append(slots, slot)
	}
	eager := ledger.Slot{Start: monday.Add(ledger.SlotLength), Polls: 1000}
	o := OutlookOf(series, slices.Insert(slices.Clone(slots), 1, eager), zone)
	if got, want := *o.Week[time.Monday][0], (Supply{Slots: 2, InStock: 0.5, Idle: 2, Price: 2 * bidding.One}); got != want || o.Currency != "CNY" {
		t.Errorf("got %+v in %s", got, o.Currency)
	}
	if o.Week[time.Sunday][16] != nil || o.Window == nil || o.Window.From != 23 || o.Window.To != 2 {
		t.Errorf("Sunday afternoon is %+v and the best %+v", o.Week[time.Sunday][16], o.Window)
	}
	if best := OutlookOf(series, slots[3:20], zone).Window; best != nil {
		t.Errorf("advice from hours that were all sold out: %+v", best)
	}
}
