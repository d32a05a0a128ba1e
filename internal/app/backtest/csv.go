package backtest

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const largestFile = 32 * units.MiB

// Reading says how files are read.
type Reading struct {
	// Zone is for times that name none.
	Zone *time.Location
	// Prices is set if they will be used. Otherwise a column of them is not even checked.
	Prices bool
}

// File reads a CSV file: one trace, or one for each zone that has a column.
func (r Reading) File(path string) ([]Trace, error) {
	data, err := textfile.Read(path, largestFile)
	if msg.FileTooLarge.Is(err) {
		return nil, msg.TraceTooLarge.With("file", path, "most", largestFile/units.MiB)
	} else if err != nil {
		return nil, msg.BadFile.With("file", path, "detail", err)
	}
	return r.parse(path, data)
}

func (r Reading) parse(name string, data []byte) ([]Trace, error) {
	t, err := readTable(name, data)
	if err != nil {
		return nil, err
	}
	times, zoneless, err := t.times(r.Zone)
	if err != nil {
		return nil, err
	}
	stocks, price, err := t.layout()
	if err != nil {
		return nil, err
	}
	prices := make([]bidding.Money, len(t.rows))
	if price >= 0 && (r.Prices || stocks[0] == price) {
		if prices, err = t.prices(price); err != nil {
			return nil, err
		}
	}
	var traces []Trace
	for _, column := range stocks {
		trace := Trace{Name: name, Rows: make([]bidding.Observation, len(t.rows)), Zoneless: zoneless, stride: usualStride}
		if column != price && kindOf(t.header.cells[column]) != stockColumn {
			trace.Name, trace.stride = name+" ("+t.header.cells[column]+")", shortStride
		}
		for i, row := range t.rows {
			inStock, ok := !prices[i].IsZero(), true
			if column != price {
				inStock, ok = parseStock(row.cells[column])
			}
			if !ok {
				return nil, t.badCell(row, column, msg.NotStock.With("value", brief(row.cells[column])))
			}
			trace.Rows[i] = bidding.Observation{At: times[i], Price: prices[i], InStock: inStock}
		}
		if times[0].After(times[1]) {
			slices.Reverse(trace.Rows)
		}
		traces = append(traces, trace)
	}
	return traces, nil
}
