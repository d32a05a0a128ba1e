package backtest

import (
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// maxTicks bounds a window, since the optimum's time grows with its square.
const maxTicks = 20_000

// Prices are what spot and on-demand cost for the same time. Only their ratio matters.
type Prices struct{ Spot, OnDemand bidding.Decimal }

// PolicyResult is how a policy did over all windows.
type PolicyResult struct {
	Policy string `json:"policy"`
	// CostPercent is the mean cost, where 100 is the work and one changeover on on-demand.
	CostPercent float64 `json:"cost_percent"`
	Missed      int     `json:"missed"`
	Windows     int     `json:"windows"`
}

// window is a job on one stretch of a trace.
type window struct {
	model
	available []bool
}

// ComparePolicies plays the job with every policy in every window of the traces.
func ComparePolicies(traces []Trace, job Job, prices Prices, progress Progress) ([]PolicyResult, error) {
	var windows []window
	for _, trace := range traces {
		cut, err := trace.windows(job, prices)
		if err != nil {
			return nil, err
		}
		windows = append(windows, cut...)
	}
	results, replayed := make([]PolicyResult, len(policies)), progress.counter(len(policies)*len(windows))
	for i, p := range policies {
		results[i] = p.over(windows, replayed)
	}
	return results, nil
}

func (t Trace) windows(job Job, prices Prices) ([]window, error) {
	tick := t.tick()
	ticks := func(d time.Duration) int { // rounded up
		return int(max(d.Round(tick)/tick, min(d, 1)))
	}
	m := model{tick, ticks(job.Work), ticks(job.Deadline), ticks(job.Changeover), prices.Spot, prices.OnDemand}
	switch {
	case m.deadline > len(t.Rows):
		return nil, msg.TraceTooShort.With("trace", t.Name, "length", time.Duration(len(t.Rows))*tick, "deadline", job.Deadline)
	case m.deadline > maxTicks:
		return nil, msg.TraceTooFine.With("trace", t.Name, "tick", tick, "most", maxTicks)
	case m.work+m.changeover > m.deadline:
		return nil, msg.TraceTooCoarse.With("trace", t.Name, "tick", tick)
	}
	available := make([]bool, len(t.Rows))
	for i, row := range t.Rows {
		available[i] = row.InStock
	}
	stride := t.stride
	if job.Stride > 0 {
		stride = ticks(job.Stride)
	}
	var windows []window
	for start := 0; start+m.deadline <= len(available); start += stride {
		windows = append(windows, window{m, available[start : start+m.deadline]})
	}
	return windows, nil
}

func (p policy) over(windows []window, replayed func()) PolicyResult {
	outcomes := make([]outcome, len(windows))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, w := range windows {
		group.Go(func() error {
			outcomes[i] = p.play(w.model, w.available)
			replayed()
			return nil
		})
	}
	_ = group.Wait() // no worker returns an error

	result := PolicyResult{Policy: p.name, Windows: len(windows)}
	var sum float64
	for i, w := range windows {
		sum += 100 * float64(outcomes[i].cost) / float64(w.onDemand) / float64(w.work+w.changeover)
		if outcomes[i].missed {
			result.Missed++
		}
	}
	result.CostPercent = hundredths(sum / float64(len(windows)))
	return result
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }
