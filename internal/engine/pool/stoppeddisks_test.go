package pool

import (
	"math"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// diskCost asks the market as `snipe cost` does, and returns what stopped disks have cost, in hours of one disk.
func (w *world) diskCost() (hours float64, atMost bool) {
	runs, err := w.env.Ledger.All()
	w.must(err)
	RefreshDisks(w.Context(), w.env, runs, func(m *msg.Message) { w.Error(m) })
	stops, err := w.env.Ledger.Stops()
	w.must(err)
	for _, stop := range stops {
		cost, _ := stop.AsLease().Cost(time.Now())
		hours += float64(cost.Amount) / float64(runs[0].Pool.Leases[0].Extra.Amount)
		atMost = atMost || stop.AtMost
	}
	return hours, atMost
}

func TestAStoppedDiskCountsUntilItIsDeleted(t *testing.T) {
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		afterADay func(*world)
		hours     float64
		atMost    bool
	}{
		"it stays":              {func(*world) {}, 72, false},
		"it is used in between": {func(w *world) { w.snipe(0, nightly+"-- train 600") }, 72, false},
		"snipe deletes it":      {func(w *world) { w.must(Release(w.Context(), w.env, "nightly", false)) }, 24, false},
		"its owner deletes it":  {func(w *world) { w.vast.Destroy(w.vast.Instances()[0].ID) }, 48, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulateOn(t, auction(1), func(w *world) {
				w.snipe(0, nightly+"--output results -- train 1")
				time.Sleep(day)
				c.afterADay(w)
				time.Sleep(day)
				w.diskCost()
				time.Sleep(day)
				if hours, atMost := w.diskCost(); math.Abs(hours-c.hours) > 0.1 || atMost != c.atMost {
					w.Errorf("%.2f hours are counted, at most: %v", hours, atMost)
				}
			})
		})
	}
}
