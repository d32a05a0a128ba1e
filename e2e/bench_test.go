//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// The benchmarks measure the built program from outside; docs/contributing/performance.md gives their goals.

// samples reports the median and the worst of a benchmark's own measurements.
type samples []float64

func (s *samples) add(d time.Duration) { *s = append(*s, float64(d.Microseconds())/1000) }

func (s *samples) report(b *testing.B, unit string) {
	slices.Sort(*s)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((*s)[len(*s)/2], "median-"+unit)
	b.ReportMetric((*s)[len(*s)-1], "worst-"+unit)
}

func BenchmarkHelp(b *testing.B) {
	u := newUser(b)
	var took samples
	for b.Loop() {
		began := time.Now()
		u.snipe(0, "--help")
		took.add(time.Since(began))
	}
	took.report(b, "ms")
}

// From the market's writing the reply that shows the card, with 100 hosts in it, to the order's arrival there.
func BenchmarkPollToOrder(b *testing.B) {
	var took samples
	for b.Loop() {
		market := quickMarket()
		for i := range 99 {
			market.Hosts = append(market.Hosts, sandbox.Host{ID: fmt.Sprintf("%010d", i), Region: "west-B", Model: "RTX 4090", Total: 8, Price: 1880})
		}
		market.Hosts[0].FreeAfter = 2
		u := newUser(b).withSandbox(sandbox.Options{Market: market})
		replied := make(chan time.Time, 1)
		u.Market.Stage(sandbox.PathPoll, sandbox.Before(func() {}), func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
			serve(w)
			replied <- time.Now()
		})
		u.snipe(0, "--type", "4090", "--", "true")
		took.add(u.Market.Requests(sandbox.PathOrder)[0].At.Sub(<-replied))
	}
	took.report(b, "ms")
}

// From a real sshd's first accepting a connection to the job's first instruction, on a machine
// that has never seen the agent: login, upload, NVML check, a work directory of 100 files, a login shell.
func BenchmarkSSHToJob(b *testing.B) {
	nvml := standInNVML(b, "-DOLD_DRIVER")
	var took samples
	for b.Loop() {
		machines := newOpenSSH(b, nvml)
		machines.delay = time.Second
		u := realUser(b, machines)
		for i := range 100 {
			tree{fmt.Sprint(i, ".py"): strings.Repeat("pass\n", 2000)}.Write(b, u.dir)
		}
		var started int64
		_, err := fmt.Sscan(u.snipe(0, "--type", "4090", "--workdir", ".", "--", "date", "+%s%N").stdout.String(), &started)
		must(b, err)
		took.add(time.Unix(0, started).Sub(machines.bootedAt.Add(machines.delay)))
	}
	took.report(b, "ms")
}

// At the default rate, with a boot of 1.5 s and nothing cached: from the listing that shows the machine
// running, and from the order, to the job's first instruction.
func BenchmarkDefaultRate(b *testing.B) {
	var sinceListing, sinceOrder samples
	for b.Loop() {
		market := quickMarket()
		market.Timing.Boot = 1500 * time.Millisecond
		u := newUser(b).withSandbox(sandbox.Options{Market: market})
		u.editConfig("rate: 600", "rate: 10")
		var nanoseconds int64
		_, err := fmt.Sscan(u.snipe(0, "--type", "4090", "--then", "keep", "--", "date", "+%s%N").stdout.String(), &nanoseconds)
		must(b, err)
		started := time.Unix(0, nanoseconds)
		listings := slices.DeleteFunc(u.Market.Requests(sandbox.PathList), func(r sandbox.Request) bool { return r.At.After(started) })
		sinceListing.add(started.Sub(listings[len(listings)-1].At))
		sinceOrder.add(started.Sub(u.Market.Requests(sandbox.PathOrder)[0].At))
	}
	sinceListing.report(b, "ms")
	sinceOrder.report(b, "ms-from-order")
}

// The peak resident memory of a hunt through 200 polls at 100 hosts, the agent's compression included.
func BenchmarkWaitingMemory(b *testing.B) {
	var peak samples
	for b.Loop() {
		u := newUser(b).withSandbox(sandbox.Options{Market: hundredHosts()})
		u.editConfig("rate: 600", "rate: 6000")
		u.env = append(u.env, "SNIPE_HOME="+b.TempDir())
		p := u.start("--type", "4090", "--gpus", "8", "--eager")
		p.await("Poll 200,")
		peak = append(peak, p.peakMiB())
		must(b, p.Process.Signal(os.Interrupt))
		p.exits(130)
	}
	peak.report(b, "MiB")
}

// hundredHosts is a market with a full page, where no host has 8 idle cards.
func hundredHosts() sandbox.FleetOptions {
	market := quickMarket()
	market.Hosts = market.Hosts[:1]
	for i := range 99 {
		market.Hosts = append(market.Hosts, sandbox.Host{ID: fmt.Sprintf("%010d", i), Region: "west-B", Model: "RTX 4090", Total: 8, Price: 1880})
	}
	return market
}

func (p *process) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	must(p.t, err)
	var kib float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	must(p.t, err)
	return kib / 1024
}
