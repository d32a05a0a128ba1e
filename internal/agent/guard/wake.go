package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// On some markets a machine that was outbid comes back on by itself, and the market's boot script starts the guard again.

// VisitTimeout is how long a machine that comes on with no job to run waits for an owner who may have started it.
const VisitTimeout = 10 * time.Minute

// afterWake returns what is left of an earlier boot's state. That boot ended at about lastBeat.
func (s *state) afterWake(boot string, lastBeat, now time.Time) *state {
	woken := &state{Boot: boot, Idle: idleness{Since: now, JoblessSince: now}}
	// Without a boot script, the right to shut down was given for the earlier boot only, so none of its jobs are kept.
	if s.last(func(j *job) bool { return j.Power.BootScript != "" }) == nil {
		return woken
	}
	for _, j := range slices.Clone(s.Jobs) {
		j.Yielded = false
		if j.live() && !j.Folder.Asleep(boot) {
			s.end(j, End{Fate: Stop}, now)
		}
	}
	owner := s.owner()
	limit, _ := s.limit()
	decider := s.decider()
	keptForGood := decider != nil && decider.End.Fate == keep && limit.Reason == nil
	switch {
	case s.hasLiveJob():
		woken.Jobs = s.Jobs
	case owner != nil && !keptForGood:
		owner.End, owner.Spared = &End{Fate: Stop, At: now.Add(VisitTimeout), Yields: !owner.Spot}, false
		woken.Jobs = []*job{owner}
	}
	for _, j := range woken.Jobs {
		j.countSleep(lastBeat, now)
		j.Dormant, j.Runner = true, host.Process{}
	}
	return woken
}

// countSleep moves the limits on to this boot. Only --until has run down while the machine was off.
func (j *job) countSleep(lastBeat, now time.Time) {
	offSince := clock.Later(lastBeat.Add(tick), j.Since)
	j.Limits, j.Since = j.Limits.After(offSince.Sub(j.Since)), now
	j.Limits.Until.Left -= now.Sub(offSince)
	// The bid may have been raised meanwhile. Assume the highest one allowed, until the controller sends the real one.
	if j.Limits.Rise > 1 && j.Folder.LastSleep().Attended {
		j.Limits.Budget.Left, j.Limits.Rise = time.Duration(float64(j.Limits.Budget.Left)/j.Limits.Rise), 1
	}
}

// writeBootScript has the guard started again at the next boot.
func (g *guard) writeBootScript(name string) error {
	if name == "" {
		return nil
	}
	again := protocol.Call{Verb: protocol.VerbGuard, Root: g.folder.root()}
	script := fmt.Sprintf("exec %s 2>>%s\n", shell.Quote(append([]string{g.Self}, again.Argv()...)...), shell.Quote(g.folder.path(logFile)))
	path := filepath.Join(g.Home, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte(script)))
}
