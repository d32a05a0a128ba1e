package msg

import (
	"cmp"
	"strings"
)

// Lang is a language of the catalogue.
type Lang string

// The languages.
const (
	English Lang = "en"
	Chinese Lang = "zh"
)

// ParseLang reads a language's name, or a locale's such as zh_CN.UTF-8 or zh-Hans. One that the catalogue lacks is English.
func ParseLang(name string) (lang Lang, known bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	if end := strings.IndexAny(name, "_-.:@"); end >= 0 {
		name = name[:end]
	}
	switch name {
	case "zh", "cn", "chinese", "中文":
		return Chinese, true
	}
	return English, name == "en" || name == "english"
}

// DetectLang reads SNIPE_LANG, else the locale's variables as gettext does, else the system's own setting.
func DetectLang(getenv func(string) string) Lang {
	name := getenv("SNIPE_LANG")
	if name == "" {
		name = cmp.Or(getenv("LC_ALL"), getenv("LC_MESSAGES"), getenv("LANG"))
		switch name {
		case "":
			name = systemLocale()
		case "C", "POSIX", "C.UTF-8":
		default:
			name = cmp.Or(getenv("LANGUAGE"), name)
		}
	}
	lang, _ := ParseLang(name)
	return lang
}
