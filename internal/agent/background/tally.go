package background

import (
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/reaper"
)

const (
	// stopTime is how long after the command a process may still be ending because the command killed it.
	stopTime = 10 * time.Second
	// exitLead is how much sooner than the command's own end that of its child may be reported.
	exitLead = 100 * time.Millisecond
)

// Tally collects what is seen of a job's background work, to tell in the end how that went. Its maps are by process id.
type Tally struct {
	// named is the work whose failure is the job's.
	named map[int]string
	// owed is the work whose status is needed to call the job a success.
	owed map[int]bool
	// idle are the processes that were last seen to be no work, or that the setup started.
	idle map[int]bool
	// early is the work that was seen while the command ran, each with the ancestors whose status may stand for its own.
	early map[int][]int
	// viewerEnded is set if the command did not come to its end by itself.
	viewerEnded bool
}

// Outcome is how the background work went.
type Outcome struct {
	// Failed names the work that was the first to fail, with Status.
	Failed string
	Status int
	// Unknown is set if some of the work is not known to have succeeded.
	Unknown bool
}

func put[V any](m *map[int]V, pid int, value V) {
	if *m == nil {
		*m = map[int]V{}
	}
	(*m)[pid] = value
}

// Excuse takes a process out of the tally, because it is not the command's.
func (t *Tally) Excuse(pid int) { put(&t.idle, pid, true) }

// noteEarlyWork takes a process and its ancestors, the topmost last.
func (t *Tally) noteEarlyWork(line []Process) {
	var pids []int
	for _, p := range line {
		pids = append(pids, p.PID)
	}
	if _, seen := t.early[pids[0]]; !seen { // keep the first sighting, because the process may have lost its ancestors since
		put(&t.early, pids[0], pids)
	}
}

// addLaunches adds what the scripts have listed, with their ends to exits, and returns the processes that are not to count.
func (t *Tally) addLaunches(launches []Launch, commandEnd time.Time, exits map[int]reaper.Exit, alive func(pid int) bool) (ignored map[int]bool) {
	ignored = map[int]bool{}
	for _, launch := range launches {
		pid := launch.PID
		if launch.Ended {
			exits[pid] = reaper.Exit{Status: launch.Status}
		}
		dismissed := launch.Dismissed && !launch.Ended && !alive(pid) && exits[pid].At.Sub(commandEnd) < stopTime
		switch {
		case dismissed, !t.owed[pid] && (t.idle[pid] || !launch.isWork()):
			ignored[pid] = true
		case !t.owed[pid]:
			put(&t.named, pid, Label(launch.command))
			put(&t.owed, pid, !alive(pid))
		}
	}
	return ignored
}

// Settle takes the command's end, the ends that the reaper has seen, and what the scripts have listed.
// alive reports whether a process still runs. It may be called again when more is known.
func (t *Tally) Settle(commandEnd time.Time, orphans map[int]reaper.Exit, launches []Launch, alive func(pid int) bool) (outcome Outcome) {
	exits := map[int]reaper.Exit{}
	maps.Copy(exits, orphans)
	ignored := t.addLaunches(launches, commandEnd, exits, alive)
	for _, pid := range slices.SortedFunc(maps.Keys(exits), func(a, b int) int { return exits[a].At.Compare(exits[b].At) }) {
		status, after := exits[pid].Status, exits[pid].At.Sub(commandEnd)
		_, wasEarly := t.early[pid]
		switch soon := after < stopTime; {
		case status == 0, ignored[pid], soon && wasAskedToEnd(status):
		case soon && status == proc.Killed: // by the script, or for lack of memory
			outcome.Unknown = outcome.Unknown || t.owed[pid]
		case t.named[pid] != "":
			return Outcome{Failed: t.named[pid], Status: status}
		case t.owed[pid], !t.idle[pid] && (wasEarly || after > -exitLead):
			outcome.Unknown = true
		}
	}
	for pid, isOwed := range t.owed {
		_, known := exits[pid]
		outcome.Unknown = outcome.Unknown || isOwed && !known && !ignored[pid]
	}
	outcome.Unknown = outcome.Unknown || t.viewerEnded && !t.earlyWorkSucceeded(exits)
	return outcome
}

func (t *Tally) earlyWorkSucceeded(exits map[int]reaper.Exit) bool {
	succeeded := func(pid int) bool {
		exit, known := exits[pid]
		return known && exit.Status == 0
	}
	for _, line := range t.early {
		if !slices.ContainsFunc(line, succeeded) {
			return false
		}
	}
	return len(t.early) > 0
}

// wasAskedToEnd reports whether a status is that of SIGHUP, SIGINT, SIGPIPE or SIGTERM.
func wasAskedToEnd(status int) bool {
	return slices.Contains([]int{129, 130, 141, proc.Terminated}, status)
}
