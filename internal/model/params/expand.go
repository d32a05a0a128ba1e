package params

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// harmless is a value that means the same to a shell inside and outside of quotes.
	harmless = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	// takesLine is the option after which a shell takes a line.
	takesLine = regexp.MustCompile(`^-[a-z]*c$`)
	shells    = []string{"sh", "bash", "dash", "zsh", "ksh"}
)

// Command fills a command's placeholders. A command of one word is a shell line, and so is what follows `sh -c`.
func (vs Values) Command(command []string) []string {
	filled := make([]string, len(command))
	isShell := func(word string) bool { return slices.Contains(shells, path.Base(word)) }
	for i, word := range command {
		if len(command) == 1 || i > 1 && takesLine.MatchString(command[i-1]) && slices.ContainsFunc(command[:i], isShell) {
			filled[i] = vs.Line(word)
		} else {
			filled[i] = vs.Word(word)
		}
	}
	if len(command) == 0 {
		return nil
	}
	return filled
}

// Word fills the placeholders of a text that no shell reads.
func (vs Values) Word(text string) string {
	return vs.fill(text, func(v Value, _ string) string { return v.Text })
}

// Line fills the placeholders of a shell line. A value that the shell would interpret is given as its variable, which stays text in any quotes.
func (vs Values) Line(line string) string {
	return vs.fill(line, func(v Value, before string) string {
		variable := "${" + Variable(v.Name) + "}"
		switch quote := openQuote(before); {
		case harmless.MatchString(v.Text):
			return v.Text
		case quote == '"':
			return variable
		case quote == '\'':
			return `'"` + variable + `"'`
		}
		return `"` + variable + `"`
	})
}

// fill leaves braces alone that name no parameter, and ${name}, which is the shell's or Hydra's.
func (vs Values) fill(text string, write func(v Value, before string) string) string {
	var filled strings.Builder
	for at := 0; at < len(text); at++ {
		name, _, closed := strings.Cut(text[at+1:], "}")
		value, known := vs.Get(name)
		if text[at] != '{' || !closed || !known || strings.HasSuffix(text[:at], "$") {
			filled.WriteByte(text[at])
			continue
		}
		filled.WriteString(write(Value{name, value}, text[:at]))
		at += len(name) + 1
	}
	return filled.String()
}

// openQuote returns the quote that is open at the end of some shell text, or 0.
func openQuote(text string) (quote byte) {
	var outer []byte // the quotes around each $( that is open
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
		case c == '\\':
			at++
		case strings.HasPrefix(text[at:], "$("):
			outer, quote = append(outer, quote), 0
		case quote != 0:
		case c == ')' && len(outer) > 0:
			outer, quote = outer[:len(outer)-1], outer[len(outer)-1]
		case c == '"', c == '\'':
			quote = c
		case c == '#' && (at == 0 || unicode.IsSpace(rune(text[at-1]))):
			comment, _, _ := strings.Cut(text[at:], "\n")
			at += len(comment)
		}
	}
	return quote
}

// Unused lists the parameters that have no placeholder in any of those texts, and whose variables they do not name.
func (vs Values) Unused(texts ...string) (names []string) {
	all := strings.Join(texts, "\n")
	for _, v := range vs {
		if (Values{{v.Name, ""}}).Word(all) == all && !strings.Contains(all, Variable(v.Name)) {
			names = append(names, v.Name)
		}
	}
	return names
}
