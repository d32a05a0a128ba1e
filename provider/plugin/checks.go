package plugin

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// What a plug-in says is held to these. Ids and logins end up in lines that people paste into a shell.
var (
	currencySyntax = regexp.MustCompile(`^[A-Z]{3}$`)
	idSyntax       = regexp.MustCompile(`^\w[\w.:@+=-]*$`)
	wordSyntax     = regexp.MustCompile(`^\w[\w.-]*$`)
	folderSyntax   = regexp.MustCompile(`^(\.?\w[\w.-]*(/\.?\w[\w.-]*)*)?$`)
)

// must returns the complaint about a field, unless it is sound.
func must(sound bool, field string, value any, be string) error {
	if sound {
		return nil
	}
	return fmt.Errorf("%s is %#v, and must be %s", field, value, be)
}

func checkID(id string) error {
	return must(len(id) <= 200 && idSyntax.MatchString(id), "id", id, "letters, digits and _.:@+=-")
}

func checkName(field, name string, required bool) error {
	return must(len(name) <= 300 && name == printable(name) && (name != "" || !required), field, name, "a short line of text")
}

func checkRange[N int | float64](field string, n, least, most N) error {
	return must(n >= least && n <= most, field, n, fmt.Sprintf("from %v to %v", least, most))
}

func checkEach[Row any](field string, rows []Row, check func(Row) error) error {
	if rows == nil { // a reply of another shape must not pass for an empty list
		return fmt.Errorf("%s is missing", field)
	}
	for i, row := range rows {
		if err := check(row); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	return nil
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func isWord(text string) bool { return len(text) <= 253 && wordSyntax.MatchString(text) }
