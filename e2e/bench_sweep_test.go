//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// BenchmarkSweep is twelve trials of ten seconds on up to three machines, at the default rate and with a boot of 1.5 s.
// The market's catalogues are cached, as they are after any earlier command of the day.
func BenchmarkSweep(b *testing.B) {
	var whole, work, gaps samples
	for b.Loop() {
		market := quickMarket()
		market.Timing.Boot = 1500 * time.Millisecond
		u := newUser(b).withSandbox(sandbox.Options{Market: market})
		u.snipe(0, "--type", "4090", "--dry-run")
		time.Sleep(62 * time.Second)
		u.editConfig("rate: 600", "rate: 10")
		began := time.Now()
		u.snipe(0, append(strings.Fields("sweep --param lr=1,2,3 --param seed=0,1,2,3 --type 4090 --machines 3 --budget 60 --output results --"),
			`mkdir -p results; { echo $HOME | cksum; date +%s%N; sleep 10; date +%s%N; } >results/{lr}-{seed}`)...)
		whole.add(time.Since(began))
		type span struct{ machine, size, began, ended int64 }
		var spans []span
		for _, text := range testfiles.Read(b, u.dir+"/results") {
			var s span
			_, err := fmt.Sscan(text, &s.machine, &s.size, &s.began, &s.ended)
			must(b, err)
			spans = append(spans, s)
		}
		slices.SortFunc(spans, func(a, b span) int { return int(a.began - b.began) })
		freeSince := map[int64]int64{}
		for _, s := range spans {
			if since, used := freeSince[s.machine]; used {
				gaps.add(time.Duration(s.began - since))
			}
			freeSince[s.machine] = s.ended
		}
		work.add(time.Unix(0, spans[11].ended).Sub(began))
		b.ReportMetric(float64(len(u.Market.Requests(sandbox.PathOrder))), "orders")
	}
	whole.report(b, "ms")
	work.report(b, "ms-to-last-trial")
	b.ReportMetric(slices.Max(gaps), "ms-longest-idle")
}

// BenchmarkThousandTrials reports the peak memory of a sweep of 1,000 trials on one machine with four cards, and the time of `snipe results`.
func BenchmarkThousandTrials(b *testing.B) {
	var peak, listing samples
	for b.Loop() {
		u := newUser(b).withSandbox(sandbox.Options{Market: quickMarket()})
		const digits = "=0,1,2,3,4,5,6,7,8,9"
		p := u.snipe(0, "sweep", "--type", "4090", "--gpus", "4", "--param", "a"+digits, "--param", "b"+digits, "--param", "c"+digits, "--output", "results", "--",
			`mkdir -p results; echo >results/done; for i in 1 2 3 4 5 6 7 8 9; do echo "epoch $i loss: $i.{a}{b} val_acc: 0.$i{c}"; done`).says("1000 succeeded")
		peak = append(peak, float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024) //nolint:forcetypeassert // that is its type on Unix
		began := time.Now()
		u.snipe(0, "results")
		listing.add(time.Since(began))
	}
	peak.report(b, "MiB")
	listing.report(b, "ms-results")
}
