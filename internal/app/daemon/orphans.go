package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	orphanSearch = 10 * time.Second
	// keptWatch is how often the market is asked about a machine that was left on for its owner.
	keptWatch = 10 * time.Minute
)

// orphan is the daemon's standing with one open run.
type orphan struct {
	backoff
	// stopping is set once the run's stop has been tried.
	stopping bool
}

// adoptOrphans takes up the open runs that no process drives.
func (d *Daemon) adoptOrphans() {
	now := d.env.Now()
	if wait := d.nextOrphans.Sub(now); wait > 0 && wait <= orphanSearch {
		return
	}
	d.nextOrphans = now.Add(orphanSearch)
	ids, err := d.env.Ledger.OpenIDs()
	if err != nil {
		return // tried again soon
	}
	maps.DeleteFunc(d.orphans, func(id string, tries *orphan) bool { return tries.idle() && !slices.Contains(ids, id) })
	for _, id := range ids {
		if tries := d.orphans[id]; tries == nil || tries.idle() {
			d.adopt(id, now)
		}
	}
}

func (d *Daemon) adopt(id string, now time.Time) {
	lock, _ := d.env.Ledger.TryLock(id) // else Resume could not lock it either
	if lock == nil {
		return
	}
	state, err := d.env.Ledger.Find(id)
	if _ = lock.Close(); err != nil || !state.Closed.IsZero() {
		return
	}
	tries := d.orphans[id]
	if tries == nil {
		tries = &orphan{}
		d.orphans[id] = tries
	}
	if state.StopRequested && !tries.stopping {
		tries.stopping = true
		tries.hurry()
	}
	if tries.begin(now) {
		d.crew.launch(d.env, func(ctx context.Context, env *engine.Env) { d.drive(ctx, env, state, tries) })
	}
}

func (d *Daemon) drive(ctx context.Context, env *engine.Env, state *model.State, tries *orphan) {
	if isKept(state) { // it needs no controller, and a new run may want to take its machine over
		ctx, cancel := engine.UntilCommand(ctx, env.Commands)
		defer cancel()
		pool.Refresh(ctx, env, state)
		tries.end(d.env.Now(), keptWatch)
		return
	}
	_, err := pool.Resume(ctx, env, state.ID, false)
	after, findErr := env.Ledger.Find(state.ID)
	switch {
	case findErr == nil && (!after.Closed.IsZero() || isKept(after)), msg.RunIsDriven.Is(err), ctx.Err() != nil:
		tries.end(d.env.Now(), 0)
	case err == nil: // it has said why it left
		tries.fail(d.env.Now(), "")
	case tries.fail(d.env.Now(), msg.From(err).Code):
		d.alarm(state.Name, msg.NotResumed.With("run", state.Name, "detail", err))
	}
}

func isKept(state *model.State) bool {
	return state.Live() != nil && state.Live().Phase == model.Kept && !state.StopRequested
}
