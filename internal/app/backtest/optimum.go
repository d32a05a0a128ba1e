package backtest

import (
	"math"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
)

// optimum is the cheapest schedule for one who knows the whole window. Every tick is either work or lost (to a wait or a
// changeover), so a state is the count of each and what the job is on. With foresight no changeover is cut short.
func (m model) optimum(window []bool) outcome {
	const never = bidding.Decimal(math.MaxInt64 / 2)
	spotFor := make([]int, len(window)+1) // ticks of spot in a row before each instant
	for t, available := range window {
		if available {
			spotFor[t+1] = spotFor[t] + 1
		}
	}
	// free[lost][done] is the least cost of getting there, on anything. Only a changeover's worth of rows is kept.
	free := make([][]bidding.Decimal, m.changeover+2)
	for i := range free {
		free[i] = slices.Repeat([]bidding.Decimal{never}, m.work+1)
	}
	back := func(lost, ticks int) []bidding.Decimal { return free[(lost-ticks+len(free))%len(free)] }
	back(0, 1)[0] = 0
	startSpot, startOnDemand := bidding.Decimal(m.changeover)*m.spot, bidding.Decimal(m.changeover)*m.onDemand

	best := never
	for lost := 0; lost+m.work <= m.deadline; lost++ {
		row, waited, started := back(lost, 0), back(lost, 1), back(lost, m.changeover)
		spot, onDemand := never, never
		for done := range row {
			spot, onDemand = spot+m.spot, onDemand+m.onDemand
			if spotFor[lost+done] == 0 {
				spot = never
			}
			row[done] = min(waited[done], spot, onDemand)
			if lost < m.changeover {
				continue
			}
			onDemand = min(onDemand, started[done]+startOnDemand)
			if spotFor[lost+done] >= m.changeover {
				spot = min(spot, started[done]+startSpot)
			}
			row[done] = min(row[done], spot, onDemand)
		}
		best = min(best, row[m.work])
	}
	return outcome{best, best == never}
}
