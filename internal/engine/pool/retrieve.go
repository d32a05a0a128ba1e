package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// retrieve is the work of a run that has started a machine for `snipe fetch`, once that answers.
func (c *controller) retrieve(ctx context.Context) error {
	if c.Live().SelfStopping { // then the timer could only cut a long download short
		c.clearGuard(ctx)
	}
	c.catchUpFetched(ctx)
	if err := cmp.Or(c.retrievePath(ctx, c.Job.Output, c.Job.OutputTo), c.retrievePath(ctx, c.Job.Rescue, c.Job.RescueTo)); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	c.Outcome = &model.Outcome{}
	c.enter(model.Stopping)
	return nil
}

func (c *controller) retrievePath(ctx context.Context, path, to string) error {
	if path == "" {
		return nil
	}
	a := c.Live()
	var got transfer.Received
	err := c.withAgent(ctx, sshPatience, func(client agent.Client) (err error) {
		got, err = client.Fetch(ctx, c.download(a.Dir, path, to))
		return err
	})
	if err == nil {
		err = c.sayReceived(got, to, path == c.Job.Output)
	}
	if err != nil {
		err = msg.OutputNotFetched.With("path", path, "dir", a.Dir, "instance", a.Instance, "detail", err)
	}
	markCollected(c.env, c.Job.Fetches, path, err)
	return err
}

// catchUpFetched reads the rest of the fetched run's log, and how its job ended.
func (c *controller) catchUpFetched(ctx context.Context) {
	amend(c.env, c.Job.Fetches, func(fetched *model.State) {
		a := fetched.Attempt()
		if a == nil || a.Instance != c.Live().Instance {
			return
		}
		log := openLogCopy(c.env, fetched.ID, a)
		defer log.close()
		var end *event.Finished
		var endedAt time.Time
		err := c.withAgent(ctx, 0, func(client agent.Client) error {
			client.Folder = a.Folder(fetched.ID)
			return client.Peek(ctx, agent.Offsets{Log: log.read, Events: a.EventsRead}, func(update agent.Update) (bool, error) {
				if result := resultIn(update); result != nil {
					end, endedAt = result, update.Event.Time
				}
				_, err := log.add(update)
				return false, err
			})
		})
		a.LogCut = a.LogCut && err != nil // which is passed over: the results matter more
		if end != nil && a.Result == nil && fetched.Outcome != nil && (msg.EndedUnseen.Is(fetched.Outcome.Reason) || end.Ending == event.Exited) {
			c.learnEnd(fetched, end, endedAt)
		}
	})
}

// resultIn returns the job's result if the update has it, or else nil.
func resultIn(update agent.Update) *event.Finished {
	if update.Event == nil {
		return nil
	}
	switch body := update.Event.Body.(type) {
	case *event.Saving:
		return body.Result
	case *event.Finished:
		return body
	}
	return nil
}

// learnEnd corrects a run that was closed without anyone knowing how its job had ended.
func (c *controller) learnEnd(fetched *model.State, result *event.Finished, at time.Time) {
	a := fetched.Attempt()
	a.JobStarted, a.Result, fetched.Outcome = true, result, outcomeOf(result)
	if a.AtMost && result.HoldUntil.IsZero() && fetched.Job.Then != job.Keep && at.After(a.Began) {
		a.OffSince, a.AtMost = at.Add(time.Minute), false
	}
	c.checkWrite(c.env.Ledger.DropPrivate(fetched.ID))
	c.notice(msg.EndedAway.With("result", result.Text(c.env.Lang)))
}
