package sweep

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// visit is a connection to one of the sweep's machines.
type visit struct {
	*board
	post   pool.Post
	client agent.Client
	// collects is set unless the command only reads.
	collects bool
}

// follow sees a trial to its end. After a failure it pauses, so that its caller may try again at once.
func (v visit) follow(ctx context.Context, t *model.Trial) {
	const afterBreak, afterRefusal = 2 * time.Second, time.Minute
	switch err := v.see(ctx, t, step.Follow, false); {
	case attempt.Unreached(err) && step.Permanent(err):
		_ = clock.Sleep(ctx, afterRefusal)
	case err != nil:
		_ = clock.Sleep(ctx, afterBreak)
	}
}

// catchUp reads what has happened there, and changes nothing.
func (v visit) catchUp(ctx context.Context) error {
	receipt, err := v.client.HandOut(ctx, protocol.Handout{})
	if err != nil {
		return err
	}
	v.takeReceipt(v.post.Holder, receipt)
	return v.seeAll(ctx, false)
}

// settle takes all trials back from a machine whose work has ended.
func (v visit) settle(ctx context.Context) error {
	if assigned := v.find(v.post.Holder, model.TrialAssigned); len(assigned) > 0 {
		receipt, err := v.client.HandOut(ctx, protocol.Handout{Withdraw: v.folders(assigned)})
		if err != nil {
			return err
		}
		v.takeReceipt(v.post.Holder, receipt)
	}
	for _, t := range v.find(v.post.Holder, model.TrialAssigned) { // the agent ended as it was taking it, or the disk is full
		v.markBegun(t)
	}
	return v.seeAll(ctx, true)
}

// seeAll goes on after a trial that has trouble of its own, and gives up if the connection breaks.
func (v visit) seeAll(ctx context.Context, over bool) error {
	var trouble error
	for _, t := range v.find(v.post.Holder, model.TrialRunning, model.TrialEnded) {
		switch err := v.see(ctx, t, step.Peek, over); {
		case err == nil, errors.Is(err, step.ErrCaughtUp):
		case !step.Permanent(err):
			return err
		default:
			trouble = cmp.Or(trouble, err)
		}
	}
	return trouble
}

// see reads a trial's log, metrics and events, and brings its results home if it has ended.
// over is set if the machine will not run the trial any further.
func (v visit) see(ctx context.Context, t *model.Trial, listen step.Listener, over bool) error {
	r, err := v.openRecord(t, v.post)
	if err != nil {
		return err
	}
	defer r.release()
	if !r.ended() {
		if err := v.listen(ctx, r, listen, over); err != nil {
			return err
		}
	}
	r.noteEnd()
	if result := r.Attempt().Result; result == nil || result.GoesOn() {
		r.work.Store.CatchUpSaves(ctx, r.Attempt())
	}
	var undelivered *msg.Message
	if r.hasOutputToFetch() {
		if !v.collects {
			return step.ErrCaughtUp
		}
		if undelivered, err = r.collect(ctx, v.client); err != nil {
			return err
		}
	}
	r.close(undelivered)
	return nil
}

// listen returns nil once the trial has ended, or is known not to go on.
func (v visit) listen(ctx context.Context, r *record, listen step.Listener, over bool) error {
	client := v.client
	client.Trial = r.Folder(r.Attempt())
	feed := r.openFeed()
	defer feed.Close()
	toldToStop := false
	err := listen(ctx, client, feed.Offsets, func(update protocol.Update) (bool, error) {
		feed.Take(update)
		if len(update.Metrics) > 0 {
			r.noteMetrics()
		}
		if v.collects && !toldToStop && !r.ended() && v.prunes(r.trial) {
			toldToStop = client.Ask(ctx, protocol.Stop) == nil
		}
		return r.ended() || update.Gone, nil
	})
	switch {
	case r.ended():
		return nil
	case err != nil && !errors.Is(err, step.ErrCaughtUp):
		return err
	case !over:
		return step.ErrCaughtUp
	}
	feed.AcceptExit()
	return nil
}
