package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// The page is sent as one document, so that nothing has to be served without the token.
var (
	//go:embed page/index.html
	document string
	//go:embed page/style.css
	style string
	//go:embed page/*.js
	scripts embed.FS
)

// script is the page's files as one module, each after those that it needs as it loads.
var script = sync.OnceValue(func() string {
	var all strings.Builder
	for name := range strings.FieldsSeq("dom text parts daemon dialogs charts runs run sweeps machines market lab schedules spending main") {
		source, _ := scripts.ReadFile("page/" + name + ".js") // the browser tests miss one that is not there
		all.Write(source)
	}
	return all.String()
})

// contentPolicy lets only the page's own style and script run, and makes any use of innerHTML an error.
var contentPolicy = sync.OnceValue(func() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; connect-src 'self'; img-src data:; base-uri 'none'; "+
		"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'", hash(script()), hash(style))
})

func (s *handlers) page(w http.ResponseWriter, r *http.Request) {
	lang := s.lang(r)
	setup, err := json.Marshal(struct { // Marshal escapes <, so that it can stand in a script element
		Words     map[string]string `json:"words"`
		Simulated bool              `json:"simulated"`
	}{wordsIn(lang), s.Simulated})
	if err != nil {
		s.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	parts := strings.NewReplacer("{{lang}}", string(lang), "{{style}}", style, "{{setup}}", string(setup), "{{script}}", script())
	_, _ = parts.WriteString(w, document) // the browser may have left
}
