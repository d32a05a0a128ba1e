package clock

import "time"

// WallTime returns what a zone's clocks show at that instant, as a time in UTC, where no hour is skipped or repeated.
func WallTime(at time.Time, zone *time.Location) time.Time {
	_, offset := at.In(zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// When returns the first instant at which a zone's clocks show that wall, or jump past it.
func When(wall time.Time, zone *time.Location) time.Time {
	for at := wall.Add(-24 * time.Hour).In(zone); ; {
		_, change := at.ZoneBounds()
		shown := at.Add(max(wall.Sub(WallTime(at, zone)), 0))
		if change.IsZero() || shown.Before(change) {
			return shown
		}
		at = change
	}
}
