package schedule

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Status is a schedule in listings.
type Status struct {
	Name string `json:"name"`
	Cron string `json:"cron"`
	// Timezone is empty for this computer's.
	Timezone string        `json:"timezone"`
	Window   event.Seconds `json:"window_seconds"`
	Until    string        `json:"until,omitempty"`
	// Source is "config" or "added".
	Source  string      `json:"source"`
	State   State       `json:"state"`
	Next    []time.Time `json:"next"`
	LastRun string      `json:"last_run,omitempty"`
}

// Status describes the schedule, with its next three openings.
func (s *Schedule) Status(book *ledger.Ledger, now time.Time) (Status, error) {
	last, err := book.LastScheduled(s.Name)
	status := Status{
		Name: s.Name, Cron: s.Cron, Timezone: s.Job.Timezone, Window: event.SecondsOf(s.Window), Until: s.Job.Until,
		Source: "added", State: s.state(last), Next: []time.Time{},
	}
	if s.Added.IsZero() {
		status.Source = "config"
	}
	if last != nil {
		status.LastRun = last.ID
	}
	for at := s.Next(now); status.State != Done && !at.IsZero() && len(status.Next) < 3; at = s.Next(at) {
		status.Next = append(status.Next, at)
	}
	return status, err
}
