package daemon

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
)

// TestAMonth is a benchmark, which a virtual clock needs to be a test. One hunt lasts all month, and a job runs each night.
func TestAMonth(t *testing.T) {
	if os.Getenv("SNIPE_BENCH") == "" {
		t.Skip("it takes minutes: task bench:daemon")
	}
	simulate(t, 4, func(w *world) {
		w.forgetful = true
		w.configure(`night: {cron: "0 1 * * *", job: {checkpoint: out, store: bucket, command: [train, 20]}}`)
		w.start()
		ctx, cancel := context.WithCancel(w.Context())
		var keeping sync.WaitGroup
		defer keeping.Wait()
		defer cancel()
		d := w.daemon
		keeping.Go(func() {
			d.Monitor().Run(ctx)
		})
		d.Start(app.Work{Job: w.job("--gpus 8")})
		for days := 5; days <= 30; days += 5 {
			w.until(time.Duration(days) * day)
			requests, busiest := len(w.market.Requests("")), w.market.BusiestMinute()
			w.market.Forget()
			runtime.GC()
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			file, err := os.Stat(filepath.Join(w.env.Ledger.Home(), "ledger.db"))
			w.must(err)
			t.Logf("day %d: heap %d KiB, %d goroutines, ledger %d KiB; %d requests, at most %d a minute",
				days, memory.HeapAlloc>>10, runtime.NumGoroutine(), file.Size()>>10, requests, busiest)
		}
		if runs := w.runs(); len(runs) != 31 || !runs[30].Outcome.Succeeded() || runs[0].Pool.Polls < 40_000 {
			t.Errorf("%d runs, and %d looks", len(runs), runs[0].Pool.Polls)
		}
	})
}
