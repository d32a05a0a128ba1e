//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// From a card's release, at a random moment, to the job's first instruction, with --settle 0.
func BenchmarkReleaseToJob(b *testing.B) {
	random := rand.New(rand.NewPCG(7, 8))
	var took samples
	for b.Loop() {
		u, c := newUser(b), newCards(b, 20000)
		u.env = append(u.env, c.env()...)
		p := u.start(local("--", "date", "+%s%N")...)
		p.await("0 of 1")
		time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
		released := time.Now()
		c.set(0)
		var started int64
		_, err := fmt.Sscan(p.exits(0).stdout.String(), &started)
		must(b, err)
		took.add(time.Unix(0, started).Sub(released))
	}
	took.report(b, "ms")
}

// The processor time of a local wait over 20 s, with that of the child that asks NVML.
func BenchmarkWaitingLoad(b *testing.B) {
	const span = 20 * time.Second
	u := newUser(b)
	u.env = append(u.env, "LD_LIBRARY_PATH="+standInNVML(b, "-DOLD_DRIVER"))
	p := u.start(local("--max-used", "1", "--", "true")...)
	p.await("0 of 1")
	spent := func() (total time.Duration) {
		for _, member := range (&proc.Tree{Tag: "none=", Root: p.Process.Pid}).Processes() {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", member.PID))
			for _, path := range threads {
				var ns time.Duration
				text, _ := os.ReadFile(path)
				_, _ = fmt.Sscan(string(text), &ns)
				total += ns
			}
		}
		return total
	}
	var percent samples
	for b.Loop() {
		before := spent()
		time.Sleep(span)
		percent = append(percent, float64(spent()-before)/float64(span)*100)
	}
	must(b, p.Process.Signal(os.Interrupt))
	p.exits(130)
	percent.report(b, "%core")
}

// 50 processes want one of 8 cards each. A job fails if its card's folder exists.
func BenchmarkFiftyWaiters(b *testing.B) {
	var took samples
	for b.Loop() {
		u := newUser(b)
		u.env = append(u.env, newCards(b, make([]int, 8)...).env()...)
		began := time.Now()
		var waiters []*process
		for range 50 {
			waiters = append(waiters, u.start(local("--", "mkdir $CUDA_VISIBLE_DEVICES && sleep 1 && rmdir $CUDA_VISIBLE_DEVICES")...))
		}
		for _, p := range waiters {
			p.exits(0)
		}
		took.add(time.Since(began))
	}
	took.report(b, "ms")
}

// `snipe gpus` on 50 real SSH servers, which have the agent already, beside 50 plain ssh at once that each run `true`.
// "first" has no connection to use again, and "again" follows it at once. For both a silent host is listed first.
func BenchmarkFiftyHosts(b *testing.B) {
	const count = 50
	u := newUser(b)
	u.labServers(newOpenSSH(b, standInNVML(b)), count, "")
	var hosts []string
	for i := range count {
		hosts = append(hosts, fmt.Sprint("gpu", i))
	}
	u.configure("lab: {provider: host, hosts: [" + strings.Join(hosts, ",") + "]}\n  dead: {provider: host, hosts: ['" + silentHost(b) + "']}")
	u.snipe(0, "gpus", "--on", "lab")
	plain := *u
	plain.program = []string{filepath.Dir(u.dir) + "/bin/ssh"}
	eachAtOnce := func(args func(string) []string, targets []string) time.Duration {
		began := time.Now()
		var started []*process
		for _, target := range targets {
			started = append(started, plain.start(args(target)...))
		}
		for _, p := range started {
			p.exits(0)
		}
		return time.Since(began)
	}
	gpus := func() time.Duration {
		began := time.Now()
		p := u.start("gpus", "--on", "dead,lab")
		if !eventually(func() bool { return strings.Count(p.stdout.String(), "idle") == count }) {
			b.Fatal(&p.stderr)
		}
		took := time.Since(began)
		must(b, p.Process.Kill())
		p.exits(-1)
		return took
	}
	var ssh, first, again samples
	for b.Loop() {
		sockets, err := filepath.Glob(u.getenv("TMPDIR") + "/snipe-ssh-*/*")
		must(b, err)
		eachAtOnce(func(socket string) []string { return []string{"-S", socket, "-O", "exit", "any"} }, sockets)
		ssh.add(eachAtOnce(func(host string) []string { return []string{host, "true"} }, hosts))
		first.add(gpus())
		again.add(gpus())
	}
	ssh.report(b, "ssh-ms")
	first.report(b, "first-ms")
	again.report(b, "again-ms")
}
