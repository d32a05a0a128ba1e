package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/backtest"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c marketCommands) traces(f *backtestFlags, files []string) ([]backtest.Trace, error) {
	if len(files) == 0 {
		return c.recordedTraces(f)
	}
	reading := backtest.Reading{Zone: cmp.Or(f.zone, time.UTC), Prices: len(f.tariffs) > 0}
	var all []backtest.Trace
	for _, file := range expanded(files) {
		slow := time.AfterFunc(quietFor, func() { c.printer.Status(msg.TraceReading.With("file", file)) })
		traces, err := reading.File(file)
		slow.Stop()
		if err != nil {
			return nil, err
		}
		all = append(all, traces...)
	}
	return all, nil
}

// expanded expands patterns such as *.csv, which the shells of Windows leave to the program.
func expanded(names []string) (files []string) {
	for _, name := range names {
		matches, _ := filepath.Glob(name) // a pattern that is not valid is taken as a plain name
		if _, err := os.Stat(name); err == nil || len(matches) == 0 {
			matches = []string{name}
		}
		files = append(files, matches...)
	}
	return files
}

func (c marketCommands) recordedTraces(f *backtestFlags) ([]backtest.Trace, error) {
	prices, err := c.app().Prices()
	if err != nil {
		return nil, err
	}
	return prices.Traces(backtest.Selection{Job: f.Job, Accounts: f.on, Types: f.types, Tariffs: len(f.tariffs) > 0, Spot: f.spot})
}
