package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	searchInterval = 10 * time.Second
	// keptInterval is how often the market is asked about a machine that was left on for its owner.
	keptInterval = 10 * time.Minute
)

// resumeState is what the daemon remembers of its tries to resume one open run.
type resumeState struct {
	retrySchedule
	// stopping is set once the run's stop has been tried.
	stopping bool
}

// resumeUnattended takes up the open runs that no process drives.
func (d *Daemon) resumeUnattended() {
	now := d.env.Now()
	if wait := d.nextSearch.Sub(now); wait > 0 && wait <= searchInterval {
		return
	}
	d.nextSearch = now.Add(searchInterval)
	ids, err := d.runs.OpenRuns()
	if err != nil {
		return // the next search tries again
	}
	maps.DeleteFunc(d.unattended, func(id string, tries *resumeState) bool { return tries.idle() && !slices.Contains(ids, id) })
	for _, id := range ids {
		if tries := d.unattended[id]; tries == nil || tries.idle() {
			d.considerResuming(id, now)
		}
	}
}

func (d *Daemon) considerResuming(id string, now time.Time) {
	run, _ := d.runs.Unattended(id) // after an error, the next search tries again
	if run == nil {
		return
	}
	if !run.AbandonedSince.IsZero() {
		d.askAbout(run)
		return
	}
	tries := d.unattended[id]
	if tries == nil {
		tries = &resumeState{}
		d.unattended[id] = tries
	}
	if run.StopRequested && !tries.stopping {
		tries.stopping = true
		tries.hurry()
	}
	begun := tries.begin(now)
	if begun {
		d.workers.launch(d.runs, func(ctx context.Context, runs *app.Service) { d.drive(ctx, runs, run, tries) })
	}
}

// askAbout leaves a forgotten hunt to its user, who is told once each time that it is abandoned.
func (d *Daemon) askAbout(run *app.UnattendedRun) {
	key := fmt.Sprint("asked/", run.ID, "/", run.AbandonedSince.UnixMilli())
	if d.asked[key] || !d.env.Ledger.Marked(key).IsZero() {
		return
	}
	question := msg.HuntAbandoned.With("name", run.Name, "run", run.ID, "duration", d.env.Now().Sub(run.AbandonedSince).Round(time.Hour))
	d.Tell(run.Name, event.Event{Time: d.env.Now(), Body: &event.Warning{Message: question}})
	d.asked[key] = true
	_ = d.env.Ledger.Mark(key, d.env.Now()) // if this fails, the next daemon asks again
}

func (d *Daemon) drive(ctx context.Context, runs *app.Service, run *app.UnattendedRun, tries *resumeState) {
	if run.Kept { // only refresh it, so that its lock stays free for a new run that takes its machine over
		runs.Refresh(ctx, run.ID)
		tries.end(d.env.Now(), keptInterval)
		return
	}
	_, err := runs.Resume(ctx, app.ResumeRequest{Run: run.ID})
	if !runs.NeedsDriver(run.ID) || msg.RunIsDriven.Is(err) || ctx.Err() != nil {
		tries.end(d.env.Now(), 0)
		return
	}
	if err == nil { // the run's events have said why it was left open
		tries.fail(d.env.Now(), "")
		return
	}
	news := tries.fail(d.env.Now(), msg.From(err).Code)
	if news {
		d.reportError(run.Name, msg.NotResumed.With("run", run.Name, "detail", err))
	}
}
