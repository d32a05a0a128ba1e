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
		quoted[i] = word
		if !bare.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Unexpanded returns a path as a value for BASH_ENV, which bash expands before it opens the file.
func Unexpanded(path string) string {
	return strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`", `"`, `\"`).Replace(path)
}

// ForAnyShell returns a command that has sh run a POSIX shell line, and that tcsh and fish read the same way as sh does.
// Between single quotes they differ only in backslashes, exclamation marks and line breaks, so those travel as printf's escapes.
func ForAnyShell(line string) string {
	escaped := strings.NewReplacer(`\`, `\0134`, `'`, `\0047`, `!`, `\0041`, "\n", `\0012`).Replace(line)
	return `exec /bin/sh -c 'eval "$(printf %b "$1")"' sh '` + escaped + `'`
}

var directiveWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s#])+|#.*`)

// DirectiveWords splits directives into their words, without quotes and trailing comments.
func DirectiveWords(directives []string) (words []string) {
	unquote := strings.NewReplacer(`"`, "", `'`, "")
	for _, directive := range directives {
		for _, word := range directiveWord.FindAllString(directive, -1) {
			if !strings.HasPrefix(word, "#") {
				words = append(words, unquote.Replace(word))
			}
		}
	}
	return words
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
