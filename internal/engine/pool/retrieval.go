package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// retrieval is the work of a run that has started a machine for `snipe fetch`, once that answers.
type retrieval struct {
	h      *holding
	rental *market.Rental
}

func (r retrieval) run(ctx context.Context) error {
	h, j := r.h, &r.h.run.Job
	if h.lease.SelfStopping { // the agent ends the bill, so the timer could only cut a long download short
		r.rental.Timer().Clear(ctx)
	}
	amend(h.env, j.Fetches, func(fetched *model.State) { r.catchUp(ctx, fetched) })
	if fetched, err := h.env.Ledger.Find(j.Fetches); err == nil {
		post, _ := PostOf(fetched)
		h.workload.Settle(ctx, post, h.keeper)
	}
	if err := cmp.Or(r.bring(ctx, j.Output, j.OutputTo), r.bring(ctx, j.Rescue, j.RescueTo)); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	// Best effort: if the runner does not get this, it counts as using the machine for a few minutes more.
	if client, connected := h.keeper.Client(); connected {
		_ = client.Ask(ctx, protocol.Stop)
	}
	h.log.Conclude(model.Outcome{})
	h.log.MoveAttempt(model.Done)
	h.log.MoveLease(model.Stopping)
	h.log.Commit()
	return nil
}

func (r retrieval) bring(ctx context.Context, path, to string) error {
	if path == "" {
		return nil
	}
	h := r.h
	from := attempt.Source{Instance: h.lease.Instance, Dir: h.attempt.Dir, Path: path}
	err := h.work.Results.Fetch(ctx, h.keeper, lease.SSHTimeout, from, to, path == h.run.Job.Output)
	if err != nil {
		err = from.NotFetched(err)
	}
	markCollected(h.env, h.run.Job.Fetches, path, err)
	return err
}

// catchUp reads the rest of the fetched run's log, and corrects a run that was closed without anyone knowing how its job had ended.
// A failure is passed over, because the results matter more.
func (r retrieval) catchUp(ctx context.Context, fetched *model.State) {
	h, l, a := r.h, fetched.Pool.Lease(), fetched.Attempt()
	if l == nil || l.Instance != h.lease.Instance {
		return
	}
	result, at := attempt.ReadRest(ctx, h.keeper, h.env.Ledger, fetched)
	if result == nil || a.Result != nil || fetched.Outcome == nil {
		return
	}
	if !fetched.EndedBy(model.Unseen) && result.Ending != event.Exited {
		return
	}
	a.JobStarted, a.Result, fetched.Outcome = true, result, new(attempt.OutcomeOf(result))
	_ = a.MoveTo(model.Done) // an attempt whose machine was lost stays so
	stoppedWithJob := result.HoldUntil.IsZero() && fetched.Job.Then != job.Keep
	if l.AtMost && stoppedWithJob && at.After(l.Began) {
		l.OffSince, l.AtMost = at.Add(time.Minute), false
	}
	h.log.CheckWrite(h.env.Ledger.Files().DropPrivate(fetched.ID))
	h.log.Notice(msg.EndedAway.With("result", result.Text(h.env.Lang)))
}
