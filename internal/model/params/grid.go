package params

import (
	"crypto/sha256"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/textfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// MaxTrials is the most that a sweep may have.
const MaxTrials = 10_000

// Axis is one --param, or the rows of a file. A trial takes one of its choices.
type Axis []Values

var nameSyntax = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,63}$`)

func checkName(name string) error {
	if !nameSyntax.MatchString(name) {
		return msg.BadParamName.With("name", suggest.Quotable(name))
	}
	return nil
}

// ParseAxis reads NAME=A,B,C. A comma within brackets belongs to its value.
func ParseAxis(text string) (axis Axis, err error) {
	name, list, hasValues := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	switch {
	case strings.Contains(list, "，"), strings.Contains(name, "＝"):
		return nil, msg.WideParam.With("param", suggest.Quotable(text))
	case !hasValues:
		return nil, msg.BadParam.With("param", suggest.Quotable(text))
	}
	seen := map[string]bool{}
	for _, value := range splitValues(list) {
		switch value = strings.TrimSpace(value); {
		case value == "" || textfile.Undecodable(value):
			return nil, msg.BadParam.With("param", suggest.Quotable(text))
		case seen[value]:
			return nil, msg.TrialTwice.With("values", Values{{name, value}})
		}
		seen[value], axis = true, append(axis, Values{{name, value}})
	}
	return axis, checkName(name)
}

func splitValues(list string) (values []string) {
	begin, depth := 0, 0
	for at, r := range list {
		switch {
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth = max(depth-1, 0)
		case r == ',' && depth == 0:
			values, begin = append(values, list[begin:at]), at+1
		}
	}
	return append(values, list[begin:])
}

// Grid is the cross product of its axes, in which the last changes fastest.
type Grid []Axis

// Trials returns all of the grid, or that many samples of it unless samples is 0.
// The samples depend only on the seed and the grid, and a larger number of them begins with the smaller.
func (g Grid) Trials(samples int, seed string) ([]Values, error) {
	size, variables := 1.0, map[string]string{}
	for _, axis := range g {
		size *= float64(len(axis))
		for _, v := range axis[0] {
			if other, taken := variables[Variable(v.Name)]; taken {
				return nil, msg.ParamTwice.With("name", v.Name, "other", other)
			}
			variables[Variable(v.Name)] = v.Name
		}
	}
	count := size
	if samples > 0 {
		count = min(size, float64(samples))
	}
	switch {
	case count > MaxTrials:
		return nil, msg.TooManyTrials.With("count", strconv.FormatFloat(count, 'f', 0, 64), "most", MaxTrials)
	case count < size:
		return g.sample(int(count), seed), nil
	}
	trials := make([]Values, int(size))
	for i := range trials {
		rest := i
		for _, axis := range slices.Backward(g) {
			trials[i], rest = slices.Concat(axis[rest%len(axis)], trials[i]), rest/len(axis)
		}
	}
	return trials, nil
}

func (g Grid) sample(count int, seed string) (trials []Values) {
	random, seen := rand.NewChaCha8(sha256.Sum256([]byte(seed))), map[string]bool{}
	for len(trials) < count {
		var trial Values
		for _, axis := range g {
			trial = append(trial, axis[random.Uint64()%uint64(len(axis))]...)
		}
		if key := trial.Key(); !seen[key] {
			seen[key], trials = true, append(trials, trial)
		}
	}
	return trials
}
