package backtest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// The layouts are for text that has been through [normalizeTime].
var (
	yearFirst  = []string{"2006-1-2", "20060102", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	dayFirst   = slices.Concat(yearFirst, []string{"2-1-2006", "2-1-06"})
	monthFirst = slices.Concat(yearFirst, []string{"1-2-2006", "1-2-06"})

	clockLayouts = []string{" 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", " 150405", ""}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}

	dateMarks = regexp.MustCompile(`^(\d+)[-/.年](\d+)[-/.月](\d+)日?`)
	timeMark  = regexp.MustCompile(`(\d)T(\d)`)
	unixTime  = regexp.MustCompile(`^(\d{10})(\d{3}|\.\d+)?$`)
)

func normalizeTime(cell string) string {
	cell = timeMark.ReplaceAllString(strings.ToUpper(cell), "$1 $2")
	cell = dateMarks.ReplaceAllString(cell, "$1-$2-$3 ")
	cell = strings.Join(strings.Fields(strings.ReplaceAll(cell, ", ", " ")), " ")
	for _, name := range []string{"UTC", "GMT"} {
		if rest, ok := strings.CutSuffix(cell, name); ok {
			return rest + "Z"
		}
	}
	return cell
}

// timeParser reads times whose day and month come in one order.
type timeParser struct {
	dates []string
	zone  *time.Location
	// last is the layout that fitted the cell before, and zoneless whether any so far has lacked a zone.
	last     string
	zoneless bool
}

func (p *timeParser) parse(cell string) (time.Time, bool) {
	if at, err := time.ParseInLocation(p.last, cell, p.zone); err == nil && cell != "" {
		return at, true
	}
	if parts := unixTime.FindStringSubmatch(cell); parts != nil {
		seconds, _ := strconv.ParseInt(parts[1], 10, 64)                            // the pattern admits only digits
		fraction, _ := time.ParseDuration("0." + strings.Trim(parts[2], ".") + "s") // the pattern admits only digits too
		return time.Unix(seconds, int64(fraction)), true
	}
	for _, date := range p.dates {
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				if at, err := time.ParseInLocation(date+clock+zone, cell, p.zone); err == nil {
					p.last, p.zoneless = date+clock+zone, p.zoneless || zone == ""
					return at, true
				}
			}
		}
	}
	return time.Time{}, false
}

// times reads the column of times. Whether 01/02 is in January is settled by the other rows, or not at all.
func (t *table) times(zone *time.Location) (times []time.Time, zoneless bool, err error) {
	column, err := t.column(timeColumn)
	if err != nil {
		return nil, false, err
	}
	cells := make([]string, len(t.rows))
	for i, row := range t.rows {
		cells[i] = normalizeTime(row.cells[column])
	}
	byDay, byMonth := &timeParser{dates: dayFirst, zone: zone}, &timeParser{dates: monthFirst, zone: zone}
	times, err = t.timesBy(byDay, column, cells)
	others, otherErr := t.timesBy(byMonth, column, cells)
	if len(others) > len(times) { // if both failed, the one that got further names the real fault
		return others, byMonth.zoneless, otherErr
	}
	if err == nil && otherErr == nil {
		for i, row := range t.rows {
			if !times[i].Equal(others[i]) {
				return nil, false, t.badCell(row, column, msg.DayOrMonth.With("value", row.cells[column]))
			}
		}
	}
	return times, byDay.zoneless, err
}

// timesBy returns the times up to the first that is unreadable or out of order. They may run either way.
func (t *table) timesBy(parser *timeParser, column int, cells []string) ([]time.Time, error) {
	times := make([]time.Time, 0, len(cells))
	for i, row := range t.rows {
		at, ok := parser.parse(cells[i])
		if !ok {
			return times, t.badCell(row, column, msg.NotTime.With("value", brief(row.cells[column])))
		}
		repeated := i > 0 && at.Equal(times[i-1])
		turnsBack := i > 1 && at.Compare(times[i-1]) != times[1].Compare(times[0])
		if repeated || turnsBack {
			return times, t.badCell(row, column, msg.TimeOutOfOrder.With("value", row.cells[column], "other", t.rows[i-1].line))
		}
		times = append(times, at)
	}
	return times, nil
}
