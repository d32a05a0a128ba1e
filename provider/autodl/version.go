package autodl

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// version is a dotted number; nil is unknown.
type version []int

var versionSyntax = regexp.MustCompile(`\d+(\.\d+)*`)

func parseVersion(text string) version {
	var v version
	for part := range strings.SplitSeq(versionSyntax.FindString(text), ".") {
		if n, err := strconv.Atoi(part); err == nil {
			v = append(v, n)
		}
	}
	return v
}

// compare treats 12.8.0 and 12.8 as equal.
func (v version) compare(other version) int {
	padded := func(v version) version { return append(slices.Clip(v), 0, 0, 0)[:3] }
	return slices.Compare(padded(v), padded(other))
}
