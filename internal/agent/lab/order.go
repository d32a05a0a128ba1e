package lab

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
)

// Entry is one request in the queue: waiting, or holding cards.
type Entry struct {
	Format int `json:"format"`
	// Place counts up in the order of arrival.
	Place int       `json:"place"`
	Label string    `json:"label"`
	Want  gpu.Want  `json:"want"`
	Since time.Time `json:"since"`
	// Cards are the keys of those that it holds, since Granted.
	Cards   []string  `json:"cards,omitempty"`
	Granted time.Time `json:"granted,omitzero"`
	// Devices is their CUDA_VISIBLE_DEVICES, and PID the process that asked for them.
	Devices string `json:"devices,omitempty"`
	PID     int    `json:"pid,omitempty"`
	// Keeper, if set, is the process whose life the reservation lasts for. Otherwise it lasts while its file is locked.
	Keeper *Keeper `json:"keeper,omitempty"`

	// User is the file's owner, so that nobody queues under another's name.
	User string `json:"-"`
}

// Keeper is a process.
type Keeper struct {
	PID     int    `json:"pid"`
	Started string `json:"started"`
}

// waiters returns those who hold nothing, in the order in which they are served.
func waiters(entries []Entry, policy Policy) []Entry {
	waiting := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return len(e.Cards) > 0 })
	slices.SortFunc(waiting, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(policy.Priority[b.User], policy.Priority[a.User]), cmp.Compare(b.Want.Priority, a.Want.Priority), cmp.Compare(a.Place, b.Place))
	})
	return waiting
}

// share is what the queue leaves for one waiter.
type share struct {
	// cards are idle, unreserved, and needed by nobody ahead; best first.
	cards []gpu.Card
	// most is how many of them it may take.
	most  int
	ahead int
}

// shareOf serves the queue in order, as far as the waiter at that place. One who cannot be served
// yet keeps the free cards that suit it, so that small jobs do not starve a large one.
func shareOf(place int, entries []Entry, cards []gpu.Card, policy Policy, onHold holds) share {
	taken, held := map[string]bool{}, map[string]int{}
	for _, e := range entries {
		held[e.User] += len(e.Cards)
		for _, key := range e.Cards {
			taken[key] = true
		}
	}
	for ahead, e := range waiters(entries, policy) {
		eligible := e.Want.Eligible(cards)
		s := share{most: cmp.Or(e.Want.Max, len(cards)), ahead: ahead}
		if policy.CardsPerUser > 0 {
			s.most = min(s.most, policy.CardsPerUser-held[e.User])
		}
		// A waiter that is over its quota, or for which too few suitable cards exist, keeps no cards from those behind it.
		if s.most >= e.Want.Min && len(eligible) >= e.Want.Min {
			s.cards = slices.DeleteFunc(eligible, func(card gpu.Card) bool {
				return taken[card.Key()] || onHold.bars(card.Key(), e.User) || !e.Want.Holds(card, e.User)
			})
		}
		if e.Place == place {
			return s
		}
		for _, card := range s.cards[:min(len(s.cards), max(s.most, 0))] {
			taken[card.Key()] = true
			held[e.User]++
		}
	}
	return share{}
}
