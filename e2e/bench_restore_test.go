//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

// restoreRounds is large enough for a median to hold on a machine that does other work.
const restoreRounds = 15

// restoreCost is what one restore took, in seconds: by the clock, and of processor time in the client and in the server.
type restoreCost struct{ wall, client, server float64 }

// BenchmarkCheckpointRestore fetches the same weights again and again, with each tool in turn.
// The last tool is s5cmd making as many requests as snipe, which shows what those cost the server.
func BenchmarkCheckpointRestore(b *testing.B) {
	endpoint, cmd := startMinIOProcess(b)
	t, server := newTrack(b, endpoint), &process{Cmd: cmd, t: b}
	dir, back := filepath.Join(b.TempDir(), "weights"), filepath.Join(b.TempDir(), "back")
	writeWeights(b, dir+"/model.safetensors", gib, 4, 1)
	t.warm = gib * 3 / 2
	all := movers(b, endpoint)
	snipe, s5cmd := all[0], all[1]
	t.run(snipe.up(dir, snipe.name))
	t.run(s5cmd.up(dir, s5cmd.name))

	whole := s5cmd.down(back, s5cmd.name)
	tools := []struct {
		name  string
		args  []string
		costs []restoreCost
	}{
		{name: s5cmd.name, args: whole},
		{name: snipe.name, args: snipe.down(back, snipe.name)},
		{name: "s5cmd, 4 MiB a request", args: slices.Insert(slices.Clone(whole), slices.Index(whole, "cp")+1, "--part-size=4", "--concurrency=8")},
	}
	for round := range restoreRounds {
		for i := range tools {
			t.warmMemory()
			clientBefore, serverBefore := childrenCPU(b), server.ownCPU()
			took, _, _ := t.run(tools[i].args)
			tools[i].costs = append(tools[i].costs, restoreCost{took.Seconds(), (childrenCPU(b) - clientBefore).Seconds(), (server.ownCPU() - serverBefore).Seconds()})
			if round == 0 {
				t.run([]string{"diff", "-rq", dir, back})
			}
			must(b, os.RemoveAll(back))
		}
	}
	for _, tool := range tools {
		median := func(of func(own, peer restoreCost) float64) float64 {
			var values []float64
			for round, cost := range tool.costs {
				values = append(values, of(cost, tools[0].costs[round]))
			}
			return slices.Sorted(slices.Values(values))[restoreRounds/2]
		}
		b.Logf("%s: %.2f s, %.2f× s5cmd's; processor: client %.2f s, server %.2f s, together %.2f× s5cmd's", tool.name,
			median(func(own, _ restoreCost) float64 { return own.wall }),
			median(func(own, peer restoreCost) float64 { return own.wall / peer.wall }),
			median(func(own, _ restoreCost) float64 { return own.client }),
			median(func(own, _ restoreCost) float64 { return own.server }),
			median(func(own, peer restoreCost) float64 { return (own.client + own.server) / (peer.client + peer.server) }))
	}
}

// childrenCPU is the processor time of the child processes that have ended.
func childrenCPU(t testing.TB) time.Duration {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
