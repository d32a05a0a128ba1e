package backtest

import (
	"math/bits"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// These two policies are from Wu et al., "Can't Be Late", NSDI 2024.

// greedyMove uses spot or waits for it, until only on-demand can meet the deadline.
func greedyMove(s bidding.Situation) bidding.Move {
	switch {
	case s.On != bidding.Wait:
		return s.On
	case !hasSlack(s):
		return bidding.UseOnDemand
	case s.SpotAvailable:
		return bidding.UseSpot
	}
	return bidding.Wait
}

// uniformMove is greedy, but uses on-demand whenever it is behind an even pace and has no spot.
func uniformMove(s bidding.Situation) bidding.Move {
	move := greedyMove(s)
	switch {
	case move == bidding.Wait && behind(s, 0):
		return bidding.UseOnDemand
	case s.On == bidding.UseOnDemand && s.SpotAvailable && hasSlack(s) && !behind(s, 2*s.Changeover):
		return bidding.UseSpot
	}
	return move
}

// hasSlack is the paper's two changeovers. Where those take no time, it is the tick that a wait would lose.
func hasSlack(s bidding.Situation) bool { return s.TimeLeft-s.WorkLeft >= max(2*s.Changeover, s.Step) }

// behind reports whether the work done is less than an even pace would have done after ahead more.
func behind(s bidding.Situation, ahead time.Duration) bool {
	doneHigh, doneLow := bits.Mul64(uint64(s.WorkDone), uint64(s.Elapsed+s.TimeLeft))
	dueHigh, dueLow := bits.Mul64(uint64(s.Elapsed+ahead), uint64(s.WorkDone+s.WorkLeft))
	return doneHigh < dueHigh || doneHigh == dueHigh && doneLow < dueLow
}
