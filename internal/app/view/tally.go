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
	// ByMonthAndAccount has the month as its key, and the account as its name.
	ByMonthAndAccount []Cost
	// Open are the runs that are not closed, oldest first.
	Open []Status
}

// Tally sums a ledger up again and again, counting each closed run and each ended stop only once. It is safe for concurrent use.
type Tally struct {
	ledger *ledger.Ledger

	mu     sync.Mutex
	closed runSums
	// latest is the id of the last run that was read. open are the ids of the runs up to it that are not yet counted in closed.
	latest string
	open   []string
	// counted are the stops that closed already includes.
	counted map[stopKey]bool
}

type stopKey struct {
	pool string
	from int64
}

type runSums struct {
	states map[string]int
	// costs are by day, by model, and by month and account.
	costs [3]costSums
}

func (s *runSums) add(run *model.State, now time.Time) {
	s.states[stateOf(run)]++
	for i := range s.costs {
		s.costs[i].addRun(run, now)
	}
}

func (s *runSums) addStops(stops []model.Stop, now time.Time) {
	for i := range s.costs {
		s.costs[i].addStops(stops, nil, now)
	}
}

func (s *runSums) clone() runSums {
	return runSums{maps.Clone(s.states), [3]costSums{s.costs[0].clone(), s.costs[1].clone(), s.costs[2].clone()}}
}

// NewTally returns a Tally that has read nothing yet.
func NewTally(book *ledger.Ledger) *Tally {
	return &Tally{ledger: book, closed: runSums{map[string]int{}, [3]costSums{{by: ByDay}, {by: ByGPU}, {by: byMonthAndAccount}}}, counted: map[stopKey]bool{}}
}

// Summary returns the sums as of now.
func (t *Tally) Summary(now time.Time) (Summary, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open, err := t.catchUp(now)
	if err != nil {
		return Summary{}, err
	}
	lasting, err := t.catchUpStops(now)
	if err != nil {
		return Summary{}, err
	}
	all := t.closed.clone()
	statuses := make([]Status, len(open))
	for i, run := range open {
		all.add(run, now)
		statuses[i] = StatusOf(run, now)
	}
	all.addStops(lasting, now)
	return Summary{all.states, all.costs[0].list(), all.costs[1].list(), all.costs[2].list(), statuses}, nil
}

// catchUpStops adds the stops that have ended since it was last called, and returns those that last.
func (t *Tally) catchUpStops(now time.Time) (lasting []model.Stop, err error) {
	stops, err := t.ledger.Stops()
	var ended []model.Stop
	for _, stop := range stops {
		if key := (stopKey{stop.Pool, stop.From.UnixNano()}); stop.Until.IsZero() {
			lasting = append(lasting, stop)
		} else if !t.counted[key] {
			t.counted[key], ended = true, append(ended, stop)
		}
	}
	t.closed.addStops(ended, now)
	return lasting, err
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
