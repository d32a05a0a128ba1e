package units

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone database.

	"golang.org/x/text/width"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// FoldWidth returns a word or a number without full-width forms and the spaces around it. It is not for the user's own text.
func FoldWidth(text string) string { return strings.TrimSpace(width.Fold.String(text)) }

// Word is [FoldWidth] in lower case.
func Word(text string) string { return strings.ToLower(FoldWidth(text)) }

// Names splits a list at its commas, plain or Chinese. An empty name stays in it.
func Names(text string) []string {
	names := strings.Split(strings.NewReplacer("，", ",", "、", ",").Replace(text), ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

// Bool reads a yes or a no.
func Bool(text string) (bool, error) {
	switch Word(text) {
	case "true", "yes", "y", "on", "1", "是", "有":
		return true, nil
	case "false", "no", "n", "off", "0", "否", "无":
		return false, nil
	}
	return false, msg.WantBool.With()
}

var zoneWord = regexp.MustCompile(`[a-z]+`)

// Zone reads a time zone's IANA name. Those that are spelt like Asia/Hong_Kong or UTC may be in any case.
func Zone(text string) (*time.Location, error) {
	name := FoldWidth(text)
	titled := zoneWord.ReplaceAllStringFunc(Word(name), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	for _, spelling := range []string{name, strings.ToUpper(name), titled} {
		if zone, err := time.LoadLocation(spelling); err == nil && name != "" {
			return zone, nil
		}
	}
	return nil, msg.WantZone.With()
}
