package job

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Value is where a setting is kept, with the way from text to there and back.
type Value interface {
	Set(text string) error
	// String is empty for a value that is not worth showing as a default.
	String() string
	Kind() Kind
}

// Kind is what sort of text a setting takes.
type Kind int

// The kinds.
const (
	// Single takes one value.
	Single Kind = iota
	// Switch is on or off, and a flag without a value.
	Switch
	// Integer takes a whole number, which may be negative.
	Integer
	// Repeatable collects all the values that it is given.
	Repeatable
)

type toggle struct{ target *bool }

func (toggle) Kind() Kind     { return Switch }
func (toggle) String() string { return "" }

func (t toggle) Set(text string) (err error) {
	*t.target, err = strconv.ParseBool(text)
	return err
}

// explicitToggle also records that it was switched off, which differs from leaving it out.
type explicitToggle struct {
	toggle
	off *bool
}

func (t explicitToggle) Set(text string) error {
	err := t.toggle.Set(text)
	*t.off = !*t.target
	return err
}

type number struct{ target *int }

func (number) Kind() Kind     { return Integer }
func (number) String() string { return "" }

func (n number) Set(text string) error {
	parsed, err := strconv.ParseInt(text, 0, 0)
	*n.target = int(parsed)
	return err
}

// plainText is kept exactly as it was typed.
type plainText struct{ target *string }

func (plainText) Kind() Kind       { return Single }
func (p plainText) String() string { return *p.target }

func (p plainText) Set(text string) error {
	*p.target = text
	return nil
}

// textList is a repeatable plainText.
type textList struct{ target *[]string }

func (textList) Kind() Kind     { return Repeatable }
func (textList) String() string { return "" }

func (l textList) Set(text string) error {
	*l.target = append(*l.target, text)
	return nil
}

// Interval returns a value that takes a length of time above zero.
func Interval(target *time.Duration) Value { return value(target, parseInterval) }

// parsed is a value with its own parser.
type parsed[T comparable] struct {
	target *T
	parse  func(string) (T, error)
}

func value[T comparable](target *T, parse func(string) (T, error)) Value {
	return parsed[T]{target, parse}
}

func (p parsed[T]) Kind() Kind { return Single }

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(units.FoldWidth(text))
	return err
}

func (p parsed[T]) String() string {
	if *p.target == *new(T) {
		return ""
	}
	return msg.Format(*p.target)
}

// commaList is a repeatable setting whose values are also split at commas.
type commaList struct{ target *[]string }

func list(target *[]string) Value { return commaList{target} }

func (l commaList) Kind() Kind     { return Repeatable }
func (l commaList) String() string { return strings.Join(*l.target, ",") }

func (l commaList) Set(text string) error {
	for _, item := range units.Names(text) {
		if item == "" {
			return msg.EmptyName.With()
		} else if !slices.Contains(*l.target, item) {
			*l.target = append(*l.target, item)
		}
	}
	return nil
}

// indexList is a setting such as 0,2-3.
type indexList struct{ target *[]int }

func (l indexList) Kind() Kind     { return Repeatable }
func (l indexList) String() string { return "" }

func (l indexList) Set(text string) error {
	const highest = 63
	for _, item := range units.Names(text) {
		from, to, _ := strings.Cut(units.FoldWidth(item), "-")
		first, firstErr := parseCount(from)
		last, lastErr := parseCount(cmp.Or(to, from))
		if firstErr != nil || lastErr != nil || last < first || last > highest {
			return msg.WantIndices.With()
		}
		for index := first; index <= last; index++ {
			*l.target = append(*l.target, index)
		}
	}
	return nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, msg.WantCount.With()
	}
	return int(n), nil
}

func parsePositive(text string) (int, error) {
	n, err := parseCount(text)
	if err != nil || n == 0 {
		return 0, msg.WantPositive.With()
	}
	return n, nil
}

func parseInterval(text string) (time.Duration, error) {
	d, err := units.Duration(text)
	if err == nil && d == 0 {
		err = msg.WantInterval.With()
	}
	return d, err
}

var rangeSyntax = regexp.MustCompile(`^(\d{1,4})( ?[-~] ?(\d{0,4}))?$`)

func parseRange(text string) (Range, error) {
	var r Range
	if match := rangeSyntax.FindStringSubmatch(text); match != nil {
		r.Min, _ = strconv.Atoi(match[1])
		r.Max, _ = strconv.Atoi(match[3])
		if match[2] == "" {
			r.Max = r.Min
		}
		if r.Min > 0 && (r.Max >= r.Min || match[3] == "") {
			return r, nil
		}
	}
	return r, msg.WantCards.With()
}

// parseGigabytes returns bytes. A bare number is in GiB.
func parseGigabytes(text string) (int64, error) { return units.Size(text, units.GiB) }

func parseMemory(text string) (*int, error) {
	size, err := units.Size(text, units.MiB)
	return new(int(size / units.MiB)), err
}

// parseBound reads a whole number, with or without its unit.
func parseBound(unit string) func(string) (*int, error) {
	return func(text string) (*int, error) {
		n, err := parseCount(strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(text), unit)))
		return &n, err
	}
}

func parseThen(text string) (Then, error) {
	then := strings.ToLower(text)
	if err := suggest.OneOf(then, []string{string(Stop), string(Release), string(Keep), string(Hold)}); err != nil {
		return "", err
	}
	return Then(then), nil
}
