package login

import (
	"regexp"
	"strings"
	"unicode"
)

// label is what stands before a token that was copied from a header or a shell line.
var label = regexp.MustCompile(`^(?:(?:export\s+|\$env:)?[A-Z_]+_(?:TOKEN|KEY)\s*=|(?i:authorization\s*[:：]|bearer\s))`)

// Clean returns the token in what was pasted. ok is false if that cannot be one.
func Clean(pasted string) (token string, ok bool) {
	invisible := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	wrapping := func(r rune) bool { return invisible(r) || strings.ContainsRune("\"'`“”‘’<>,;", r) }
	token = strings.NewReplacer("\x1b[200~", "", "\x1b[201~", "").Replace(pasted)
	for before := ""; token != before; {
		before, token = token, label.ReplaceAllString(strings.TrimFunc(token, wrapping), "")
	}
	token = strings.Join(strings.FieldsFunc(token, invisible), "")
	// These two are what a browser's console copies when nobody is logged in.
	absent := token == "" || token == "undefined" || token == "null"
	return token, !absent && !strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' })
}
