// Package redact takes the secrets out of what was exchanged with a market, so that it can be quoted.
package redact

import (
	"bytes"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
)

// mask stands where a secret was.
const mask = "***"

// sensitive is in the name of a field that may hold a secret, or say who the user is.
const sensitive = `(?:pass(?:w|ph|_|\b)|pwd|token|secret|key|signature|authoriz|credential|cookie|env|jupyter|user_data|e?mail|phone|address_line|billaddress)`

var (
	sensitiveName = regexp.MustCompile(`(?i)` + sensitive)
	// field finds such a field in text that is not whole JSON. An object or a list is masked up to the end of the text.
	field = regexp.MustCompile(`(?is)([\w.-]*` + sensitive + `[\w.-]*\\?["']?\s*(?:=|["']\s*:)\s*)(?:"(?:[^"\\]|\\.)*"?|'[^']*'?|[\[{].*|[^\s&,}"]+)`)
	jwt   = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*`)
)

// Bare returns a token as it is sent. They are copied out of a browser, often with quotes or a scheme.
func Bare(token string) string {
	return strings.TrimPrefix(strings.Trim(token, "\"' \t\r\n"), "Bearer ")
}

// Text returns JSON, a form or any other text without those secrets, and without the values of fields that are named like one.
func Text(text string, secrets ...string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return plain(text, secrets)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(walk(value, secrets)) // cannot fail: the value has just been decoded
	return strings.TrimSuffix(out.String(), "\n")
}

func walk(value any, secrets []string) any {
	switch value := value.(type) {
	case string:
		return plain(value, secrets)
	case []any:
		for i := range value {
			value[i] = walk(value[i], secrets)
		}
	case map[string]any:
		clean := make(map[string]any, len(value))
		for name, inner := range value {
			if inner != nil && inner != "" && sensitiveName.MatchString(name) {
				inner = mask
			}
			clean[plain(name, secrets)] = walk(inner, secrets)
		}
		return clean
	}
	return value
}

func plain(text string, secrets []string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, mask, url.QueryEscape(secret), mask).Replace(text)
		}
	}
	return field.ReplaceAllString(jwt.ReplaceAllString(text, mask), "${1}"+mask)
}
