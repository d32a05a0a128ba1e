// Package msg is the catalogue of everything that snipe says to people, in English and Chinese.
//
// A [Message] is a stable code and its fields. It is stored and sent as that, and worded only when shown.
package msg

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// The exit statuses that are snipe's own.
const (
	StatusUsage       = 2
	StatusGaveUp      = 124
	StatusFailed      = 125
	StatusInterrupted = 130
)

// Template is one entry of the catalogue. Its texts name fields in {braces}.
type Template struct {
	code   string
	status int // the exit status when it ends a command
	en, zh string
}

var catalogue = map[string]*Template{}

func define(code string, status int, en, zh string) *Template {
	if catalogue[code] != nil {
		panic("msg: two entries for " + code)
	}
	catalogue[code] = &Template{code, status, en, zh}
	return catalogue[code]
}

func text(code, en, zh string) *Template    { return define(code, 0, en, zh) }
func usage(code, en, zh string) *Template   { return define(code, StatusUsage, en, zh) }
func failure(code, en, zh string) *Template { return define(code, StatusFailed, en, zh) }

// With fills the template from alternating field names and values.
// A value that is an error becomes the message's cause.
func (t *Template) With(pairs ...any) *Message {
	m := &Message{Code: t.code, Fields: map[string]string{}}
	for i := 0; i+1 < len(pairs); i += 2 {
		if err, ok := pairs[i+1].(error); ok {
			m.cause = err
		}
		if inner, ok := pairs[i+1].(*Message); ok && inner != nil {
			m.Cause, m.CauseField = inner, fmt.Sprint(pairs[i])
		}
		if worded, ok := pairs[i+1].(Worded); ok && m.Cause == nil {
			m.Cause, m.CauseField = worded.Wording(), fmt.Sprint(pairs[i])
		}
		m.Fields[fmt.Sprint(pairs[i])] = Format(pairs[i+1])
	}
	return m
}

// Worded is an error of another type that the catalogue has words for. As a field, it is shown in the message's language.
type Worded interface {
	// Wording may return nil.
	Wording() *Message
}

// Is reports whether err is, or wraps, a message made from this template.
func (t *Template) Is(err error) bool {
	m, ok := errors.AsType[*Message](err)
	return ok && m != nil && m.Code == t.code
}

// Message is something to say. It is also an error.
type Message struct {
	Code   string            `json:"code"`
	Fields map[string]string `json:"fields,omitempty"`
	// Cause is the message, if any, that the field CauseField words in English.
	Cause      *Message `json:"cause,omitempty"`
	CauseField string   `json:"cause_field,omitempty"`

	cause error
}

// From returns the message in err, or wraps an error that has none.
func From(err error) *Message {
	if m, ok := errors.AsType[*Message](err); ok {
		return m
	}
	return Unexpected.With("detail", err)
}

// In words the message. Fields come from markets and jobs, so they are made harmless first.
func (m *Message) In(lang Lang) string {
	t := catalogue[m.Code]
	if t == nil { // from a newer snipe
		return Plain(fmt.Sprint(m.Code, " ", m.Fields))
	}
	pairs := make([]string, 0, 2*len(m.Fields))
	for name, value := range m.Fields {
		if name == m.CauseField && m.Cause != nil {
			value = m.Cause.In(lang)
		}
		pairs = append(pairs, "{"+name+"}", Plain(value))
	}
	if lang == Chinese {
		return strings.NewReplacer(pairs...).Replace(t.zh)
	}
	return strings.NewReplacer(pairs...).Replace(t.en)
}

func (m *Message) Error() string { return m.In(English) }

func (m *Message) Unwrap() error { return m.cause }

// Status is the exit status of a command that ends with this message.
func (m *Message) Status() int {
	if t := catalogue[m.Code]; t != nil && t.status != 0 {
		return t.status
	}
	return StatusFailed
}

// MarshalJSON adds the English wording, for readers without the catalogue.
func (m *Message) MarshalJSON() ([]byte, error) {
	type bare Message
	return json.Marshal(struct {
		*bare
		Text string `json:"message"`
	}{(*bare)(m), m.In(English)})
}

// Steers reports whether a character could steer a terminal, or change the order in which it shows a line.
func Steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && r != '\n' && r != '\t'
}

// Plain removes what [Steers]. A byte that is not UTF-8, which may be an 8-bit control, becomes U+FFFD.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		if Steers(r) {
			return -1
		}
		return r
	}, s)
}

// Format writes a value the same way in every language.
func Format(value any) string {
	switch v := value.(type) {
	case []string:
		return strings.Join(v, ", ")
	case time.Time:
		return v.Format("2006-01-02 15:04 -07:00")
	case time.Duration:
		return formatDuration(v)
	}
	return fmt.Sprint(value)
}

// formatDuration rounds, and drops zero units: 30m, not 30m0s.
func formatDuration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Hour:
		d = d.Round(time.Second)
	default:
		d = d.Round(time.Minute)
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

// Few shortens a list of names to as many as fit in a message, and ends it with an ellipsis if it had more.
func Few(names []string) []string {
	const maxNames = 8
	if len(names) <= maxNames {
		return names
	}
	return append(names[:maxNames:maxNames], "…")
}

// Lines returns messages in a language, one to a line.
func Lines(lang Lang, messages []*Message) string {
	lines := make([]string, len(messages))
	for i, m := range messages {
		lines[i] = m.In(lang)
	}
	return strings.Join(lines, "\n")
}
