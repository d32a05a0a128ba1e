package job

import (
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database.

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Firing is the opening of a schedule's window that a run is for.
type Firing struct {
	Schedule string `json:"schedule"`
	// Added tells a schedule from an earlier one of its name. It is zero for one in the configuration.
	Added  time.Time `json:"added,omitzero"`
	Opens  time.Time `json:"opens"`
	Closes time.Time `json:"closes"`
}

// SameSchedule reports whether both are one schedule's.
func (f Firing) SameSchedule(other Firing) bool {
	return f.Schedule == other.Schedule && f.Added.Equal(other.Added)
}

// Zone is the time zone of --until and of a schedule.
func (r *Request) Zone() *time.Location {
	if zone, err := time.LoadLocation(r.Timezone); err == nil && r.Timezone != "" {
		return zone
	}
	return time.Local
}

// UntilAfter returns the first time of --until after that instant, or zero if the job has none.
func (r *Request) UntilAfter(after time.Time) time.Time { return r.nextTimeOfDay(r.Until, after) }

func (r *Request) nextTimeOfDay(text string, after time.Time) time.Time {
	until, err := time.Parse(timeOfDay, text)
	if err != nil {
		return time.Time{}
	}
	zone := r.Zone()
	year, month, day := after.In(zone).Date()
	for ; ; day++ {
		if at := clock.When(time.Date(year, month, day, until.Hour(), until.Minute(), 0, 0, time.UTC), zone); at.After(after) {
			return at
		}
	}
}

const timeOfDay = "15:04"

func parseTimeOfDay(text string) (string, error) {
	at, err := time.Parse(timeOfDay, strings.NewReplacer("：", ":", "24:00", "00:00").Replace(text))
	if err != nil {
		return "", msg.WantTimeOfDay.With()
	}
	return at.Format(timeOfDay), nil
}

func parseZone(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	zone, err := units.Zone(text)
	if err != nil {
		return "", err
	}
	return zone.String(), nil
}

// LastOrder returns when a run that began at start, and must be over at stop, no longer takes a machine.
func LastOrder(start, stop time.Time) time.Time {
	return stop.Add(-min(stop.Sub(start)/10, 15*time.Minute))
}
