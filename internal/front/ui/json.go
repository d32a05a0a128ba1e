package ui

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// longestLine bounds what is held back of output that never ends its line.
const longestLine = 1 << 20

// writeJSON gives each line of the job's output an event of its own, however it arrived.
func (p *Printer) writeJSON(e event.Event) {
	log, ok := e.Body.(*event.Log)
	if !ok {
		if _, ended := e.Body.(*event.Finished); ended {
			p.flushLog()
		}
		p.encode(e)
		return
	}
	text := log.Output
	if held, ok := p.partial.Body.(*event.Log); ok {
		text = held.Output + text
	}
	for {
		end := strings.IndexAny(text, "\r\n")
		if end < 0 || text[end:] == "\r" { // \n may follow
			break
		}
		line, skip := text[:end], 1
		if strings.HasPrefix(text[end:], "\r\n") {
			skip = 2
		}
		e.Body = (&event.Log{Output: line})
		if line != "" || text[end+skip-1] == '\n' {
			p.encode(e)
		}
		text = text[end+skip:]
	}
	e.Body = &event.Log{Output: text}
	p.partial = e
	if len(text) > longestLine {
		p.flushLog()
	}
}

func (p *Printer) flushLog() {
	if held, ok := p.partial.Body.(*event.Log); ok && held.Output != "" {
		held.Output = strings.TrimSuffix(held.Output, "\r")
		p.encode(p.partial)
	}
	p.partial = event.Event{}
}

func (p *Printer) encode(e event.Event) {
	_ = p.Line(e) // a reader that has gone is no reason to drop a run
}

// disarmedJSON escapes the controls that JSON allows in strings, such as C1's: the value is the same, and a terminal is safe.
// An encoder writes a whole value at a time.
type disarmedJSON struct{ out io.Writer }

func (d disarmedJSON) Write(data []byte) (int, error) {
	safe := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if msg.Steers(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	if _, err := d.out.Write(safe); err != nil {
		return 0, err
	}
	return len(data), nil
}
