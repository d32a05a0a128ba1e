package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func manualPages(t *testing.T) (pages []string) {
	t.Helper()
	for _, pattern := range []string{"README*.md", "CHANGELOG.md", "docs/*.md", "docs/*/*.md", "docs/*/*/*.md", "examples/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join("..", "..", "..", pattern))
		pages = append(pages, found...)
	}
	return pages
}

var shellWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)

// arguments returns the words of a line's first command, after the program's name.
func arguments(line string) (args []string) {
	for _, word := range shellWord.FindAllString(line, -1)[1:] {
		if strings.ContainsAny(word[:1], "#|&<>") {
			break
		}
		args = append(args, strings.NewReplacer(`"`, "", "'", "").Replace(word))
	}
	return args
}

// The guides' and the README's commands are also run, in package e2e.
func TestTheManualsCommandsAreAccepted(t *testing.T) {
	checked := 0
	for _, page := range manualPages(t) {
		for _, line := range testfiles.Commands(t, page) {
			if strings.Contains(line, " [") { // a synopsis
				continue
			}
			cmd, rest, err := Commands().Find(arguments(line))
			if err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.ParseFlags(rest)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			checked++
			if err != nil {
				t.Errorf("%s: %s: %v", page, line, err)
			}
		}
	}
	if checked < 50 {
		t.Errorf("only %d commands were found", checked)
	}
}

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unsafe  = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for _, page := range manualPages(t) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(target), match[2]) {
				t.Errorf("%s: nothing is at %s", page, match[0])
			}
		}
	}
}

func anchors(page string) (all []string) {
	text, _ := os.ReadFile(page) // a file that cannot be read has no variables
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		all = append(all, strings.ReplaceAll(unsafe.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}
