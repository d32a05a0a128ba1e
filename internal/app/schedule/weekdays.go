package schedule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// toSunday is a range of weekdays that ends on Sunday. Its groups are the first day and the step.
	toSunday = regexp.MustCompile(`^([0-7]|mon|tue|wed|thu|fri|sat)-(?:7|sun)(?:/([1-9]))?$`)
)

// sundayAsZero rewrites a crontab's weekdays for the cron library, whose week ends on Saturday.
// In a crontab Sunday is also 7, and so can end a range: 5-7 and fri-sun become 5,6,0.
func sundayAsZero(field string) string {
	var days []string
	for item := range strings.SplitSeq(field, ",") {
		if item == "7" {
			item = "0"
		}
		match := toSunday.FindStringSubmatch(item)
		if match == nil {
			days = append(days, item)
			continue
		}
		first, err := strconv.Atoi(match[1])
		if err != nil {
			first = slices.Index(weekdayNames, match[1])
		}
		step, _ := strconv.Atoi(match[2]) // zero if there is none
		for day := first; day <= 7; day += max(step, 1) {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(days, ",")
}
