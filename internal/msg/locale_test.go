package msg

import (
	"strings"
	"testing"
)

func TestTheLocaleChoosesTheLanguage(t *testing.T) {
	for variables, want := range map[string]Lang{
		"LANG=zh_CN.UTF-8": Chinese, "LANG=zh_TW": Chinese, "LC_MESSAGES=zh-Hans LANG=en_US": Chinese, "LANG=de_DE": English,
		"LC_ALL=C LANG=zh_CN": English, "SNIPE_LANG=en LC_ALL=zh_CN": English, "SNIPE_LANG=ZH LC_ALL=C": Chinese,
		"LANGUAGE=zh_CN:en LANG=en_US": Chinese, "LANGUAGE=zh_CN LANG=C": English,
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		if got := DetectLang(func(name string) string { return env[name] }); got != want {
			t.Errorf("%s: got %s", variables, got)
		}
	}
}
