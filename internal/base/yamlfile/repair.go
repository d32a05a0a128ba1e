package yamlfile

import (
	"reflect"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// repairer rewrites the punctuation between a file's values as YAML wants it: full-width colons, commas and spaces,
// a colon with no space after it, and a Windows path in double quotes. What is inside a value, and the number of
// every line, stay as they are.
type repairer struct {
	rest string
	out  strings.Builder
	// keys are those of the target's structs, and true for one that can begin an item of a list.
	keys   map[string]bool
	values int
	err    error
}

const (
	wide  = `\x{a0}\x{3000}\x{200b}`
	blank = `[ \t` + wide + `]`
)

var (
	blanks     = regexp.MustCompile(`^` + blank + `*`)
	dash       = regexp.MustCompile(`^-(` + blank + `+|\n|$)`)
	properties = regexp.MustCompile(`^(&\S+|!!str)[ \t]*`)
	blockStart = regexp.MustCompile(`^[|>][-+\d]*`)
	quoted     = regexp.MustCompile(`^("([^"\\]|\\(?s:.))*"|'([^']|'')*')`)
	// soundKey is one that YAML reads as it is, and looseKey a word before any colon.
	soundKey  = regexp.MustCompile(`^([^\s"'\[\]{},#：&*|>][^\n\[\]{},#:：]*?)` + blank + `*:([ \t]|\n|$)`)
	looseKey  = regexp.MustCompile(`^([\pL\pN_][\pL\pN_.-]*)` + blank + `*([:：])`)
	quotedKey = regexp.MustCompile(`^("[^"\\\n]*"|'[^'\n]*')` + blank + `*[:：]`)
	// misplacedKey leaves out cuda:0 and 注意：x, which may well be text.
	misplacedKey = regexp.MustCompile(`^` + blank + `*[A-Za-z][\w-]*` + blank + `*(：|:\s)`)
	// notAKey is an address or a Windows drive.
	notAKey = regexp.MustCompile(`^(\w+://|[A-Za-z]:[\\/])`)
	// windowsPath is in double quotes and has a backslash that is not doubled.
	windowsPath = regexp.MustCompile(`^"((?:[A-Za-z]:|\.\.?|~|\\\\[\w.-]{2,})\\(?:[^\\"\n][^"\n]*)?)"`)
	// A comment may follow a full-width space, unless it reads like #1.
	plainEnd = regexp.MustCompile(blank + `*(\n|$|[ \t]#|[` + wide + `]#[^[:graph:]])`)
	flowEnd  = regexp.MustCompile(blank + `*(\n|$|[ \t]#|\$\{\w+\}|[,，\[\]{}])`)
	cutShort = regexp.MustCompile(`^[^*!].*:|\$\{`)

	plainSpaces = strings.NewReplacer("\u3000", "  ", "\u00a0", " ", "\u200b", "")
)

func repair(text string, target reflect.Type) (string, error) {
	m := &repairer{rest: text, keys: map[string]bool{}}
	m.learn(target, false)
	for parent := -1; m.rest != "" && m.err == nil; {
		parent = m.line(parent)
	}
	return m.out.String(), m.err
}

func (m *repairer) learn(t reflect.Type, listed bool) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice:
		m.learn(t.Elem(), t.Kind() == reflect.Slice)
	case reflect.Struct:
		for key, field := range fieldsOf(t) {
			m.keys[key] = m.keys[key] || listed
			m.learn(field, false)
		}
	}
}

// keep copies the next n bytes, and swap puts other text in their place.
func (m *repairer) keep(n int) { m.swap(n, m.rest[:n]) }

func (m *repairer) swap(n int, text string) {
	m.out.WriteString(text)
	m.rest = m.rest[n:]
}

func (m *repairer) fail(cause error) {
	m.err = At(1+strings.Count(m.out.String(), "\n"), "", cause)
}

// foldSpaces copies what the pattern finds next with plain spaces, and returns that.
func (m *repairer) foldSpaces(pattern *regexp.Regexp) string {
	found := pattern.FindString(m.rest)
	narrowed := plainSpaces.Replace(found)
	m.swap(len(found), narrowed)
	return narrowed
}

func (m *repairer) atLineEnd() bool { return m.rest == "" || m.rest[0] == '\n' || m.rest[0] == '#' }

func (m *repairer) finishLine() {
	line, _, _ := strings.Cut(m.rest, "\n")
	m.keep(min(len(line)+1, len(m.rest)))
}

// line repairs a line and those that its value runs over. It is given, and returns, the column of the last key or dash.
func (m *repairer) line(parent int) int {
	if indent := blanks.FindString(m.rest); strings.Contains(indent, "\t") {
		m.swap(len(indent), "")
		if !m.atLineEnd() {
			m.fail(msg.TabIndent.With())
		}
	}
	column, dashes := len(m.foldSpaces(blanks)), 0
	for ; dash.MatchString(m.rest); dashes++ {
		m.keep(1)
		parent, column = column, column+1+len(m.foldSpaces(blanks))
	}
	if dashes > deepest {
		m.fail(msg.NestedTooDeep.With("most", deepest))
	}
	if column == 0 && strings.HasPrefix(m.rest, "---") {
		m.finishLine()
		return -1
	}
	keyed, _ := m.key(dashes > 0)
	if keyed {
		parent = column
		m.count()
	}
	m.foldSpaces(blanks)
	m.foldSpaces(properties)
	switch {
	case m.atLineEnd():
	case m.rest[0] == '[' || m.rest[0] == '{':
		m.flow(1)
	case m.quotes():
	default:
		plain := m.foldSpaces(blockStart) == ""
		if plain {
			m.keep(plainEnd.FindStringIndex(m.rest)[0])
		}
		m.foldSpaces(blanks)
		m.finishLine()
		m.keepDeeperThan(parent, keyed && plain)
		return parent
	}
	m.foldSpaces(blanks)
	m.finishLine()
	return parent
}

// keepDeeperThan copies the further lines of a text. Full-width spaces are its own, unless they are needed to indent it.
// With refuseKeys, a line that begins with a key has been indented by mistake, and must not vanish into the text.
func (m *repairer) keepDeeperThan(column int, refuseKeys bool) {
	for m.rest != "" {
		indent := blanks.FindString(m.rest)
		if leadingSpaces(indent) <= column && !strings.HasPrefix(m.rest, strings.Repeat(" ", len(indent))+"\n") {
			if leadingSpaces(plainSpaces.Replace(indent)) <= column {
				return
			}
			m.foldSpaces(blanks)
		}
		if refuseKeys && misplacedKey.MatchString(m.rest) {
			m.fail(msg.StrayKey.With())
			return
		}
		m.finishLine()
	}
}

func leadingSpaces(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

// count refuses a file with too many values before the parser, whose time grows with their square, sees it.
func (m *repairer) count() {
	m.values++
	if m.values > maxValues {
		m.fail(msg.TooManyValues.With("most", maxValues))
	}
}

// key copies a key and its colon, if one comes next. In a list, host:22 and 注意：x are text.
func (m *repairer) key(listed bool) (found, fullWidth bool) {
	if match := soundKey.FindStringSubmatchIndex(m.rest); match != nil {
		m.swap(match[4], m.rest[:match[3]]+":")
		return true, false
	}
	if match := quotedKey.FindStringSubmatch(m.rest); match != nil {
		m.swap(len(match[0]), match[1]+": ")
		return true, false
	}
	match := looseKey.FindStringSubmatch(m.rest)
	if match == nil || notAKey.MatchString(m.rest) || listed && !m.keys[Fold(match[1])] {
		return false, false
	}
	m.swap(len(match[0]), match[1]+": ")
	return true, match[2] != ":"
}

// quotes copies a quoted value, if one comes next.
func (m *repairer) quotes() bool {
	if path := windowsPath.FindStringSubmatch(m.rest); path != nil {
		m.swap(len(path[0]), singleQuoted(path[1]))
		return true
	}
	text := quoted.FindString(m.rest)
	m.keep(len(text))
	return text != ""
}

// flow repairs a [list] or a {mapping}. One that is not closed is left to the parser.
func (m *repairer) flow(depth int) {
	if depth > deepest {
		m.fail(msg.NestedTooDeep.With("most", deepest))
		return
	}
	mapping := m.rest[0] == '{'
	m.keep(1)
	for wantKey, fullWidth := mapping, false; m.err == nil; {
		m.foldSpaces(blanks)
		switch next, size := utf8.DecodeRuneInString(m.rest); {
		case size == 0 || next == ']' || next == '}':
			m.keep(size)
			return
		case m.atLineEnd():
			m.finishLine()
		case next == ',' || next == '，':
			m.swap(size, ",")
			wantKey = mapping
			m.count()
		case next == '[' || next == '{':
			m.flow(depth + 1)
		case wantKey:
			_, fullWidth = m.key(false)
			wantKey = false
		case m.foldSpaces(properties) != "", m.quotes():
		default:
			m.flowText(mapping, fullWidth)
		}
	}
}

// flowText copies a value without quotes, and gives it some if the parser would cut it at host:22 or ${NAME}.
func (m *repairer) flowText(mapping, fullWidth bool) {
	text := m.rest[:m.flowTextLength(mapping, fullWidth)]
	if cutShort.MatchString(text) && !strings.Contains(text+" ", ": ") {
		m.swap(len(text), singleQuoted(text))
	} else {
		m.keep(len(text))
	}
}

// flowTextLength lets a full-width comma end a value only before what is surely a key.
func (m *repairer) flowTextLength(mapping, fullWidth bool) int {
	for n := 0; ; {
		end := flowEnd.FindStringSubmatchIndex(m.rest[n:])
		mark, after := m.rest[n+end[2]:n+end[3]], strings.TrimLeftFunc(m.rest[n+end[3]:], unicode.IsSpace)
		ends := mark != "，" && !strings.HasPrefix(mark, "$")
		if key := looseKey.FindStringSubmatch(after); mark == "，" && mapping && key != nil {
			_, known := m.keys[Fold(key[1])]
			ends = known || fullWidth || soundKey.MatchString(after)
		}
		if ends {
			return n + end[0]
		}
		n += end[3]
	}
}

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
