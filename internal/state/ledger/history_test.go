package ledger

import (
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

func TestPollsAreAddedUpInSlotsAndOldOnesDropped(t *testing.T) {
	l := open(t, t.TempDir())
	start := time.Date(2027, 1, 5, 1, 0, 0, 0, time.UTC)
	series := Series{Account: "autodl", GPU: "RTX 4090"}
	poll := func(after time.Duration, spot bool, idle int, price bidding.Decimal) {
		t.Helper()
		stock := Stock{GPU: series.GPU, Idle: idle}
		if price > 0 {
			stock.Price = bidding.Money{Amount: price, Currency: "CNY"}
		}
		if err := l.History().RecordPoll(Poll{Account: series.Account, At: start.Add(after), Spot: spot, Stock: []Stock{stock}}); err != nil {
			t.Fatal(err)
		}
	}
	poll(0, false, 0, 0)
	poll(time.Minute, false, 3, 200)
	poll(2*time.Minute, false, 1, 180)
	poll(3*time.Minute, true, 9, 50)
	poll(SlotLength-time.Second, false, 0, 0)
	poll(SlotLength, false, 0, 0)
	want := []Slot{
		{Start: start, Polls: 4, Stocked: 2, Priced: 2, IdleSum: 4, Lowest: 180, Highest: 200, PriceSum: 380, Currency: "CNY"},
		{Start: start.Add(SlotLength), Polls: 1},
	}
	if got, err := l.History().Slots(series, start); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := l.History().LatestSlots(); err != nil || len(got) != 2 || got[0] != (LatestSlot{series, want[1]}) || !got[1].Spot {
		t.Errorf("the latest are %+v, %v", got, err)
	}

	poll(HistoryLength+SlotLength, false, 0, 0)
	if got, err := l.History().Slots(series, start); err != nil || len(got) != 2 || got[0] != want[1] {
		t.Errorf("after twelve weeks: %+v, %v", got, err)
	}
	if got, err := l.History().LatestSlots(); err != nil || len(got) != 1 {
		t.Errorf("a series that is no longer seen stays: %+v, %v", got, err)
	}
}
