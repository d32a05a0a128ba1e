package schedule

import (
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// times are the instants that a cron line names in a zone.
type times struct {
	line cron.Schedule
	zone *time.Location
}

// weekdayField is where a cron line has its weekdays.
const weekdayField = 4

func parseTimes(line string, zone *time.Location) (times, error) {
	if strings.Contains(line, "TZ=") {
		return times{}, msg.ZoneInCron.With()
	}
	fields := strings.Fields(strings.ToLower(line))
	if len(fields) > weekdayField {
		fields[weekdayField] = sundayAsZero(fields[weekdayField])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return times{}, err
	}
	if spec, ok := parsed.(*cron.SpecSchedule); ok {
		spec.Location = time.UTC // see [times.next] for why this is UTC
	}
	t := times{parsed, zone}
	if t.next(time.Unix(0, 0)).IsZero() {
		return times{}, msg.DayNeverComes.With()
	}
	return t, nil
}

// next returns the first time after that instant. The library would leave out a time in the hour that
// daylight saving skips, and name one in the repeated hour twice, so it is given wall-clock times in UTC.
func (t times) next(after time.Time) time.Time {
	if every, ok := t.line.(cron.ConstantDelaySchedule); ok { // counted from a fixed start, so that restarts agree
		return after.Truncate(every.Delay).Add(every.Delay).In(t.zone)
	}
	for wall := clock.WallTime(after, t.zone); ; {
		wall = t.line.Next(wall)
		if wall.IsZero() {
			return wall
		}
		if at := clock.When(wall, t.zone); at.After(after) {
			return at
		}
	}
}
