// Package units reads lengths of time and sizes as people type them.
package units

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var daysSyntax = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// Duration reads Go's durations, and days.
func Duration(text string) (time.Duration, error) {
	days := 0
	if match := daysSyntax.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1])
		text = "0h" + match[2]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("give a length of time with its unit, such as 30s, 5m, 2h or 1d12h")
	}
	return d + time.Duration(days)*24*time.Hour, nil
}

// Sizes are binary, as the markets and nvidia-smi have them.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

var sizeSyntax = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?(?:([MGT])(?:I?B)?)?$`)

// Size returns bytes. A number without a unit counts in bare.
func Size(text string, bare float64) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0, errors.New("give a size such as 500M or 20G")
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return int64(number * map[string]float64{"M": MiB, "G": GiB, "T": 1024 * GiB, "": bare}[match[2]]), err
}

var rateSyntax = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?([KMG])(BIT|BPS|I?B)?(?:/S)?$`)

// Rate returns bytes a second. Bits count in thousands, as links are sold, and bytes in 1024s.
func Rate(text string) (int64, error) {
	const lowest = 10_000
	match := rateSyntax.FindStringSubmatch(strings.ToUpper(text))
	if match != nil {
		number, _ := strconv.ParseFloat(match[1], 64) // they are digits
		power := float64(strings.Index("KMG", match[2]) + 1)
		rate := number * math.Pow(1024, power)
		if (match[3] == "BIT" || match[3] == "BPS") && !strings.HasSuffix(text, "Bps") {
			rate = number * math.Pow(1000, power) / 8
		}
		if rate >= lowest {
			return int64(rate), nil
		}
	}
	return 0, errors.New("give a rate of 10K or more with its unit, such as 500K, 5M (bytes a second) or 40Mbit")
}
