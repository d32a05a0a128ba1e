// Package shell writes text so that a POSIX shell reads it back unchanged.
package shell

import (
	"regexp"
	"strings"
)

var bare = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// Quote returns words as a command line.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !bare.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
