package web

import (
	"net/http"

	"github.com/gpu-snipe/snipe/internal/model/plot"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type chartsView struct {
	// Names are the metrics that can be asked for.
	Names   []string     `json:"names"`
	Metrics []plot.Chart `json:"metrics"`
	// Cards has the load and the memory of a run's cards, by the second.
	Cards []plot.Chart `json:"cards"`
}

// charts returns the curves of a run, or of a sweep's best trials: the metrics that are asked for, or else the likeliest.
func (s *handlers) charts(r *http.Request) (chartsView, error) {
	curves, err := s.records.Curves(r.PathValue("run"))
	if err != nil {
		return chartsView{}, err
	}
	names, _ := curves.Names()
	metrics, err := curves.Charts(r.URL.Query()["metric"]...)
	if msg.NoMetrics.Is(err) {
		err = nil
	}
	return chartsView{append([]string{}, names...), append([]plot.Chart{}, metrics...), append([]plot.Chart{}, curves.OfCards()...)}, err
}
