package lease

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Apply changes a lease as one of its agent's events demands.
func Apply(log *journal.Journal, l *model.Lease, e event.Event) {
	switch body := e.Body.(type) {
	case *event.Verified:
		if l.State == model.Verifying { // a machine that wakes verifies its cards again
			log.MoveLease(model.Ready)
		}
	case *event.Woke:
		l.Pauses = append(l.Pauses, model.Pause{From: e.Time.Add(-body.Off.Duration()), To: e.Time})
		l.OffSince = time.Time{}
	case *event.Rejected:
		l.Rejected = true
		log.MoveLease(model.Stopping)
	case *event.Started:
		l.Used = true
	case *event.Finished:
		l.HoldUntil = body.HoldUntil
		if !l.Rented() {
			l.Ended = e.Time
		}
	}
}

// Stopped returns the event that reports a closed lease.
func Stopped(l *model.Lease) *event.Stopped {
	cost, billed := l.Cost(l.Ended)
	return &event.Stopped{Instance: l.Instance, Released: l.Delete, Seconds: event.SecondsOf(billed), Cost: cost.Amount, Currency: cost.Currency, AtMost: l.AtMost}
}
