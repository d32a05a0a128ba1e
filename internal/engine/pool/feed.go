package pool

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// feed applies the agent's updates to the run.
type feed struct {
	c   *controller
	log *logCopy
	// gone is set if the agent ended without a word.
	gone error
}

// openFeed goes on where this computer's copy of the log ends.
func (c *controller) openFeed() *feed {
	return &feed{c: c, log: openLogCopy(c.env, c.ID, c.Live())}
}

func (f *feed) close() { f.log.close() }

func (f *feed) offsets() agent.Offsets {
	return agent.Offsets{Log: f.log.read, Events: f.c.Live().EventsRead}
}

// take reports whether the update was the last.
func (f *feed) take(ctx context.Context, update agent.Update) (last bool) {
	c, a := f.c, f.c.Live()
	switch {
	case update.Gone && a.Rebooted:
		f.gone = machineOff{}
	case update.Gone:
		f.gone = msg.AgentDied.With("detail", update.LastWords)
	case update.Quiet():
		if s := c.seatOf(a); s != nil && s.askScheduler(ctx, c.client()) && s.watch.steady && s.watch.job.State != provider.JobRunning {
			f.gone = jobLeft{s.watch.job, update.LastWords}
		}
	case len(update.Log) > 0:
		cut, err := f.log.add(update)
		c.checkWrite(err)
		if !c.inForeground() || !c.env.ShowsOwnOutput {
			if cut > 0 {
				c.show(c.stamp(logCut(cut)))
			}
			c.show(c.stamp(&event.Log{Output: string(update.Log)}))
		}
	case a.Claim != 0 && update.Event.Attempt > a.Number:
		// The scheduler has started the job again, and its agent had no last word.
		f.gone = jobLeft{job: provider.Job{State: provider.JobEvicted, Status: "requeued"}}
	case event.Passing(update.Event.Body):
		if a.EventsRead = update.Next.Events; c.env.Now().Sub(update.Event.Time) < time.Minute {
			c.show(*update.Event)
		}
	default:
		a.EventsRead = update.Next.Events
		c.apply(*update.Event)
		c.commit(*update.Event)
		if _, woke := update.Event.Body.(*event.Woke); woke {
			_ = c.sendLimits(ctx, c.client(), a) // else it stops early
		}
		if _, warning := update.Event.Body.(*event.Warning); warning && !update.Told {
			c.chat.Tell(*update.Event)
		}
	}
	return f.gone != nil
}

// apply changes the attempt as one of the agent's events demands.
func (c *controller) apply(e event.Event) {
	a := c.Live()
	switch body := e.Body.(type) {
	case *event.Verified:
		if a.Phase == model.Verifying { // else it has woken
			a.Phase = model.Sending
		}
	case *event.Woke:
		a.UnsavedSince = time.Time{}
		a.Pauses, a.OffSince = append(a.Pauses, model.Pause{From: e.Time.Add(-body.Off.Duration()), To: e.Time}), time.Time{}
	case *event.Rejected:
		c.markRejected()
	case *event.Started:
		if a.JobStarted, a.UnsavedSince = true, e.Time; a.Startup == 0 && c.watched { // else it may have waited for snipe
			a.Startup = max(e.Time.Sub(a.Began), 0)
		}
	case *event.Warning:
		if msg.RestartingJob.Is(body.Message) {
			a.Restarts++
		}
	case *event.Checkpoint:
		a.Progressed = a.Progressed || !body.Repeat
		a.LastCheckpoint, a.SaveTime = e.Time, body.Seconds.Duration()
		a.Safe, a.Saves, a.UnsavedSince = body.Safe.Duration(), a.Saves+1, e.Time.Add(-a.SaveTime)
	case *event.Saving:
		a.Exit = body.Result
	case *event.Finished:
		a.Exit, a.LogCut = nil, false
		a.Phase, a.Result, a.HoldUntil = model.Delivering, body, body.HoldUntil
		if a.Claim != 0 {
			a.Ended = e.Time
		}
	}
}
