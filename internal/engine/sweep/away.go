package sweep

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// away settles the trials of a rental that is off, from what the store knows of them.
type away struct {
	*board
	holder *model.State
	post   pool.Post
	// collects is set if results are brought home and unfinished trials are taken back. A read-only refresh does neither.
	collects bool
	// unlisted is set once the market has been found to have the machine no more.
	unlisted bool
}

// diskGone reports whether the machine cannot be asked, now or later.
func (a away) diskGone() bool {
	l := a.post.Lease
	return a.unlisted || l.Lost || l.Delete || l.Erases || a.holder.EndedBy(model.DiskDeleted)
}

// settle records the end of each trial that the store knows of, and leaves those that only the machine's disk can tell about.
// It returns an error if the store does not answer.
func (a away) settle(ctx context.Context) error {
	const questionsAtOnce = 8
	storage := attempt.NewStorage(a.holder, a.config, a.env.OpenStore)
	defer storage.Close()
	store, err := storage.Reachable()
	if err != nil {
		return err
	}
	var asking errgroup.Group
	asking.SetLimit(questionsAtOnce)
	for _, t := range a.find(a.holder.ID, unsettled...) {
		asking.Go(func() error { return a.learn(ctx, store, t) })
	}
	if err := asking.Wait(); err != nil {
		return err
	}
	if a.collects && (a.diskGone() || store != nil && a.allEndsKnown()) {
		return a.takeBack(ctx)
	}
	return nil
}

// allEndsKnown reports whether as many trials are known to have ended on the machine as its agent has counted.
func (a away) allEndsKnown() bool {
	result := a.holder.Attempt().Result
	known := a.find(a.holder.ID, model.TrialEnded, model.TrialSucceeded, model.TrialFailed, model.TrialPruned, model.TrialStopped)
	return result == nil || result.Trials == nil || result.Trials.Ended() <= len(known)
}

// learn records a trial's end if that is known, and brings its results home from the store, which may be nil.
func (a away) learn(ctx context.Context, store checkpoint.Store, t *model.Trial) error {
	trial := a.read(t)
	var stored event.Event
	if store != nil && trial.State != model.TrialEnded {
		notes := protocol.Notes{Store: store, Origin: a.origin(&trial)}
		result, at, err := notes.Result(ctx)
		if err != nil {
			return err
		}
		if result != nil {
			stored = event.Event{Time: at, Run: notes.Origin.RunID, Attempt: notes.Origin.Attempt, Body: result}
			a.markBegun(t)
		} else if _, err := notes.Metrics(ctx); err == nil {
			a.markBegun(t)
		}
	}
	if a.read(t).State == model.TrialAssigned {
		return nil
	}
	r, err := a.openRecord(t, a.post)
	if err != nil {
		return err
	}
	defer r.release()
	if !r.ended() {
		r.takeStored(ctx, stored)
	}
	if r.ended() {
		r.noteEnd()
		a.deliver(ctx, r)
	}
	return nil
}

// takeStored completes the attempt's log and metrics, and ends it if that event, or one that was read earlier, has its result.
func (r *record) takeStored(ctx context.Context, stored event.Event) {
	a := r.Attempt()
	attempt.NoteLogCut(a)
	r.work.RecoverLog(ctx, a)
	feed, logCut := r.openFeed(), a.LogCut
	defer feed.Close()
	if stored.Body == nil {
		feed.AcceptExit()
		return
	}
	a.JobStarted = true
	feed.Take(protocol.Update{Event: &stored, Next: feed.Offsets()})
	a.LogCut = logCut
}

// deliver closes a trial that has ended, unless it has succeeded and only a disk that still exists has its results.
func (a away) deliver(ctx context.Context, r *record) {
	switch {
	case !r.hasOutputToFetch():
	case !a.collects:
		return
	case r.work.Results.CollectStored(ctx):
		r.work.Results.NoteCollected(r.Attempt())
	case ctx.Err() != nil:
		return
	case !r.Attempt().Result.Succeeded():
	case !a.diskGone() || r.Attempt().Result.OutputSaved: // the store may answer later
		return
	default: // the results went with the disk, so the trial has to run again
		r.Live().Lost = true
	}
	r.close(nil)
}

// takeBack lets the trials that have not ended wait for another machine.
func (a away) takeBack(ctx context.Context) error {
	for _, t := range a.find(a.holder.ID, model.TrialRunning) {
		r, err := a.openRecord(t, a.post)
		if err != nil {
			return err
		}
		r.Attempt().JobStarted = true
		r.work.Store.CheckpointIsSafe(ctx, "") // this notes what was saved while nobody watched
		r.work.Store.CatchUpSaves(ctx, r.Attempt())
		r.noteEnd()
		r.close(nil)
		r.release()
	}
	a.change(func() {
		assigned := a.on(a.holder.ID, model.TrialAssigned)
		for _, t := range assigned {
			t.Attempts++ // it may have begun, and saved under that number
			a.move(t, model.TrialWaiting)
		}
		a.save(assigned...)
	})
	return nil
}

// settleAfter settles the trials that are still assigned to a holder that has ended.
// mayRevisit reports whether its machine may be started for that.
func (w *worker) settleAfter(ctx context.Context, holder *model.State, mayRevisit func() bool) error {
	post, hasPost := pool.PostOf(holder)
	isDone := func() bool { return len(w.find(holder.ID, unsettled...)) == 0 }
	switch {
	case isDone() || !hasPost || atWork(*holder) && holder.Outcome == nil:
		return nil
	case !post.Lease.Rented() || post.Lease.State != model.Closed:
		return pool.Visit(ctx, w.world(), post, func(client agent.Client) error {
			return visit{board: w.board, post: post, client: client, collects: true}.settle(ctx)
		})
	}
	a := away{board: w.board, holder: holder, post: post, collects: true}
	throughOutage := retry.Policy{Tries: 6, Pause: attempt.StoreTimeout}
	err := throughOutage.Do(ctx, func() error { return a.settle(ctx) })
	if isDone() || a.diskGone() || !mayRevisit() {
		return err
	}
	if err = pool.Revisit(ctx, w.world(), holder, post, w); msg.UnknownName.Is(err) {
		a.unlisted = true
		return a.settle(ctx)
	}
	return err
}
