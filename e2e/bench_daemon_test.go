//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// From a schedule's time to the arrival of its first poll at the market, preflight included.
func BenchmarkScheduleToPoll(b *testing.B) {
	const every = 3 * time.Second
	u := newUser(b).withSandbox(sandbox.Options{Market: hundredHosts()})
	u.snipe(0, "schedule", "add", "often", "--cron", "@every 3s", "--type", "4090", "--gpus", "8", "--max-retries", "1")
	time.Sleep(time.Until(time.Now().Truncate(every).Add(every)))
	daemon := u.daemon()
	daemon.await("Gave up") // the first time is caught up
	var late samples
	for b.Loop() {
		polls := len(u.Market.Requests(sandbox.PathPoll))
		if !eventually(func() bool { return len(u.Market.Requests(sandbox.PathPoll)) > polls }) {
			b.Fatal("it did not fire")
		}
		at := u.Market.Requests(sandbox.PathPoll)[polls].At
		late.add(at.Sub(at.Truncate(every)))
	}
	daemon.interrupt()
	late.report(b, "ms")
}

// 200 schedules fire at once on one account at the real rate, and hunt for three minutes.
func BenchmarkManyHunts(b *testing.B) {
	const hunts = 200
	for b.Loop() {
		u := newUser(b).withSandbox(sandbox.Options{Market: hundredHosts()})
		u.env = append(u.env, "SNIPE_HOME="+b.TempDir())
		schedules := "schedules:\n"
		for i := range hunts {
			schedules += fmt.Sprintf("  s%d: {cron: '@every 5s', job: {type: 4090, gpus: 8, max_price: 2.%d, eager: %v}}\n", i, i, i%2 == 0)
		}
		u.editConfig("rate: 600", "rate: 10")
		u.editConfig("accounts:", schedules+"accounts:")
		daemon := u.daemon()
		time.Sleep(3 * time.Minute)
		b.ReportMetric(daemon.peakMiB(), "MiB")
		b.ReportMetric(daemon.ownCPU().Seconds(), "cpu-s")
		daemon.interrupt()

		var runs []struct{ Polls int }
		must(b, json.Unmarshal([]byte(u.snipe(0, "status", "--json").stdout.String()), &runs))
		if len(runs) != hunts || strings.Count(daemon.stderr.String(), "The hunt is paused") != hunts {
			b.Fatalf("%d runs:\n%s", len(runs), &daemon.stderr)
		}
		fewest := slices.MinFunc(runs, func(a, b struct{ Polls int }) int { return a.Polls - b.Polls })
		b.ReportMetric(float64(fewest.Polls), "fewest-looks-seen")
		b.ReportMetric(float64(len(u.Market.Requests(sandbox.PathPoll))), "looks-sent")
		b.ReportMetric(float64(u.Market.BusiestMinute()), "busiest-minute")
	}
}

// ownCPU leaves out the process's children.
func (p *process) ownCPU() time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	must(p.t, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	must(p.t, err)
	return (user + system) * time.Second / 100
}
