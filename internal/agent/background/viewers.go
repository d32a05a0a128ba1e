package background

import (
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Lookout follows a job's processes while its command runs. It finds a launcher that only
// shows the progress of its background work, as with `tail -f`, after that work has ended.
type Lookout struct {
	// Services and CardsBusy are as for a [Judge].
	Services  []proc.Process
	CardsBusy func() bool
	// Command is the process that the job began with.
	Command int
	Tally   *Tally

	// judge has followed the processes for as long as there has been a viewer.
	judge      *Judge
	sawWork    bool
	shown      map[int]int64
	quietSince time.Time
}

// Assess takes the job's processes at one moment, and returns the viewers that are to be ended.
func (l *Lookout) Assess(now time.Time, all []Process) (viewers []Process) {
	tree, fresh := newFamily(all), &Judge{Services: l.Services, CardsBusy: l.CardsBusy, Tally: &Tally{}}
	l.noteWork(tree, fresh.workIn(tree))
	viewers = slices.DeleteFunc(slices.Clone(all), func(p Process) bool {
		return tree.rootOf(p).PID != l.Command || !isViewer(p.Process) || fresh.isService(p.Process)
	})
	if len(viewers) == 0 {
		l.judge = nil
		return nil
	}
	if l.judge == nil {
		l.judge, l.quietSince = fresh, now
	}
	over := l.judge.Assess(now, all).Over
	if !over || !l.sawWork && !l.followsNothing(now, viewers) {
		return nil
	}
	l.Tally.viewerEnded = true
	return viewers
}

// noteWork notes the work that is in the background.
func (l *Lookout) noteWork(tree family, work []Process) {
	for _, p := range work {
		inBackground := p.IgnoresHangup || hasAmpersand(p) || tree.rootOf(p).PID != l.Command && tree.wasDetached(p)
		if !inBackground || p.PID == l.Command {
			continue
		}
		l.sawWork = true
		if !tree.servesWork(p, work) {
			l.Tally.noteEarlyWork(tree.lineOf(p))
		}
	}
}

// followsNothing reports whether the viewers' logs and the cards have all been quiet for [IdleTimeout].
// It is for a launcher whose work was never seen, which may have crashed at once or may run where it cannot be seen.
func (l *Lookout) followsNothing(now time.Time, viewers []Process) bool {
	shown := map[int]int64{}
	for _, p := range viewers {
		if p.Usage == nil || p.Name() != "tail" {
			return false
		}
		shown[p.PID] = p.Usage.IO
	}
	if !maps.Equal(shown, l.shown) || l.CardsBusy() {
		l.shown, l.quietSince = shown, now
	}
	return now.Sub(l.quietSince) >= IdleTimeout
}
