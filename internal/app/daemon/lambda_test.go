package daemon

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// leftOnLambda runs a story after a job has ended on a machine that cannot stop itself, with no snipe running.
func leftOnLambda(t *testing.T, story func(*world)) {
	t.Parallel()
	fake := sandbox.FakeMarketOf("lambda")
	simulateBehind(t, fake, sandbox.FleetOptions{Hosts: fake.Hosts, Timing: sandbox.RealTiming}, func(w *world) {
		w.save("config.yaml", fake.Config("http://market.test", 10, w.dir))
		j := w.job("--output results --detach --unguarded -- train 2")
		j.Types = []string{fake.Type}
		_, err := pool.StartWith(w.Context(), &w.env, j, "")
		w.must(err)
		w.until(10 * time.Minute)
		w.wantBilling(1)
		story(w)
	})
}

func TestTheDaemonEndsABillThatTheMachineCannot(t *testing.T) {
	leftOnLambda(t, func(w *world) {
		w.start()
		w.until(13 * time.Minute)
		w.wantBilling(0)
		w.wantRuns("01 00:00 0")
		if got := testfiles.Read(w, filepath.Join(w.dir, "results")); got["summary"] != "done" {
			w.Errorf("the results are %q", got)
		}
	})
}

func TestTheDaemonErasesNoResultsAndSaysSoOnce(t *testing.T) {
	leftOnLambda(t, func(w *world) {
		w.save("results", "a file in the folder's place")
		w.start()
		w.until(time.Hour)
		w.wantBilling(1)
		w.wantTold(1, "only copy of results")

		w.must(w.env.Ledger.StopFlags().AllowErasing(w.runs()[0].ID))
		w.must(pool.Stop(w.Context(), &w.env, ""))
		w.wantBilling(0)
	})
}
