// Package schedule says when a job is to be hunted for. It starts nothing: that is the daemon's business.
//
// The only record of a firing is the run that it made, so no crash can leave one fired twice or forgotten.
package schedule

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// DefaultWindow is for how long a firing hunts, unless --until ends it sooner.
const DefaultWindow = 6 * time.Hour

// Schedule is a job and its times.
type Schedule struct {
	Name   string        `json:"name"`
	Cron   string        `json:"cron"`
	Window time.Duration `json:"window"`
	Job    job.Job       `json:"job"`
	// Config is the file with its accounts. Added is zero if that file defines the schedule too.
	Config string    `json:"config"`
	Added  time.Time `json:"added"`
	// JobFile is set if the job is read from there.
	JobFile string `json:"-"`
	// Pause is kept beside the schedule, so that a configured one can have it too.
	Pause Pause `json:"-"`

	times times
}

// Settle checks the schedule and fills in its defaults.
func (s *Schedule) Settle() (err error) {
	if s.Job.Sweep.HasParams() {
		return msg.ParamsNeedSweep.With()
	}
	if s.Job.Machine != "" { // a schedule reuses the machine of its last run, and takes no named one
		return msg.FlagsClash.With("a", "snipe schedule", "b", "--machine")
	}
	if !job.ValidName(s.Name) {
		return msg.BadName.With("name", s.Name)
	}
	s.Cron = units.FoldWidth(s.Cron)
	if s.times, err = parseTimes(s.Cron, s.Job.Zone()); err != nil {
		return msg.BadCron.With("cron", s.Cron, "detail", err)
	}
	s.Window, s.Job.Name, s.Job.Detach = cmp.Or(s.Window, DefaultWindow), cmp.Or(s.Job.Name, s.Name), false
	return nil
}

// Next returns the first opening after that instant.
func (s *Schedule) Next(after time.Time) time.Time { return s.times.next(after) }

// JobAt returns the job for the window that opens then.
func (s *Schedule) JobAt(opens time.Time) job.Job {
	j := s.Job.Clone()
	j.StopAt, j.Firing = j.UntilAfter(opens), s.firing(opens)
	return j
}

func (s *Schedule) firing(opens time.Time) job.Firing {
	f := job.Firing{Schedule: s.Name, Added: s.Added, Opens: opens, Closes: opens.Add(s.Window)}
	if stop := s.Job.UntilAfter(opens); !stop.IsZero() {
		if last := job.LastOrder(opens, stop); last.Before(f.Closes) {
			f.Closes = last
		}
	}
	return f
}

// Due returns the latest opening after since whose window is still open and that is still to be fired,
// or the zero time. last is the schedule's latest run, or nil.
func (s *Schedule) Due(now, since time.Time, last *model.State) (opens time.Time) {
	if s.state(last) != Waiting || s.Pause.Paused {
		return opens
	}
	from := now.Add(-s.Window)
	for _, mark := range append(usedUp(last), since, s.Pause.Changed) {
		if mark.After(from) && mark.Sub(now) < wrongClock {
			from = mark
		}
	}
	for at := s.Next(from); !at.IsZero() && !at.After(now); at = s.Next(at) {
		opens = at
	}
	if opens.IsZero() || !now.Before(s.firing(opens).Closes) {
		return time.Time{}
	}
	return opens
}

// A stored time that is more than wrongClock ahead came from a clock that was wrong, and is ignored.
const wrongClock = 24 * time.Hour

// usedUp returns times up to which the schedule's openings are not to be fired again, because of its last run.
func usedUp(last *model.State) (marks []time.Time) {
	if last == nil {
		return nil
	}
	opens, stop := last.Job.Firing.Opens, last.Job.StopAt
	marks = append(marks, opens)
	if last.StopRequested { // whoever stopped it does not want it back at once
		marks = append(marks, last.Closed)
	}
	if !stop.IsZero() && last.Closed.After(job.LastOrder(opens, stop)) { // the last minutes before --until are not worth another machine
		marks = append(marks, stop.Add(-time.Nanosecond))
	}
	return marks
}

// State is where a schedule stands.
type State string

// The states. Only a schedule with --until is ever done: the others run their job anew each time.
const (
	Waiting State = "waiting"
	Running State = "running"
	Done    State = "done"
	// Paused is shown in place of Waiting, and Held in place of Running once only the last run's machine is still on.
	Paused State = "paused"
	Held   State = "held"
)

func (s *Schedule) state(last *model.State) State {
	switch {
	case last == nil:
	case last.Closed.IsZero():
		return Running
	case s.finishedBy(last):
		return Done
	}
	return Waiting
}

// finishedBy reports whether a closed run has completed the job that the schedule carries on from window to window.
func (s *Schedule) finishedBy(last *model.State) bool {
	carriesOn := s.Job.Until != "" && last.Job.Until != "" && s.Job.HasWork()
	sameJob := last.Job.Firing.Added.Equal(s.Added) && last.Job.Fingerprint() == s.Job.Fingerprint()
	succeeded := last.Outcome != nil && last.Outcome.Succeeded()
	return carriesOn && sameJob && succeeded
}
