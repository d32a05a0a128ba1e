package pricehistory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
)

const windowHours = 3

// Window is the best hours of the day in which to hunt. To is exclusive, and below From across midnight.
type Window struct {
	From    int     `json:"from"`
	To      int     `json:"to"`
	InStock float64 `json:"in_stock"`
	// Price is 0 unless all its hours have one.
	Price bidding.Decimal `json:"price"`
	Cron  string          `json:"cron"`
}

// bestWindow is that with most stock. Where stock favours none, it is the cheapest, and nil if none stands out.
func bestWindow(day [24]*Hour) *Window {
	const cheaperPercent = 98
	var windows []Window
	for from := range day {
		if w, watched := windowAt(day, from); watched {
			windows = append(windows, w)
		}
	}
	if len(windows) == 0 {
		return nil
	}
	byStock := func(a, b Window) int { return cmp.Compare(a.InStock, b.InStock) }
	if best := slices.MaxFunc(windows, byStock); best.InStock > slices.MinFunc(windows, byStock).InStock {
		return &best
	}
	windows = slices.DeleteFunc(windows, func(w Window) bool { return w.InStock == 0 || w.Price == 0 })
	if len(windows) == 0 {
		return nil
	}
	byPrice := func(a, b Window) int { return cmp.Compare(a.Price, b.Price) }
	if best := slices.MinFunc(windows, byPrice); best.Price < slices.MaxFunc(windows, byPrice).Price*cheaperPercent/100 {
		return &best
	}
	return nil
}

func windowAt(day [24]*Hour, from int) (w Window, watched bool) {
	w = Window{From: from, To: (from + windowHours) % len(day), Cron: fmt.Sprintf("0 %d * * *", from)}
	priced := true
	for i := range windowHours {
		hour := day[(from+i)%len(day)]
		if hour == nil {
			return w, false
		}
		w.InStock, w.Price, priced = w.InStock+hour.InStock, w.Price+hour.Price, priced && hour.Price > 0
	}
	w.InStock, w.Price = w.InStock/windowHours, w.Price/windowHours
	if !priced {
		w.Price = 0
	}
	return w, true
}
