// Package backtest replays recorded availability and prices, to compare deadline policies and tariffs.
package backtest

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// The rows between the starts of two windows, as in the reference figures.
const (
	usualStride = 200
	// shortStride is for traces with a column for each zone, and for the ledger: both have few rows.
	shortStride = 36
)

// Trace is what was seen of one GPU in one place, oldest first. A replay needs two rows or more.
type Trace struct {
	Name string
	Rows []bidding.Observation
	// Zoneless is set if its times did not say which zone they are in.
	Zoneless bool
	stride   int
}

// tick is the median step between rows.
func (t Trace) tick() time.Duration {
	steps := make([]time.Duration, len(t.Rows)-1)
	for i := range steps {
		steps[i] = t.Rows[i+1].At.Sub(t.Rows[i].At)
	}
	slices.Sort(steps)
	return steps[(len(steps)-1)/2]
}

// Currency is that of the trace's prices, or "" if they name none.
func (t Trace) Currency() string {
	for _, row := range slices.Backward(t.Rows) {
		if row.Price.Currency != "" {
			return row.Price.Currency
		}
	}
	return ""
}

// FromSlots makes a trace of the ledger's slots. A slot is in stock if at least half its polls were.
func FromSlots(name string, slots []ledger.Slot) Trace {
	trace := Trace{Name: name, stride: shortStride}
	for _, slot := range slots {
		trace.Rows = append(trace.Rows, bidding.Observation{At: slot.Start, Price: pricehistory.PriceOf(slot), InStock: 2*slot.Stocked >= slot.Polls})
	}
	return trace
}

// Job is what is replayed in each window of a trace.
type Job struct {
	Work, Deadline, Changeover time.Duration
	// Stride is the time between the starts of two windows. Zero is the default.
	Stride time.Duration
}

// Holds reports whether the trace is long enough for the job, in a comparison of tariffs or of policies.
func (t Trace) Holds(job Job, tariffs bool) bool {
	if tariffs {
		return t.priced() && t.longestStretch() >= job.Deadline
	}
	return len(t.Rows) > 1 && t.tick()*time.Duration(len(t.Rows)) >= job.Deadline
}

func (t Trace) priced() bool {
	return slices.ContainsFunc(t.Rows, func(row bidding.Observation) bool { return !row.Price.IsZero() })
}
