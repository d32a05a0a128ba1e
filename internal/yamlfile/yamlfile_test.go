package yamlfile

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestValuesStayAsTyped(t *testing.T) {
	const text = "a: 1.10\nb: [007, 'x y', true]\nc: {LR: 1e-4, KEY: }\nd: |\n  一\n  two\n"
	notepad, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, "\ufeff" + text, notepad} {
		var got map[string]Values
		if err := Decode([]byte(saved), &got); err != nil {
			t.Fatal(err)
		}
		for key, want := range map[string][]string{
			"a": {"1.10"}, "b": {"007", "x y", "true"}, "c": {"LR=1e-4", "KEY"}, "d": {"一\ntwo"},
		} {
			if !slices.Equal(got[key].Items, want) {
				t.Errorf("%s = %q, want %q", key, got[key].Items, want)
			}
		}
	}
}

func TestErrorsGiveTheLineButNotItsText(t *testing.T) {
	var v struct{ Token string }
	for text, want := range map[string]string{
		"token: hunter2\ntokne: hunter2\n":      "line 2",
		"token: hunter2\ntoken: hunter2\n":      "line 2",
		"token: hunter2\n---\ntoken: hunter2\n": "second document",
		"token: \xb2\xe2hunter2":                "UTF-8",
	} {
		err := Decode([]byte(text), &v)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
