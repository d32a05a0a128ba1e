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

// Directives returns what follows prefix in a batch script's leading comments, which is as far as schedulers read.
func Directives(script, prefix string) (directives []string) {
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			directives = append(directives, strings.TrimSpace(rest))
		} else if line != "" && !strings.HasPrefix(line, "#") {
			break
		}
	}
	return directives
}
