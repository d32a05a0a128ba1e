package testfiles

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	continued   = regexp.MustCompile(`\\\n\s*`)
	commandLine = regexp.MustCompile(`(?m)^ {4,}(?:\$ )?(snipe(?: \S.*)?)$`)
)

// Commands returns the shell lines that begin with snipe in a Markdown page's indented blocks.
func Commands(t testing.TB, page string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range commandLine.FindAllStringSubmatch(continued.ReplaceAllString(string(text), ""), -1) {
		lines = append(lines, strings.TrimSpace(match[1]))
	}
	return lines
}
