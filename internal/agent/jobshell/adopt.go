package jobshell

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/reaper"
)

// A job outlives its runner. This file lets the next runner take it up, and keeps the job's helpers running meanwhile.

const processesFile, exitsFile = "processes.json", "exits"

// processes is what another runner needs to know of a running job.
type processes struct {
	Mark    proc.Mark `json:"mark"`
	Reaper  int       `json:"reaper"`
	Command int       `json:"command"`
	// Services has the start time of each process that the setup left running.
	Services map[int]string `json:"services,omitempty"`
}

// record writes down the job's processes, for a runner that replaces this one. If the disk is full, the job still runs but cannot be adopted.
func (r *running) record() {
	found := processes{Mark: r.tree.Mark, Reaper: r.reaper.PID, Command: r.reaper.CommandPID, Services: map[int]string{}}
	for _, p := range r.services {
		found.Services[p.PID] = p.Started
	}
	_ = protocol.WriteJSON(r.Folder.Path(processesFile), found)
}

// endEarlier ends what is left of a setup whose runner has died.
func endEarlier(f protocol.Folder) {
	var earlier processes
	if protocol.ReadJSON(f.Path(processesFile), &earlier) == nil {
		(&proc.Tree{Mark: earlier.Mark}).End(leftoverGrace)
	}
}

// Adopt is [Run] for a job whose command has begun, and whose runner has died. It may have ended too.
func Adopt(ctx context.Context, self string, job Job) (int, error) {
	var found processes
	if err := protocol.ReadJSON(job.Folder.Path(processesFile), &found); err != nil {
		return 0, err
	}
	parent, err := reaper.Attach(found.Reaper, found.Command, job.Folder.Path(exitsFile))
	if err != nil {
		return 0, err
	}
	defer job.Folder.ReleaseReserves()
	output, attached := attachRelay(self, job.Folder)
	if attached {
		defer output.close()
	}

	job.Setup = ""
	r := &running{
		Job: job, reaper: parent, tree: &proc.Tree{Mark: found.Mark, Root: found.Command, Group: found.Command, Spared: found.Reaper},
		ready: make(chan struct{}, 1), began: true,
	}
	for pid, started := range found.Services {
		r.services = append(r.services, proc.Process{PID: pid, Started: started})
		r.tally.Excuse(pid)
	}
	poll.Nudge(r.ready)
	return r.seeThrough(ctx, detached{})
}

// keepRunning calls check every second, until that returns false or the returned function is called.
// It does nothing where processes can be read only by starting ps.
func keepRunning(check func() (goOn bool)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var checking sync.WaitGroup
	checking.Go(func() {
		for goOn := runtime.GOOS == "linux"; goOn; {
			goOn = clock.Sleep(ctx, time.Second) == nil && check()
		}
	})
	return func() {
		cancel()
		checking.Wait()
	}
}

// thaw lets a helper go on if it has been stopped, and reports whether it is alive.
func thaw(pid int) (alive bool) {
	p, alive := proc.Find(pid)
	if alive && p.State == 'T' {
		p.Signal(proc.Continue)
	}
	return alive
}
