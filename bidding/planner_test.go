package bidding

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// halfWay has 24 hours of work left, and that much slack.
func halfWay(slack time.Duration, on Move, available bool) Situation {
	return Situation{
		Elapsed: 30 * time.Hour, TimeLeft: 24*time.Hour + slack, WorkDone: 24 * time.Hour, WorkLeft: 24 * time.Hour,
		Changeover: 15 * time.Minute, Step: 10 * time.Second, On: on, OnFor: time.Hour, SpotAvailable: available,
		SpotPrice: 3 * One, OnDemandPrice: 10 * One,
	}
}

func alternating(down, up time.Duration) []Spell {
	return slices.Repeat([]Spell{{true, up}, {false, down}}, 50)
}

func TestThePlannerActsOnWhatItHasSeen(t *testing.T) {
	const minute, hour = time.Minute, time.Hour
	dear := halfWay(4*hour, UseSpot, true)
	dear.SpotPrice = 12 * One
	for name, c := range map[string]struct {
		past []Spell
		now  Situation
		want Move
	}{
		"spot never outlives a changeover": {alternating(hour, 5*minute), halfWay(4*hour, UseOnDemand, true), UseOnDemand},
		"spot lasts":                       {alternating(hour, 9*hour), halfWay(4*hour, UseOnDemand, true), UseSpot},
		"outages are short":                {append(alternating(5*minute, 9*hour), Spell{true, 9 * hour}), halfWay(4*hour, Wait, false), Wait},
		"outages are long":                 {append(alternating(9*hour, 3*hour), Spell{true, 3 * hour}), halfWay(50*minute, Wait, false), UseOnDemand},
		"no slack for a second changeover": {alternating(hour, 9*hour), halfWay(29*minute, Wait, true), UseOnDemand},
		"spot is kept without slack":       {nil, halfWay(16*minute, UseSpot, true), UseSpot},
		"too late":                         {nil, halfWay(-hour, Wait, true), UseOnDemand},
		"spot is dearer":                   {nil, dear, UseOnDemand},
	} {
		if got := NewPlanner(c.past).Decide(c.now); got != c.want {
			t.Errorf("%s: got move %d, want %d", name, got, c.want)
		}
	}
}

func TestYoungSpotIsSkippedWhereMostOfItDiesYoung(t *testing.T) {
	var past []Spell
	for range 20 {
		past = slices.Concat(past, alternating(time.Hour, 3*time.Minute)[:18], alternating(time.Hour, 9*time.Hour)[:2])
	}
	p, now := NewPlanner(past), halfWay(2*time.Hour, UseOnDemand, true)
	young := p.Decide(now)
	p.Observe(true, 20*time.Minute)
	if proven := p.Decide(now); young != UseOnDemand || proven != UseSpot {
		t.Errorf("got moves %d and then %d", young, proven)
	}
}

func TestAWaitIsInProportionToWhatSpotCanSave(t *testing.T) {
	const minute, hour = time.Minute, time.Hour
	for name, c := range map[string]struct {
		work, slack time.Duration
		spotPrice   Decimal
		available   bool
		least, most time.Duration
		want        Move
	}{
		"a short job without spot":  {3 * minute, hour, 5, false, minute, 6 * minute, UseOnDemand},
		"a short job with new spot": {3 * minute, hour, 5, true, 0, 6 * minute, UseSpot},
		"spot is no cheaper":        {8 * hour, 40 * hour, 10, false, 0, 0, UseOnDemand},
		"spot is hardly cheaper":    {hour, 40 * hour, 9, false, minute, 24 * minute, UseOnDemand},
		"spot is never seen":        {2 * hour, 4 * hour, 3, false, 2 * hour, 3 * hour, UseOnDemand},
	} {
		s := Situation{
			TimeLeft: c.work + c.slack, WorkLeft: c.work, Changeover: 10 * minute, Step: minute,
			SpotAvailable: c.available, SpotPrice: c.spotPrice, OnDemandPrice: 10,
		}
		var p Planner
		for p.Decide(s) == Wait {
			s.Elapsed, s.TimeLeft = s.Elapsed+s.Step, s.TimeLeft-s.Step
			p.Observe(c.available, s.Step)
		}
		if got := p.Decide(s); got != c.want || s.Elapsed < c.least || s.Elapsed > c.most {
			t.Errorf("%s: move %d after %v", name, got, s.Elapsed)
		}
	}
}

func TestSpellsAreJoined(t *testing.T) {
	p := NewPlanner([]Spell{{true, 2}, {false, 0}, {true, 3}, {false, 1}})
	p.Observe(true, -1)
	p.Observe(false, 4)
	if got := p.Spells(); !slices.Equal(got, []Spell{{true, 5}, {false, 5}}) {
		t.Errorf("got %v", got)
	}
}

func TestTheDeadlineHoldsWithIrregularPollsAndCrashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) + 1 }
	for round := range 60 {
		s := Situation{WorkLeft: upTo(6 * time.Hour), Changeover: upTo(20 * time.Minute), Step: upTo(5*time.Minute) + 10*time.Second}
		s.TimeLeft = s.WorkLeft + s.Changeover + upTo(2*time.Hour)
		p := new(Planner)
		for s.WorkLeft > 0 {
			if random.IntN(12) == 0 {
				s.SpotAvailable = !s.SpotAvailable
			}
			if s.On == UseSpot && !s.SpotAvailable {
				s.On = Wait
			}
			if random.IntN(100) == 0 {
				p = NewPlanner(p.Spells())
			}
			if move := p.Decide(s); move == UseSpot && !s.SpotAvailable {
				t.Fatalf("round %d: it chose spot, and there is none: %+v", round, s)
			} else if move != s.On {
				s.On, s.OnFor = move, 0
			}
			passed := upTo(s.Step)
			if s.On != Wait {
				starting := max(s.Changeover-s.OnFor, 0)
				passed = min(passed, starting+s.WorkLeft)
				s.WorkLeft -= max(passed-starting, 0)
			}
			s.TimeLeft, s.OnFor = s.TimeLeft-passed, s.OnFor+passed
			p.Observe(s.SpotAvailable, passed)
			if s.TimeLeft < 0 {
				t.Fatalf("round %d: missed: %+v", round, s)
			}
		}
	}
}

func BenchmarkPlanningAnew(b *testing.B) {
	past, now := alternating(time.Hour, 2*time.Hour), halfWay(12*time.Hour, Wait, true)
	for b.Loop() {
		NewPlanner(past).Decide(now)
	}
}
