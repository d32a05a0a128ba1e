package pricehistory

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Contested reports whether the last week's polls of an account have seldom found any of those models.
// It takes half an hour of polls to say so, and a model with fewer does not count.
func Contested(book *ledger.Ledger, account string, types []string, spot bool, now time.Time) bool {
	const week, leastSlots, seldom = 7 * 24 * time.Hour, 3, 0.25
	found, _ := Find(book, []string{account}, types, spot) // a history that cannot be read shows nothing
	var inStock []float64
	for _, series := range OnTheMarket(found) {
		slots, _ := book.History().Slots(series.Series, now.Add(-week))
		var sum supplySum
		for _, slot := range slots {
			sum.add(slot)
		}
		if len(slots) >= leastSlots {
			inStock = append(inStock, sum.mean().InStock)
		}
	}
	return len(inStock) > 0 && slices.Max(inStock) < seldom
}
