package backtest

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Selection chooses among the series of the price history.
type Selection struct {
	Job Job
	// Accounts and Types may be empty, for all.
	Accounts, Types []string
	// Tariffs is set for a comparison of tariffs, and Spot if those bid.
	Tariffs, Spot bool
}

// Recorded returns the traces that are long enough for the job. If none is, it returns the longest, whose replay says what it lacks.
func Recorded(book *ledger.Ledger, selection Selection) ([]Trace, error) {
	latest, err := book.History().LatestSlots()
	if err != nil {
		return nil, err
	}
	var traces []Trace
	var longest Trace
	for _, series := range selection.choose(latest) {
		slots, err := book.History().Slots(series, time.Time{})
		if err != nil {
			return nil, err
		}
		trace := FromSlots(series.Account+" "+series.GPU, slots)
		if trace.Holds(selection.Job, selection.Tariffs) {
			traces = append(traces, trace)
		} else if len(slots) > len(longest.Rows) {
			longest = trace
		}
	}
	switch {
	case len(traces) > 0:
		return traces, nil
	case len(longest.Rows) > 1:
		return []Trace{longest}, nil
	}
	return nil, msg.BacktestNoHistory.With()
}

// choose returns the selected series. Policies replay a model's spot market where it has one.
func (s Selection) choose(latest []ledger.LatestSlot) (chosen []ledger.Series) {
	var onAccounts []ledger.Series
	var known, models []string
	for _, slot := range latest {
		if len(s.Accounts) == 0 || slices.Contains(s.Accounts, slot.Account) {
			onAccounts, known = append(onAccounts, slot.Series), append(known, slot.GPU)
		}
	}
	for _, typed := range s.Types {
		models = append(models, gpu.Match(typed, known)...)
	}
	for _, series := range onAccounts {
		hasSpot := slices.Contains(onAccounts, ledger.Series{Account: series.Account, GPU: series.GPU, Spot: true})
		wantsSpot := s.Spot || !s.Tariffs && hasSpot
		wantsModel := len(s.Types) == 0 || slices.Contains(models, series.GPU)
		if series.Spot == wantsSpot && wantsModel {
			chosen = append(chosen, series)
		}
	}
	return chosen
}
