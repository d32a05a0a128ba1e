package schedule

import (
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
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
	Source string `json:"source"`
	State  State  `json:"state"`
	// Paused may be set in any state.
	Paused  bool        `json:"paused,omitempty"`
	Next    []time.Time `json:"next"`
	LastRun string      `json:"last_run,omitempty"`
	// Last is how that run stands.
	Last *view.Status `json:"last,omitempty"`
	// Trouble is why its job cannot start, as far as that is known.
	Trouble *msg.Message `json:"trouble,omitempty"`
}

// Status describes the schedule, with its next three openings.
func (s *Schedule) Status(book *ledger.Ledger, now time.Time) (Status, error) {
	last, err := book.LastScheduled(s.Name)
	status := Status{
		Name: s.Name, Cron: s.Cron, Timezone: s.Job.Timezone, Window: event.SecondsOf(s.Window), Until: s.Job.Until,
		Source: "added", State: s.state(last), Paused: s.Pause.Paused, Next: []time.Time{},
	}
	if s.Added.IsZero() {
		status.Source = "config"
	}
	if last != nil {
		status.LastRun, status.Last = last.ID, new(view.StatusOf(last, now))
	}
	switch {
	case status.State == Running && last.Outcome != nil:
		status.State = Held
	case status.State == Waiting && s.Pause.Paused:
		status.State = Paused
	}
	if _, err := os.Stat(s.Job.Workdir); s.Job.Workdir != "" && err != nil {
		status.Trouble = msg.ScheduleLacksFolder.With("name", s.Name, "dir", s.Job.Workdir)
	}
	for at := s.Next(now); status.State != Done && !s.Pause.Paused && !at.IsZero() && len(status.Next) < 3; at = s.Next(at) {
		status.Next = append(status.Next, at)
	}
	return status, err
}

var stateNames = map[State]*msg.Template{
	Waiting: msg.ScheduleWaiting, Running: msg.StateRunning, Done: msg.ScheduleDone, Paused: msg.StatePaused, Held: msg.StateKept,
}

// Message words the state.
func (s State) Message() *msg.Message { return stateNames[s].With() }
