package job

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// parsed is a flag with its own parser.
type parsed[T comparable] struct {
	target *T
	parse  func(string) (T, error)
}

func value[T comparable](target *T, parse func(string) (T, error)) pflag.Value {
	return parsed[T]{target, parse}
}

func (p parsed[T]) Type() string { return "value" }

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(strings.TrimSpace(text))
	return err
}

func (p parsed[T]) String() string {
	if *p.target == *new(T) {
		return ""
	}
	return msg.Format(*p.target)
}

// commaList is a repeatable flag whose values are also split at commas.
type commaList struct{ target *[]string }

func list(target *[]string) pflag.Value { return commaList{target} }

func (l commaList) Type() string   { return "stringArray" }
func (l commaList) String() string { return strings.Join(*l.target, ",") }

func (l commaList) Set(text string) error {
	for item := range strings.SplitSeq(strings.ReplaceAll(text, "，", ","), ",") {
		if item = strings.TrimSpace(item); item == "" {
			return errors.New("a name in the list is empty")
		} else if !slices.Contains(*l.target, item) {
			*l.target = append(*l.target, item)
		}
	}
	return nil
}

var parseMoney = bidding.ParseMoney

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("give a whole number such as 30")
	}
	return int(n), nil
}

var daysSyntax = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

func parseDuration(text string) (time.Duration, error) {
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

func parseInterval(text string) (time.Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		err = errors.New("give an interval above zero, such as 5m")
	}
	return d, err
}

var rangeSyntax = regexp.MustCompile(`^(\d{1,4})(-(\d{0,4}))?$`)

func parseRange(text string) (Range, error) {
	var r Range
	if match := rangeSyntax.FindStringSubmatch(text); match != nil {
		r.Min, _ = strconv.Atoi(match[1])
		if r.Max, _ = strconv.Atoi(match[3]); match[2] == "" {
			r.Max = r.Min
		}
		if r.Min > 0 && (r.Max >= r.Min || match[3] == "") {
			return r, nil
		}
	}
	return r, errors.New("give a number of cards from 1, such as 2, 2-4 or 2-")
}

var sizeSyntax = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?(?:([MGT])(?:I?B)?)?$`)

// parseSize reads G as GiB, like the markets and nvidia-smi do. A bare number is in GiB.
func parseSize(text string) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0, errors.New("give a size such as 100G")
	}
	number, err := strconv.ParseFloat(match[1], 64)
	return int64(number * map[string]float64{"M": 1 << 20, "G": 1 << 30, "": 1 << 30, "T": 1 << 40}[match[2]]), err
}

func parseThen(text string) (Then, error) {
	then := Then(strings.ToLower(text))
	if then != Stop && then != Release && then != Keep {
		return "", errors.New("give stop, release or keep")
	}
	return then, nil
}

// localPath resolves a path on this computer against base, and a leading ~ against the home folder.
func localPath(base, path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path)+"/", "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}
