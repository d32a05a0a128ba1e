package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const logBytes = 64 << 10

type logView struct {
	Text string `json:"text"`
	// Cut is set if its beginning is left out.
	Cut bool `json:"cut"`
}

// log returns the end of this computer's copy of a run's output, across its attempts.
func (s *site) log(r *http.Request) (view logView, err error) {
	run, err := s.Ledger.Find(r.PathValue("run"))
	if err != nil {
		return view, err
	}
	var output []byte
	read := map[string]bool{} // the attempts of one claim share a log
	for _, a := range slices.Backward(run.Attempts) {
		folder := a.Folder(run.ID)
		if view.Cut || read[folder] {
			continue
		}
		var part []byte
		if part, view.Cut, err = joblog.Log(s.Ledger.LogPath(run.ID, folder)).Tail(int64(logBytes - len(output))); err != nil {
			return view, err
		}
		output, read[folder] = append(part, output...), true
	}
	text := string(output)
	if _, rest, _ := strings.Cut(text, "\n"); view.Cut && rest != "" {
		text = rest
	}
	view.Text = asOnScreen(text)
	return view, nil
}

// asOnScreen leaves of a progress bar its latest drawing, and drops colours and other escapes.
func asOnScreen(output string) string {
	lines := strings.Split(strings.ToValidUTF8(output, "\uFFFD"), "\n")
	for i, line := range lines {
		line = strings.TrimRight(ansi.Strip(line), "\r")
		lines[i] = msg.Plain(line[strings.LastIndexByte(line, '\r')+1:])
	}
	return strings.Join(lines, "\n")
}
