package view

import (
	"maps"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Summary is all of a ledger's runs added up.
type Summary struct {
	// States counts the runs in each state.
	States       map[string]int
	ByDay, ByGPU []Cost
	// Open are the runs that are not closed, oldest first.
	Open []Status
}

// Tally sums a ledger up again and again, reading each closed run only once. It is safe for concurrent use.
type Tally struct {
	ledger *ledger.Ledger

	mu     sync.Mutex
	closed runSums
	// latest is the id of the last run that was read, and open are those up to it that are not in closed.
	latest string
	open   []string
}

type runSums struct {
	states       map[string]int
	byDay, byGPU costSums
}

func (s *runSums) add(run *model.State, now time.Time) {
	s.states[stateOf(run)]++
	s.byDay.addRun(run, now)
	s.byGPU.addRun(run, now)
}

// NewTally returns a Tally that has read nothing yet.
func NewTally(book *ledger.Ledger) *Tally {
	return &Tally{ledger: book, closed: runSums{map[string]int{}, costSums{by: ByDay}, costSums{by: ByGPU}}}
}

// Summary returns the sums as of now.
func (t *Tally) Summary(now time.Time) (Summary, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open, err := t.catchUp(now)
	if err != nil {
		return Summary{}, err
	}
	all := runSums{maps.Clone(t.closed.states), t.closed.byDay.clone(), t.closed.byGPU.clone()}
	statuses := make([]Status, len(open))
	for i, run := range open {
		all.add(run, now)
		statuses[i] = StatusOf(run, now)
	}
	stops, err := t.ledger.Stops()
	if err != nil {
		return Summary{}, err
	}
	all.byDay.addStops(stops, nil, now)
	all.byGPU.addStops(stops, nil, now)
	return Summary{all.states, all.byDay.list(), all.byGPU.list(), statuses}, nil
}

// catchUp adds the runs that have closed since it was last called, and returns those that are open.
func (t *Tally) catchUp(now time.Time) (open []*model.State, err error) {
	const batch = 100 // so that a long ledger is never in memory at once
	runs := make([]model.State, len(t.open))
	for i, id := range t.open {
		run, err := t.ledger.Find(id)
		if err != nil {
			return nil, err
		}
		runs[i] = *run
	}
	t.open = nil
	for {
		for _, run := range runs {
			if run.Closed.IsZero() {
				t.open, open = append(t.open, run.ID), append(open, &run)
			} else {
				t.closed.add(&run, now)
			}
		}
		if runs, err = t.ledger.After(t.latest, batch); err != nil || len(runs) == 0 {
			return open, err
		}
		t.latest = runs[len(runs)-1].ID
	}
}
