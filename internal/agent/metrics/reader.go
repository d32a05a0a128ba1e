// Package metrics reads a job's metrics from what it writes anyway: its log, TensorBoard's event files, trainer_state.json,
// and the CSV files of Lightning and Ultralytics.
package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// Reader follows one job. Its JSON is a [metric.Record] with what it needs to go on in another process.
type Reader struct {
	metric.Record
	// LogRead is the offset after the last whole line that was read, and Since when the job first began.
	LogRead int64     `json:"log_read"`
	Since   time.Time `json:"since"`
	// Told lists the warnings that have been given.
	Told []string `json:"told,omitempty"`

	lines lines
	files files
	// changed is set if the record has changed since [Reader.Changed] was last called.
	changed bool
}

// Changed reports whether anything has been read since the last call.
func (r *Reader) Changed() bool {
	changed := r.changed
	r.changed = false
	return changed
}

// add adds a report from a file.
func (r *Reader) add(name string, step, value float64) {
	if s := r.series(name, metric.FromFile); s != nil && metric.Value(step).Finite() {
		s.Add(metric.Point{Step: metric.Value(step), Value: metric.Value(value)})
	}
}

// series returns nil for a name that there is no room for.
func (r *Reader) series(name string, source metric.Source) *metric.Series {
	const longestName = 80
	if name == "" || len(name) > longestName {
		return nil
	}
	r.changed = true
	return r.Of(strings.ToValidUTF8(name, "?"), source)
}

// AddCards notes the load and the memory of the job's cards, which are numbered from 0.
func (r *Reader) AddCards(cards []gpu.Card, now time.Time) {
	seconds := metric.Value(now.Sub(r.Since).Round(time.Second).Seconds())
	add := func(name string, value *int) {
		if value != nil {
			r.series(name, metric.FromCards).Add(metric.Point{Step: seconds, Value: metric.Value(*value)})
		}
	}
	for i, card := range cards {
		add(fmt.Sprintf("gpu%d/load_percent", i), card.LoadPercent)
		add(fmt.Sprintf("gpu%d/memory_mib", i), card.MemoryUsedMiB)
	}
}

// Advance is a number that changes whenever the job has reported something new.
func (r *Reader) Advance() (sum float64) {
	for _, s := range r.Series {
		if s.Source != metric.FromCards {
			sum += float64(s.Reports)
		}
	}
	return sum + float64(r.Progress.Done) + float64(r.lines.bars.moves)
}
