package attempt

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// These are the defaults for --every auto until there are measurements. A default lifetime enters the average as one observed loss.
const (
	usualSaveTime = 30 * time.Second
	usualSpotLife = 3 * time.Hour
	usualLife     = 48 * time.Hour
)

// SayInterval says how --every auto has chosen, if it has. The agent goes on from there as it measures its saves.
func (w *Work) SayInterval(spec protocol.Spec) {
	if spec.MeanLife > 0 {
		w.log.Notice(msg.IntervalChosen.With("interval", spec.Every, "save", w.SaveTime(usualSaveTime), "life", spec.MeanLife))
	}
}

// SaveTime returns how long the run's last save took, or the fallback if there has been none.
func (w *Work) SaveTime(fallback time.Duration) time.Duration {
	took := fallback
	for _, a := range w.run.Attempts {
		took = cmp.Or(a.SaveTime, took)
	}
	return took
}

// meanLife returns the average machine time between two losses, over the recent leases of the same kind (spot or not) on that account.
func (w *Work) meanLife(kind model.Lease) time.Duration {
	const lookBack = 200
	own := w.run
	runs, _ := w.ledger.Recent(lookBack) // without them, this run's own losses serve
	runs = append(slices.DeleteFunc(runs, func(run model.State) bool { return run.ID == own.ID }), *own)

	total, losses := usualLife, 1
	if kind.Preemptible() {
		total = usualSpotLife
	}
	for _, run := range runs {
		for _, a := range run.Attempts {
			l := run.LeaseOf(a)
			if l.Account != kind.Account || l.Preemptible() != kind.Preemptible() || !a.JobStarted {
				continue
			}
			_, on := l.Cost(w.log.Now())
			total, losses = total+on, losses+len(l.Pauses)
			if l.Lost && !a.Moved() {
				losses++
			}
		}
	}
	return total / time.Duration(losses)
}
