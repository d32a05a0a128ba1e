package attempt

import (
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// This computer has a copy of the metrics of each folder that a run has had.

func metricsPath(book *ledger.Ledger, run *model.State, a *model.Attempt) string {
	return book.Files().MetricsPath(run.ID, run.Folder(a))
}

func saveMetrics(book *ledger.Ledger, run *model.State, a *model.Attempt, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return atomicfile.Write(metricsPath(book, run, a), data)
}

// Metrics returns what a run's job has reported in all of its attempts, as far as this computer has it.
func Metrics(book *ledger.Ledger, run *model.State) *metric.Record {
	all, last := &metric.Record{}, ""
	for _, a := range run.Attempts {
		var one metric.Record
		path := metricsPath(book, run, a)
		if path != last && protocol.ReadJSON(path, &one) == nil { // the attempts of one ticket share a folder
			all.Follow(&one)
		}
		last = path
	}
	return all
}
