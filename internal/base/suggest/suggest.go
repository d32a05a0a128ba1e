// Package suggest finds what a misspelt word may have meant.
package suggest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const maxWords = 5

// Hidden stands in a message for what may be a secret.
const Hidden = "…"

// The length is checked apart: as a count in the pattern it would cost every start of the program a millisecond.
var wordSyntax = regexp.MustCompile(`^([\pL_ -]*)\d{0,2}$`)

// Quotable returns a misspelt word for a message, unless it looks more like a token that has slipped out of its place.
func Quotable(word string) string {
	if match := wordSyntax.FindStringSubmatch(word); match != nil && utf8.RuneCountInString(match[1]) <= 20 {
		return word
	}
	return Hidden
}

// OneOf returns an error that names the nearest word, if word is not among the known.
func OneOf(word string, known []string) error {
	if slices.Contains(known, word) {
		return nil
	}
	return msg.NoSuchWord.With("word", Quotable(word), "known", known, "near", Near(word, known)[0])
}

// Typo returns the known word that word is probably a typo of, or "".
func Typo(word string, known []string) string {
	nearest, allowed := Near(word, known)[0], 1
	if utf8.RuneCountInString(word) > 4 {
		allowed = 2
	}
	if levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(nearest)) > allowed {
		return ""
	}
	return nearest
}

// Near returns the few known words closest to word, closest first, or a dash if none is known.
func Near(word string, known []string) []string { return NearBy(word, known, strings.ToLower) }

// NearBy is Near with words compared by their key.
func NearBy(word string, known []string, key func(string) string) []string {
	if len(known) == 0 {
		return []string{"-"}
	}
	const longest = 200 // a longer text is compared by its start
	typed := key(word[:min(len(word), longest)])
	distance := func(candidate string) int { return levenshtein.ComputeDistance(typed, key(candidate)) }
	near := slices.SortedFunc(slices.Values(known), func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), strings.Compare(a, b))
	})
	near = slices.Compact(near)
	near = near[:min(maxWords, len(near))]
	if best := distance(near[0]); best <= 2 { // a typo: the far ones would only distract
		near = slices.DeleteFunc(near, func(candidate string) bool { return distance(candidate) > best+1 })
	}
	return near
}
