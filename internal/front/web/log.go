package web

import (
	"net/http"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const logBytes = 64 << 10

type logView struct {
	Text string `json:"text"`
	// Cut is set if its beginning is left out.
	Cut bool `json:"cut"`
}

// log returns the end of this computer's copy of a run's output, across its attempts.
func (s *handlers) log(r *http.Request) (logView, error) {
	output, cut, err := s.records.LogTail(r.PathValue("run"), logBytes)
	if err != nil {
		return logView{}, err
	}
	text := string(output)
	if _, rest, _ := strings.Cut(text, "\n"); cut && rest != "" {
		text = rest
	}
	return logView{asOnScreen(text), cut}, nil
}

// asOnScreen keeps only the latest drawing of a progress bar, and drops colours and other escapes.
func asOnScreen(output string) string {
	lines := strings.Split(strings.ToValidUTF8(output, "\uFFFD"), "\n")
	for i, line := range lines {
		line = strings.TrimRight(ansi.Strip(line), "\r")
		lines[i] = msg.Plain(line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Join(lines, "\n")
}
