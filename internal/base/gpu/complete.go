package gpu

import (
	"maps"
	"slices"
	"strings"
)

// Complete returns the catalogue's models that begin as typed, each going on in the way it was begun: rtx409 gives rtx4090.
func Complete(typed string) (names []string) {
	for _, model := range slices.Sorted(maps.Keys(catalogue)) {
		if rest, ok := strings.CutPrefix(model, Normalize(typed)); ok {
			if typed == strings.ToUpper(typed) {
				rest = strings.ToUpper(rest)
			}
			names = append(names, typed+rest)
		}
	}
	return names
}
