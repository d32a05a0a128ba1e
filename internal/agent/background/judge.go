// Package background decides how long to wait for the processes that a job's command has left running.
//
// Ending real work is worse than paying for an idle machine, so a process counts as work unless it is known not to be.
package background

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

const (
	// settleTime is how long there must be no work before the job is over. It covers the moment between two
	// commands of a script, and a tmux pane whose shell has yet to read what was typed into it.
	settleTime = 2 * time.Second
	// scriptSettleTime applies instead while a script waits for a helper. A helper such as `ssh -fN` returns
	// once it has started, and the script may then go on to real work.
	scriptSettleTime = 8 * time.Second
	// IdleTimeout is how long work may do nothing at all before it is given up.
	IdleTimeout = 30 * time.Minute
	// StuckTimeout is how long the remains of a failed command may go without reading or writing anything.
	StuckTimeout = 5 * time.Minute
	// noticeableCPU is more than an idle server's timers use within IdleTimeout.
	noticeableCPU = time.Second
)

// Process is one of the job's processes at one moment.
type Process struct {
	proc.Process
	// Usage is nil where it cannot be read. Such a process is never taken for idle.
	Usage     *proc.Usage
	ReadsPipe bool
}

// Observe reads what a [Judge] needs to know about live processes.
func Observe(live []proc.Process) []Process {
	all := make([]Process, len(live))
	for i, p := range live {
		all[i] = Process{Process: p, ReadsPipe: p.ReadsPipe()}
		usage, known := p.Usage()
		if known {
			all[i].Usage = &usage
		}
	}
	return all
}

// Verdict is what to do about the job's processes.
type Verdict struct {
	// Over is set when there is nothing more to wait for.
	Over bool
	// Work names the processes that are waited for. With Over, it names those that were given up after Timeout.
	Work    []string
	Timeout time.Duration
}

// Judge follows the processes from the command's exit on.
type Judge struct {
	// CommandFailed is set if the command's status was not 0.
	CommandFailed bool
	// Services are the processes that were running before the command began, such as a server that the setup started.
	// Neither they nor their descendants are waited for.
	Services []proc.Process
	// CardsBusy reports whether the job's cards show any load. It is asked only when nothing else shows activity.
	CardsBusy func() bool
	// Tally is told of the work.
	Tally *Tally

	began, lastWork, lastActivity time.Time
	// baseline has the usage of each working process at lastActivity.
	baseline map[int]proc.Usage
	// naps are the first sleep commands seen after lastActivity. The timeout begins when they have ended.
	naps map[int]bool
	// suspects has each process that was last seen working, with its topmost ancestor in the job.
	suspects map[int]Process
	// workers are the live processes that a working program started. They may fail merely because it has ended.
	workers map[int]bool
}

// Assess takes the job's processes at one moment.
func (j *Judge) Assess(now time.Time, all []Process) Verdict {
	if j.began.IsZero() {
		j.began, j.lastWork, j.lastActivity = now, now, now
	}
	tree := newFamily(all)
	work := j.workIn(tree)
	j.trackSuspects(now, tree, work)
	if len(work) == 0 {
		return Verdict{Over: len(all) == 0 || now.Sub(j.lastWork) >= tree.settleTime()}
	}
	j.lastWork = now

	// A failed command's own children may spin for ever, so only input and output count as their progress.
	remains := j.CommandFailed && !slices.ContainsFunc(work, tree.wasDetached)
	timeout := IdleTimeout
	if remains {
		timeout = StuckTimeout
	}
	if j.progressed(work, !remains) {
		j.lastActivity, j.naps, j.baseline = now, nil, usageOf(work)
	}
	if j.napping(work) {
		j.lastActivity = now
	}
	verdict := Verdict{Work: tree.names(work)}
	if now.Sub(j.lastActivity) >= timeout {
		verdict.Over, verdict.Timeout = true, timeout
		for _, p := range work {
			put(&j.Tally.owed, p.PID, true)
		}
	}
	return verdict
}

// workIn returns the processes that are not known to be idle by nature.
func (j *Judge) workIn(tree family) []Process {
	exempt := proc.Descendants(tree.plain, func(p proc.Process) bool {
		_, hasParent := tree.byID[p.Parent]
		abandoned := j.CommandFailed && !hasParent && isWorker(p) && !tree.wasDetached(tree.byID[p.PID])
		return j.isService(p) || abandoned
	})
	return slices.DeleteFunc(slices.Clone(tree.all), func(p Process) bool { return exempt[p.PID] || tree.servesHelper(p) || tree.onlyWaits(p) })
}

func (j *Judge) isService(p proc.Process) bool {
	// The command may have opened its own sessions on a tmux server that the setup started.
	return !p.IsMultiplexer() && slices.ContainsFunc(j.Services, func(s proc.Process) bool { return s.PID == p.PID && s.Started == p.Started })
}

// trackSuspects notes work that has ended. A helper looks like work while it starts, as a copy of the
// shell or as a version manager's script, so a suspect is cleared if it or its ancestor turns out to be one.
func (j *Judge) trackSuspects(now time.Time, tree family, work []Process) {
	for pid, root := range j.suspects {
		_, alive := tree.byID[pid]
		if alive || isHelper(tree.byID[root.PID].Process) {
			continue
		}
		put(&j.Tally.owed, root.PID, true)
		if !j.workers[root.PID] {
			put(&j.Tally.named, root.PID, Label(root.Process))
		}
	}
	j.suspects = map[int]Process{}
	workers := map[int]bool{}
	for _, p := range tree.all {
		if tree.rootOf(p).PID == p.PID {
			put(&j.Tally.idle, p.PID, true)
		}
	}
	// A trainer's own workers may take a moment to exit after it. If the trainer has failed, their statuses add nothing.
	outlasted := !j.CommandFailed && now.Sub(j.began) >= settleTime
	for _, p := range work {
		root := tree.rootOf(p)
		delete(j.Tally.idle, root.PID)
		workers[p.PID] = j.workers[p.PID] || tree.servesWork(p, work)
		if outlasted || tree.wasDetached(p) {
			j.suspects[p.PID] = root
		}
	}
	j.workers = workers
}

// progressed reports whether the work has done anything since lastActivity.
func (j *Judge) progressed(work []Process, computingCounts bool) bool {
	// A loop that only sleeps and looks at the machine starts new processes all the time.
	work = slices.DeleteFunc(slices.Clone(work), func(p Process) bool { return isSleep(p) || probes.MatchString(commandLine(p.Process)) })
	var cpu time.Duration
	for _, p := range work {
		before, seen := j.baseline[p.PID]
		switch {
		case p.Usage == nil:
			return true
		case !seen && p.IsShell() && p.Usage.CPU < noticeableCPU:
			continue // a new shell that has hardly run is a monitoring loop between two commands
		case !seen || p.State == 'D' || p.Usage.IO != before.IO:
			return true
		}
		cpu += p.Usage.CPU - before.CPU
	}
	return computingCounts && (cpu >= noticeableCPU || j.CardsBusy())
}

func usageOf(work []Process) map[int]proc.Usage {
	usage := map[int]proc.Usage{}
	for _, p := range work {
		if p.Usage != nil {
			usage[p.PID] = *p.Usage
		}
	}
	return usage
}

func isSleep(p Process) bool { return p.Name() == "sleep" }

// napping reports whether the work is still in its first sleep since it last did something, as in
// `sleep 2h && python train.py`. Later sleeps do not count, or a loop would be waited for without end.
func (j *Judge) napping(work []Process) bool {
	first := len(j.naps) == 0
	if first {
		j.naps = map[int]bool{}
	}
	napping := false
	for _, p := range work {
		if first && isSleep(p) {
			j.naps[p.PID] = true
		}
		napping = napping || j.naps[p.PID]
	}
	return napping
}
