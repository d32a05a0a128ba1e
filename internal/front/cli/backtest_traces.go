package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/backtest"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

func (a *app) traces(f *backtestFlags, files []string) ([]backtest.Trace, error) {
	if len(files) == 0 {
		return a.recordedTraces(f)
	}
	reading := backtest.Reading{Zone: cmp.Or(f.zone, time.UTC), Prices: len(f.tariffs) > 0}
	var all []backtest.Trace
	for _, file := range expanded(files) {
		traces, err := reading.File(file)
		if err != nil {
			return nil, err
		}
		all = append(all, traces...)
	}
	return all, nil
}

// expanded does for patterns such as *.csv what Windows' shells do not.
func expanded(names []string) (files []string) {
	for _, name := range names {
		matches, _ := filepath.Glob(name) // a bad pattern is a plain name
		if _, err := os.Stat(name); err == nil || len(matches) == 0 {
			matches = []string{name}
		}
		files = append(files, matches...)
	}
	return files
}

func (a *app) recordedTraces(f *backtestFlags) ([]backtest.Trace, error) {
	env, err := a.env()
	if err != nil {
		return nil, err
	}
	latest, err := env.Ledger.LatestSlots()
	if err != nil {
		return nil, err
	}
	var traces []backtest.Trace
	var longest backtest.Trace
	for _, series := range f.chosen(latest) {
		slots, err := env.Ledger.Slots(series, time.Time{})
		if err != nil {
			return nil, err
		}
		trace := backtest.FromSlots(series.Account+" "+series.GPU, slots)
		if trace.Holds(f.Job, len(f.tariffs) > 0) {
			traces = append(traces, trace)
		} else if len(slots) > len(longest.Rows) {
			longest = trace
		}
	}
	switch {
	case len(traces) > 0: // a model that was only glanced at does not stop the others
		return traces, nil
	case len(longest.Rows) > 1: // the replay will say what it lacks
		return []backtest.Trace{longest}, nil
	}
	return nil, msg.BacktestNoHistory.With()
}

// chosen returns the series that the flags ask for. Policies replay a model's spot market where it has one.
func (f *backtestFlags) chosen(latest []ledger.LatestSlot) []ledger.Series {
	var all []ledger.Series
	var known, models []string
	for _, l := range latest {
		if len(f.on) == 0 || slices.Contains(f.on, l.Account) {
			all, known = append(all, l.Series), append(known, l.GPU)
		}
	}
	for _, typed := range f.types {
		models = append(models, gpu.Match(typed, known)...)
	}
	return slices.DeleteFunc(slices.Clone(all), func(s ledger.Series) bool {
		spot := f.spot || len(f.tariffs) == 0 && slices.Contains(all, ledger.Series{Account: s.Account, GPU: s.GPU, Spot: true})
		return s.Spot != spot || len(f.types) > 0 && !slices.Contains(models, s.GPU)
	})
}
