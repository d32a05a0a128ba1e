package bidding

import (
	"math/bits"
	"time"
)

// Move is what a job with a deadline is on, or is to be on.
type Move int

// The moves.
const (
	Wait Move = iota
	UseSpot
	UseOnDemand
)

// Situation is the present of a job with a deadline. On-demand is taken to be obtainable at any time.
type Situation struct {
	// Elapsed is the time since the job was asked for, and TimeLeft that until its deadline.
	Elapsed, TimeLeft  time.Duration
	WorkDone, WorkLeft time.Duration
	// Changeover is what each new instance bills before it makes progress: launch, set-up and lost work.
	Changeover time.Duration
	// Step is the longest that may pass before the policy is asked again.
	Step time.Duration
	// On is what the job has now, since OnFor, its changeover included. Spot that was lost is [Wait].
	On    Move
	OnFor time.Duration
	// SpotAvailable is whether spot can be had now. It is true while the job is on spot.
	SpotAvailable bool
	// The prices are in one currency. Zero is not known.
	SpotPrice, OnDemandPrice Decimal
}

// slack is how long the job can still go without progress.
func (s Situation) slack() time.Duration { return s.TimeLeft - s.WorkLeft }

// priceRatio is what spot costs where on-demand costs 1. Unless both are known, it is taken to be half.
func (s Situation) priceRatio() float64 {
	if s.SpotPrice <= 0 || s.OnDemandPrice <= 0 {
		return 0.5
	}
	return float64(s.SpotPrice) / float64(s.OnDemandPrice)
}

// canGamble reports whether the job can afford a start on spot, or a wait, and then a start on on-demand.
func (s Situation) canGamble() bool { return s.slack() >= s.Changeover+max(s.Changeover, s.Step) }

// behind reports whether the work done is less than an even pace would have done after ahead more.
func (s Situation) behind(ahead time.Duration) bool {
	doneHigh, doneLow := bits.Mul64(uint64(s.WorkDone), uint64(s.Elapsed+s.TimeLeft))
	dueHigh, dueLow := bits.Mul64(uint64(s.Elapsed+ahead), uint64(s.WorkDone+s.WorkLeft))
	return doneHigh < dueHigh || doneHigh == dueHigh && doneLow < dueLow
}

// Greedy uses spot or waits for it, until only on-demand can meet the deadline.
// It and [UniformProgress] are the yardsticks from Wu et al., "Can't Be Late", NSDI 2024.
func Greedy(s Situation) Move {
	switch {
	case s.On != Wait:
		return s.On
	case !s.canGamble():
		return UseOnDemand
	case s.SpotAvailable:
		return UseSpot
	}
	return Wait
}

// UniformProgress is [Greedy], but uses on-demand whenever it is behind an even pace and has no spot.
func UniformProgress(s Situation) Move {
	move := Greedy(s)
	switch {
	case move == Wait && s.behind(0):
		return UseOnDemand
	case s.On == UseOnDemand && s.SpotAvailable && s.canGamble() && !s.behind(2*s.Changeover):
		return UseSpot
	}
	return move
}
