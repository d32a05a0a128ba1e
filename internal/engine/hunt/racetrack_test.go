package hunt

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// This file is the model that the race is run in: cards come free at random, four rivals poll for them,
// and the first order to arrive wins. Times count from the start.

const roundTrip = 300 * time.Millisecond

// card is free from its release until the first order arrives.
type card struct{ free, taken time.Duration }

type track struct {
	cards []card
	// passed is how many cards are gone for certain.
	passed, wins int
	// requests counts ours, and busiest is the most in any 60 seconds on one account.
	requests, busiest int
	arrivals          map[string][]time.Duration
	// With untilFirstWin the race ends at firstWin, as a real hunt does.
	untilFirstWin bool
	firstWin      time.Duration
}

type gaps func(*rand.Rand) time.Duration

func poisson(mean time.Duration) gaps {
	return func(random *rand.Rand) time.Duration { return time.Duration(random.ExpFloat64() * float64(mean)) }
}

func bursty(random *rand.Rand) time.Duration {
	if random.Float64() < 0.8 {
		return poisson(time.Minute)(random)
	}
	return poisson(time.Hour)(random)
}

// newTrack is the same for every racer. For each card, each rival has an interval of 10 to 60 s and a phase.
func newTrack(releases int, gap gaps, seed uint64) *track {
	t, random, at := &track{arrivals: map[string][]time.Duration{}}, rand.New(rand.NewPCG(seed, 7)), time.Duration(0)
	for range releases {
		at += gap(random)
		first := time.Hour
		for range 4 {
			first = min(first, time.Duration((10+50*random.Float64())*random.Float64()*float64(time.Second)))
		}
		t.cards = append(t.cards, card{at, at + first + roundTrip})
	}
	return t
}

func (t *track) over() bool { return t.untilFirstWin && t.wins > 0 }

func (t *track) end() time.Duration {
	if t.over() {
		return t.firstWin
	}
	return t.cards[len(t.cards)-1].free + time.Minute
}

func (t *track) winPercent() float64 { return 100 * float64(t.wins) / float64(len(t.cards)) }

// poll is a request that arrives then. It returns the cards that are free at that moment.
func (t *track) poll(account string, at time.Duration) (free []int) {
	recent := slices.DeleteFunc(t.arrivals[account], func(old time.Duration) bool { return at-old >= time.Minute })
	t.arrivals[account] = append(recent, at)
	t.requests, t.busiest = t.requests+1, max(t.busiest, len(recent)+1)
	for t.passed < len(t.cards) && t.cards[t.passed].taken <= at {
		t.passed++
	}
	for i := t.passed; i < len(t.cards) && t.cards[i].free <= at; i++ {
		if at < t.cards[i].taken {
			free = append(free, i)
		}
	}
	return free
}

// order is a request that arrives then, for that card, or with -1 for any.
func (t *track) order(account string, at time.Duration, wanted int) (won bool) {
	free := t.poll(account, at)
	if wanted < 0 && len(free) > 0 {
		wanted = free[0]
	}
	if won = slices.Contains(free, wanted); won {
		t.cards[wanted].taken, t.wins, t.firstWin = at, t.wins+1, cmp.Or(t.firstWin, at)
	}
	return won
}

// A racer plays a track to its end.
type racer func(*track)

// usualScript sleeps 1, 2, 4 … 60 s after each empty poll, and is started again after a win or 30 polls.
func usualScript(t *track) {
	for at, empty := time.Duration(0), 0; at < t.end(); at += roundTrip {
		if free := t.poll("", at); len(free) > 0 {
			if at += roundTrip; t.order("", at, free[0]) {
				empty = 0
				continue
			}
		}
		at, empty = at+min(time.Second<<empty, time.Minute), (empty+1)%30
	}
}

// every polls at a fixed pace. With skip, an order takes the place of the next poll.
func every(period time.Duration, skip bool) racer {
	return func(t *track) {
		for at := time.Duration(0); at < t.end(); at += period {
			if free := t.poll("", at); len(free) > 0 {
				if t.order("", at+roundTrip, free[0]); skip {
					at += period
				}
			}
		}
	}
}

// blind orders without polling.
func blind(t *track) {
	for at := time.Duration(0); at < t.end(); at += 6 * time.Second {
		t.order("", at, -1)
	}
}
