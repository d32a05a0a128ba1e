package bidding

import "time"

// delayPerSaving is how many hours of delay are accepted for each hour of on-demand that spot can save.
const delayPerSaving = 4

// Move is what a job with a deadline is on, or is to be on.
type Move int

// The moves. Wait is to hold no machine.
const (
	Wait Move = iota
	UseSpot
	UseOnDemand
)

// Situation is the current state of a job with a deadline. On-demand is taken to be obtainable at any time.
type Situation struct {
	// Elapsed is the time since the job was asked for, and TimeLeft that until its deadline.
	Elapsed, TimeLeft  time.Duration
	WorkDone, WorkLeft time.Duration
	// Changeover is what each new instance bills before it makes progress: launch, set-up and lost work.
	Changeover time.Duration
	// Step is the longest that may pass before the policy is asked again.
	Step time.Duration
	// On is what the job runs on now, and OnFor for how long, its changeover included. After spot was lost, On is [Wait].
	On    Move
	OnFor time.Duration
	// SpotAvailable is whether spot can be had now. It is true while the job is on spot.
	SpotAvailable bool
	// The prices are in one currency. Zero means unknown.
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

// mayWaitForSpot reports whether the job may wait for spot at all. The plan takes waiting to be free, but
// on-demand can sell out and people want their results, so a delay must be in proportion to what spot can save.
// Where there has never been any, a quarter of the slack is kept as well.
func (s Situation) mayWaitForSpot(spotSeen bool) bool {
	delay, saving := s.Elapsed-s.WorkDone, (1-s.priceRatio())*(s.WorkDone+s.WorkLeft).Hours()
	return delay.Hours() < delayPerSaving*saving && (spotSeen || delay < 3*s.slack())
}
