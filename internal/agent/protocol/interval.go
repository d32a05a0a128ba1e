package protocol

import (
	"math"
	"time"
)

// BestInterval is Young and Daly's time between saves that take that long, on a machine that is lost every meanLife.
// Their formula is a first-order one, so it is kept within bounds.
func BestInterval(saveTime, meanLife time.Duration) time.Duration {
	best := time.Duration(math.Sqrt(2 * float64(saveTime) * float64(meanLife)))
	return min(max(best, time.Minute), time.Hour).Round(time.Second)
}
