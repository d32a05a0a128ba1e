package notifier

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTextBytes fits the smallest limit of any service, WeCom's 2,048 bytes.
const maxTextBytes = 1900

// shorten drops the middle of a long text, on character boundaries: the start says what
// happened, and a log says why at its very end.
func shorten(text string, bytes int) string {
	const gap = "\n…\n"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= bytes {
		return text
	}
	head := bytes / 3
	tail := len(text) - (bytes - head - len(gap))
	for !utf8.RuneStart(text[head]) {
		head--
	}
	for !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + gap + text[tail:]
}

// fitEncoded shortens text until it takes at most that many bytes as JSON, in which a character may take six.
func fitEncoded(text string, bytes int) string {
	for fitted, size := text, len(text); ; fitted = shorten(text, size) {
		if encoded, _ := json.Marshal(fitted); len(encoded) <= bytes { // cannot fail: any string can be encoded
			return fitted
		}
		size = size * 3 / 4
	}
}

// disarm keeps text from mentioning anyone on services that parse tags even in plain text
// and document no escape.
func disarm(text string) string { return shorten(strings.ReplaceAll(text, "<", "＜"), maxTextBytes) }

// oneLine returns at most that many characters, with spaces for those that control.
func oneLine(text string, characters int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "))
	if len(runes) > characters {
		runes = append(runes[:characters-1], '…')
	}
	return string(runes)
}

// title is the text's first line, in at most that many characters.
func title(text string, characters int) string {
	first, _, _ := strings.Cut(text, "\n")
	return oneLine(first, characters)
}
