package pool

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The fault simulation is in the files chaos_*_test.go. A seed draws a scenario: the markets, the user's commands and how much goes wrong.
// A history is that scenario played, with its faults. The judges then look for broken promises, mostly from the market's side.

// TestChaos plays one history for each seed. SNIPE_CHAOS is how many, or a range such as 17-17, which replays one.
// SNIPE_CHAOS_LOG names a file that gains a line for each history. The seeds that it has already are not played again.
func TestChaos(t *testing.T) {
	t.Parallel()
	first, last := seedRange(2 * uint64(len(families)))
	log := openSeedLog(t)
	var next, played, worked atomic.Uint64
	next.Store(first)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1) - 1; seed <= last; seed = next.Add(1) - 1 {
				if log.has[seed] {
					continue
				}
				played.Add(1)
				if playSeed(t, seed, log) {
					worked.Add(1)
				}
			}
		})
	}
	workers.Wait()
	// Histories that end before their job begins test little.
	t.Logf("a job began under faults in %d of %d histories", worked.Load(), played.Load())
	if played.Load() >= 20 && worked.Load() < played.Load()/2 {
		t.Error("that is too few")
	}
}

func seedRange(usualCount uint64) (first, last uint64) {
	switch n, _ := fmt.Sscanf(os.Getenv("SNIPE_CHAOS"), "%d-%d", &first, &last); n {
	case 0:
		return 0, usualCount - 1
	case 1:
		return 0, first - 1
	}
	return first, last
}

// playSeed reports whether a job began before the faults stopped.
func playSeed(t *testing.T, seed uint64, log seedLog) (worked bool) {
	family := families[seed%uint64(len(families))]
	t.Run(fmt.Sprint(seed, "-", family.name), func(t *testing.T) {
		defer func() { log.add(t, seed, family.name) }()
		s := newScenario(seed)
		family.draw(s)
		simulateNow(t, s.markets, func(w *world) {
			h := newHistory(w, s)
			for _, violation := range h.play() {
				w.Error(violation)
			}
			if w.Failed() {
				w.Log(h.story())
			}
			worked = h.jobs.beganBefore(h.faultsStopped())
		})
	})
	return worked
}

// seedLog records which seeds have been played, so that a long batch can be resumed and counted.
type seedLog struct {
	file *os.File
	has  map[uint64]bool
}

func openSeedLog(t *testing.T) seedLog {
	path := os.Getenv("SNIPE_CHAOS_LOG")
	if path == "" {
		return seedLog{}
	}
	earlier, _ := os.ReadFile(path) // there is none at first
	log := seedLog{has: map[uint64]bool{}}
	for line := range strings.Lines(string(earlier)) {
		var seed uint64
		if n, _ := fmt.Sscan(line, &seed); n == 1 {
			log.has[seed] = true
		}
	}
	var err error
	if log.file, err = os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.file.Close() })
	return log
}

func (l seedLog) add(t *testing.T, seed uint64, family string) {
	if l.file == nil {
		return
	}
	verdict := "ok"
	if t.Failed() {
		verdict = "FAILED"
	}
	if _, err := fmt.Fprintln(l.file, seed, family, verdict); err != nil {
		t.Error(err)
	}
}

func timeOfDay(at time.Time) string { return at.Format(time.TimeOnly) }
