package daemon

import (
	"context"
	"maps"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// slot is what the daemon remembers of one schedule.
type slot struct {
	retrySchedule
	// of is the schedule as it was last read. Only openings after since count.
	of    *schedule.Schedule
	since time.Time
	// checked is when it was last checked, and recheck when it is to be checked next.
	checked, recheck time.Time
	// needsPreflight is set for a job in the configuration that is new, or has changed since its last preflight.
	needsPreflight bool
}

// recheckInterval is how often the ledger is asked about a schedule that waits for its last run, or for another try.
const recheckInterval = 10 * time.Second

// fire starts the schedules that are due, and returns the wait for the next beat.
func (d *Daemon) fire() time.Duration {
	now, schedules, wait := d.env.Now(), d.settings.Load().schedules, beat
	if len(d.timetable) > len(schedules) {
		maps.DeleteFunc(d.timetable, func(name string, s *slot) bool {
			return s.idle() && !slices.ContainsFunc(schedules, func(other *schedule.Schedule) bool { return other.Name == name })
		})
	}
	for _, s := range schedules {
		slot := d.slotOf(s, now)
		if !now.Before(slot.recheck) || now.Before(slot.checked) {
			d.check(slot, now)
		}
		wait = min(wait, slot.recheck.Sub(d.env.Now()))
	}
	return wait
}

func (d *Daemon) slotOf(s *schedule.Schedule, now time.Time) *slot {
	found := d.timetable[s.Name]
	if found == nil {
		found = &slot{}
		d.timetable[s.Name] = found
	}
	if found.of != s { // it was read again, so an earlier failure may have been fixed
		if s.Added.IsZero() && (found.of == nil || !reflect.DeepEqual(found.of.Job, s.Job)) {
			found.needsPreflight = true
		}
		found.of, found.since, found.recheck = s, d.knownSince(s, now), now
		found.hurry()
	}
	return found
}

// knownSince returns when a schedule was added or first configured.
// A window that was already open then is skipped, because the user did not ask for a run at once.
func (d *Daemon) knownSince(s *schedule.Schedule, now time.Time) time.Time {
	if !s.Added.IsZero() {
		return s.Added
	}
	key := "schedule/" + s.Name + "/" + s.Cron + "/" + s.Job.Timezone
	if since := d.env.Ledger.Marked(key); !since.IsZero() {
		return since
	}
	if file, err := os.Stat(s.Config); err == nil && file.ModTime().Before(now) {
		now = file.ModTime()
	}
	_ = d.env.Ledger.Mark(key, now) // best effort: without the mark, the file's time is used again
	return now
}

func (d *Daemon) check(slot *slot, now time.Time) {
	s, soon := slot.of, now.Add(recheckInterval)
	slot.checked, slot.recheck = now, s.Next(now)
	if slot.recheck.IsZero() {
		slot.recheck = now.Add(24 * time.Hour)
	}
	if !slot.idle() {
		slot.recheck = clock.Earlier(slot.recheck, soon)
		return
	}
	last, err := d.env.Ledger.LastScheduled(s.Name)
	opens := s.Due(now, slot.since, last)
	due, lastIsOpen := !opens.IsZero(), last != nil && last.Closed.IsZero()
	if err != nil || due || lastIsOpen {
		slot.recheck = clock.Earlier(slot.recheck, soon)
	}
	switch {
	case err != nil: // tried again soon
	case due:
		d.startFiring(slot, opens, now)
	case slot.needsPreflight:
		slot.needsPreflight = false
		d.preflightEarly(s, now)
	}
}

// startFiring submits a schedule's job for the window that opens then, unless it has to pause after a failure.
func (d *Daemon) startFiring(slot *slot, opens, now time.Time) {
	begun := slot.begin(now)
	if !begun {
		return
	}
	s := slot.of
	slot.needsPreflight = false
	d.say(msg.ScheduleFires.With("name", s.Name, "time", opens))
	d.workers.launch(d.runs, func(ctx context.Context, runs *app.Service) {
		_, err := runs.OnEntered(func(string) { d.troubles.Delete(s.Name) }).Submit(ctx, app.SubmitRequest{Job: s.JobAt(opens), Config: s.Config})
		if err == nil || msg.Interrupted.Is(err) || ctx.Err() != nil {
			slot.end(d.env.Now(), 0)
			return
		}
		d.troubles.Store(s.Name, msg.ScheduleFailed.With("name", s.Name, "detail", err))
		news := slot.fail(d.env.Now(), msg.From(err).Code+opens.Format(time.DateOnly)) // with the date, a lasting failure is told once a day
		if news {
			d.reportError(s.Name, msg.ScheduleFailed.With("name", s.Name, "detail", err))
		}
	})
}

// preflightLead is the least time before a firing at which a preflight is worth its requests.
const preflightLead = 15 * time.Minute

// preflightEarly runs a schedule's preflight ahead of its time, so that a typo is heard of while its author is awake.
func (d *Daemon) preflightEarly(s *schedule.Schedule, now time.Time) {
	status, err := s.Status(d.env.Ledger, now)
	if err != nil || status.State != schedule.Waiting || len(status.Next) == 0 || status.Next[0].Sub(now) < preflightLead {
		return
	}
	d.workers.launch(d.runs, func(ctx context.Context, runs *app.Service) {
		quiet := runs.Showing(func(event.Event) {})
		// An outage says nothing of the job.
		if err := quiet.Check(ctx, s.JobAt(status.Next[0])); err != nil && msg.From(err).Status() == msg.StatusUsage {
			trouble := msg.ScheduleWillFail.With("name", s.Name, "time", status.Next[0], "detail", err)
			d.troubles.Store(s.Name, trouble)
			d.reportError(s.Name, trouble)
		} else if err == nil {
			d.troubles.Delete(s.Name)
		}
	})
}
