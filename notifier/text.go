package notifier

import (
	"strings"
	"unicode/utf8"
)

// maxTextBytes fits the smallest limit of any service, WeCom's 2,048 bytes.
const maxTextBytes = 1900

// shorten drops the middle of a long text, on character boundaries: the start says what
// happened, and a log says why at its very end.
func shorten(text string) string {
	const gap = "\n…\n"
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= maxTextBytes {
		return text
	}
	head := maxTextBytes / 3
	tail := len(text) - (maxTextBytes - head - len(gap))
	for !utf8.RuneStart(text[head]) {
		head--
	}
	for !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + gap + text[tail:]
}

// disarm keeps text from mentioning anyone on services that parse tags even in plain text
// and document no escape.
func disarm(text string) string { return shorten(strings.ReplaceAll(text, "<", "＜")) }
