package sweep

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// replay plays curves of a loss on that many machines. It returns how many reports each trial got to make.
func replay(curves [][]float64, machines int) (reports []int) {
	trials, records := make([]*model.Trial, len(curves)), make([]metric.Record, len(curves))
	reports = make([]int, len(curves))
	for i := range trials {
		trials[i] = &model.Trial{}
	}
	var running []int
	for next := 0; next < len(curves) || len(running) > 0; {
		for ; len(running) < machines && next < len(curves); next++ {
			running = append(running, next)
		}
		running = slices.DeleteFunc(running, func(i int) bool {
			records[i].Of("loss", metric.FromLog).Count(metric.Value(curves[i][reports[i]]))
			reports[i]++
			trials[i].Summary = records[i].Summary()
			return reports[i] == len(curves[i]) || FallsBehind(metric.Goal{Metric: "loss"}, trials[i], trials)
		})
	}
	return reports
}

func TestOnlyTheBestThirdPassesARung(t *testing.T) {
	var curves [][]float64
	for _, level := range []float64{5, 6, 7, 4, 4.5, 1, 8} {
		curves = append(curves, slices.Repeat([]float64{level}, 12))
	}
	// The fifth is second of five at the first rung, and second of four at the next.
	if got := replay(curves, 1); !slices.Equal(got, []int{12, 12, 3, 12, 12, 12, 3}) {
		t.Error(got)
	}
}

// BenchmarkEarlyStop trains 36 networks for each of five seeds, and replays their curves on three machines in 40 orders each.
// SNIPE_TEST_PYTHON must have scikit-learn.
func BenchmarkEarlyStop(b *testing.B) {
	const seeds, orders = 5, 40
	var saved, lost, worse float64
	for seed := range seeds {
		out, err := exec.CommandContext(b.Context(), os.Getenv("SNIPE_TEST_PYTHON"), "testdata/digits.py", strconv.Itoa(seed)).Output()
		if err != nil {
			b.Skip(err)
		}
		var curves [][]float64
		for line := range strings.Lines(string(out)) {
			var curve []float64
			for word := range strings.FieldsSeq(line) {
				value, _ := strconv.ParseFloat(word, 64)
				curve = append(curve, value)
			}
			curves = append(curves, curve)
		}
		all, random := slices.Concat(curves...), rand.New(rand.NewPCG(uint64(seed), 0))
		for range orders {
			random.Shuffle(len(curves), func(i, j int) { curves[i], curves[j] = curves[j], curves[i] })
			var seen []float64
			for i, count := range replay(curves, 3) {
				seen = append(seen, curves[i][:count]...)
			}
			saved, worse = saved+1-float64(len(seen))/float64(len(all)), worse+slices.Min(seen)/slices.Min(all)-1
			if slices.Min(seen) > slices.Min(all) {
				lost++
			}
		}
	}
	b.ReportMetric(100*saved/seeds/orders, "%saved")
	b.ReportMetric(100*lost/seeds/orders, "%lost-best")
	b.ReportMetric(100*worse/seeds/orders, "%higher-loss")
}
