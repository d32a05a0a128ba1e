// Package units reads lengths of time, sizes and single words as people type them.
package units

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

var (
	durationPart  = regexp.MustCompile(`(\d*\.?\d+)\s*(\pL+)\s*`)
	durationUnits = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second, "秒": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute, "分": time.Minute, "分钟": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour, "小时": time.Hour,
		"d": day, "day": day, "days": day, "天": day,
	}
)

const day = 24 * time.Hour

// Duration reads numbers with their units, such as 90m, 1d12h or 1.5 hours. Only 0 needs none.
func Duration(text string) (time.Duration, error) {
	const longest = 10_000 * day
	text = Word(text)
	if text == "0" {
		return 0, nil
	}
	sound, sum := text != "" && durationPart.ReplaceAllString(text, "") == "", 0.0
	for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
		number, _ := strconv.ParseFloat(part[1], 64) // a number that is too long becomes infinity, which is refused
		unit, known := durationUnits[part[2]]
		sound, sum = sound && known, sum+math.Round(number*float64(unit))
	}
	if !sound || sum > float64(longest) {
		return 0, msg.WantDuration.With()
	}
	return time.Duration(sum), nil
}

// Sizes are binary, as the markets and nvidia-smi have them.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

var sizeSyntax = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?(?:([MGT])(?:I?B)?)?$`)

// Size returns bytes. bare is the unit of a number that names none.
func Size(text string, bare float64) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToUpper(FoldWidth(text)))
	if match == nil {
		return 0, msg.WantSize.With()
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return int64(number * map[string]float64{"M": MiB, "G": GiB, "T": 1024 * GiB, "": bare}[match[2]]), err
}

var rateSyntax = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?([KMG])(BIT|BPS|I?B)?(?:/S)?$`)

// Rate returns bytes a second. Bits count in thousands, as links are sold, and bytes in 1024s.
func Rate(text string) (int64, error) {
	const lowest = 10_000
	match := rateSyntax.FindStringSubmatch(strings.ToUpper(FoldWidth(text)))
	if match != nil {
		number, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only digits
		power := float64(strings.Index("KMG", match[2]) + 1)
		rate := number * math.Pow(1024, power)
		if (match[3] == "BIT" || match[3] == "BPS") && !strings.HasSuffix(FoldWidth(text), "Bps") {
			rate = number * math.Pow(1000, power) / 8
		}
		if rate >= lowest {
			return int64(rate), nil
		}
	}
	return 0, msg.WantRate.With()
}
