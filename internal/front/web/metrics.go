package web

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// metrics is worked out at each scrape, so a series goes when its run, market or card does.
func (s *handlers) metrics(w http.ResponseWriter, r *http.Request) {
	summary, err := s.records.Summary()
	stock, historyErr := s.records.Prices().Current()
	if err = errors.Join(err, historyErr); err != nil {
		s.fail(w, r, err)
		return
	}
	g := gauges{}
	g.addRuns(summary)
	g.addMarkets(stock)
	g.addLabs(s.Labs())
	for _, schedule := range s.Schedules() {
		if len(schedule.Next) > 0 {
			g.add("snipe_schedule_next_timestamp_seconds", float64(schedule.Next[0].Unix()), "schedule", schedule.Name)
		}
	}

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, series := range slices.Sorted(maps.Keys(g)) {
		metrics.WriteGaugeFloat64(w, series, g[series])
	}
	metrics.WriteProcessMetrics(w)
}

// gauges are values by their series: a name with its labels.
type gauges map[string]float64

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add adds to a series. Labels alternate between names and values.
func (g gauges) add(name string, value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(msg.Plain(pair[1]))+`"`)
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	g[name] += value
}

func (g gauges) addRuns(summary view.Summary) {
	for _, state := range view.States() {
		g.add("snipe_runs", float64(summary.States[state]), "state", state)
	}
	g.add("snipe_machines_billing", 0)
	for _, run := range summary.Open {
		g.add("snipe_machines_billing", oneIf(run.Billing))
		if !run.LastCheckpoint.IsZero() {
			g.add("snipe_run_checkpoint_timestamp_seconds", float64(run.LastCheckpoint.Unix()), "run", run.ID, "name", run.Name)
		}
	}
	for _, cost := range summary.ByGPU {
		g.add("snipe_spent", asFloat(cost.Cost), "gpu", cost.Key, "currency", cost.Currency)
		g.add("snipe_rented_gpu_hours", cost.GPUHours, "gpu", cost.Key)
	}
}

func (g gauges) addMarkets(current []app.Stock) {
	for _, stock := range current {
		labels := []string{"account", stock.Account, "gpu", stock.GPU, "spot", strconv.FormatBool(stock.Spot)}
		g.add("snipe_market_idle_cards", stock.Idle, labels...)
		if stock.Price.Amount > 0 {
			g.add("snipe_market_price", asFloat(stock.Price.Amount), append(labels, "currency", stock.Price.Currency)...)
		}
	}
}

func (g gauges) addLabs(labs []monitor.Lab) {
	for _, lab := range labs {
		labels := []string{"account", lab.Account, "host", lab.Host}
		g.add("snipe_lab_up", oneIf(lab.Error == nil), labels...)
		if lab.Error != nil {
			continue
		}
		g.add("snipe_lab_waiting", float64(len(lab.Queue)), labels...)
		for _, card := range lab.Cards {
			g.add("snipe_lab_idle_cards", oneIf(card.Idle), labels...)
			if !card.Idle {
				g.add("snipe_lab_held_cards", 1, append(labels, "owner", cmp.Or(card.Owner, "?"))...)
			}
		}
	}
}

func asFloat(d bidding.Decimal) float64 { return float64(d) / float64(bidding.One) }

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
