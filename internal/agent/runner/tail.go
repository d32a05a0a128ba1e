package runner

import (
	"regexp"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
)

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	secretName     = regexp.MustCompile(`(?i)token|key|secret|passw|pwd|auth|credential|cookie|webhook`)
	// loginInURL is the user and the password in an address, such as a proxy's or a database's.
	loginInURL = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@`)
)

// tail returns the job's last lines as a terminal would have left them, fit for a chat.
func (w *worker) tail(text string) string {
	const maxLines, maxBytes, shortestSecret = 15, 1500, 8
	for _, entry := range w.spec.Env {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) && len(value) >= shortestSecret {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	text = loginInURL.ReplaceAllString(text, "://***@")
	var lines []string
	for line := range strings.Lines(escapeSequence.ReplaceAllString(text, "")) {
		line = strings.TrimRight(line, "\r\n")
		lines = append(lines, line[strings.LastIndexByte(line, '\r')+1:]) // a progress bar's last state
	}
	text = strings.Join(lines[max(len(lines)-maxLines, 0):], "\n")
	return msg.Plain(strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], ""))
}
