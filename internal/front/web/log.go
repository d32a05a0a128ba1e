package web

import (
	"net/http"
)

const logBytes = 64 << 10

type logView struct {
	Text string `json:"text"`
	// Cut is set if its beginning is left out.
	Cut bool `json:"cut"`
}

// log returns the end of this computer's copy of a run's output, across its attempts.
func (s *handlers) log(r *http.Request) (logView, error) {
	text, cut, err := s.records.LogTail(r.PathValue("run"), logBytes)
	return logView{text, cut}, err
}
