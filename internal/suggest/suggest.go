// Package suggest finds what a misspelt word may have meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const most = 5

// Near returns the few known words closest to word, closest first, or a dash if none is known.
func Near(word string, known []string) []string { return NearBy(word, known, strings.ToLower) }

// NearBy is Near with words compared by their key.
func NearBy(word string, known []string, key func(string) string) []string {
	if len(known) == 0 {
		return []string{"-"}
	}
	distance := func(candidate string) int { return levenshtein.ComputeDistance(key(word), key(candidate)) }
	near := slices.SortedFunc(slices.Values(known), func(a, b string) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), strings.Compare(a, b))
	})
	near = slices.Compact(near)
	near = near[:min(most, len(near))]
	if best := distance(near[0]); best <= 2 { // a typo: the far ones would only distract
		near = slices.DeleteFunc(near, func(candidate string) bool { return distance(candidate) > best+1 })
	}
	return near
}
