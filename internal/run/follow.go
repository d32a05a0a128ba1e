package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// stopPatience is how long a stop waits for a silent machine before it goes through the market alone.
const stopPatience = 30 * time.Second

// follow relays the agent's output and events until the attempt enters another phase.
func (c *controller) follow(ctx context.Context) error {
	a, patience := c.Live(), forever
	phase := a.Phase
	if phase == ledger.Verifying {
		patience = sshPatience
	} else if c.StopRequested {
		patience = stopPatience
	}
	detachNow := func() bool { return c.Job.Detach && a.JobStarted && a.Phase == ledger.Running && !c.StopRequested }
	if phase == ledger.Running && !c.needsController() {
		c.letSleep()
	}
	if detachNow() {
		return c.detach(ctx, 0)
	}

	feed := c.openFeed()
	defer feed.close()
	err := c.withAgent(ctx, patience, func(client agent.Client) error {
		if c.StopRequested && !c.peeking {
			if err := client.Ask(ctx, agent.Stop); err != nil {
				return err
			}
		}
		return c.listen(ctx, client, feed.offsets, func(update agent.Update) (bool, error) {
			if !update.Gone && !c.peeking {
				c.heard = c.env.Now()
			}
			c.watchForStrays(ctx)
			return feed.take(ctx, update) || a.Phase != phase || detachNow(), nil
		})
	})

	_, off := errors.AsType[machineOff](err)
	switch {
	case err == nil && feed.gone != nil && a.Claim != 0:
		c.vanished(feed.gone)
		return nil
	case err == nil && a.Rejected && a.Claim == 0 && !c.peeking:
		_, _ = c.takeOver(ctx) // else the agent stops the machine too
		return nil
	case err == nil && feed.gone != nil:
		// A machine that is going down takes the agent first.
		if err := c.observe(ctx); definite(err) {
			return err
		}
		return feed.gone
	case err == nil, c.peeking, off, ctx.Err() != nil, phase == ledger.Verifying:
		return err
	case c.StopRequested:
		return msg.StoppedUnheard.With("detail", err)
	}
	// The job may be in good health, so trouble at this end is no reason to stop it.
	c.warn(msg.From(err))
	return c.detach(ctx, msg.StatusFailed)
}

// feed applies the agent's updates to the run.
type feed struct {
	c      *controller
	log    *os.File
	logged int64
	// gone is set if the agent ended without a word.
	gone error
}

// openFeed goes on where this computer's copy of the log ends.
func (c *controller) openFeed() *feed {
	f := &feed{c: c}
	var err error
	if f.log, err = os.OpenFile(c.env.Ledger.LogPath(c.ID, c.Live().Folder(c.ID)), os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		var info os.FileInfo
		if info, err = f.log.Stat(); err == nil {
			f.logged = info.Size()
		}
	}
	c.checkWrite(err)
	return f
}

func (f *feed) close() { _ = f.log.Close() } // every write was checked

func (f *feed) offsets() agent.Offsets {
	return agent.Offsets{Log: f.logged, Events: f.c.Live().EventsRead}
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
		_, err := f.log.WriteAt(update.Log, f.logged)
		c.checkWrite(err)
		if f.logged = update.Next.Log; !c.inForeground() || !c.env.ShowsOwnOutput {
			c.show(c.stamp(&event.Log{Output: string(update.Log)}))
		}
	case a.Claim != 0 && update.Event.Attempt > a.Number:
		// The scheduler has started the job again, and its agent had no last word.
		f.gone = jobLeft{job: provider.Job{State: provider.JobEvicted, Status: "requeued"}}
	default:
		a.EventsRead = update.Next.Events
		c.apply(*update.Event)
		c.commit(*update.Event)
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
		a.Phase = ledger.Sending
	case *event.Rejected:
		c.markRejected()
	case *event.Started:
		a.JobStarted = true
	case *event.Checkpoint:
		a.LastCheckpoint = e.Time
	case *event.Finished:
		a.Phase, a.Result, a.HoldUntil = ledger.Delivering, body, body.HoldUntil
		if c.unexplained = 0; a.Claim != 0 {
			a.Ended = e.Time
		}
	}
}

// detach leaves the job to the agent.
func (c *controller) detach(ctx context.Context, status int) error {
	a := c.Live()
	if s := c.committed(); s != nil {
		if link := cmp.Or(c.link, s.link); link != nil {
			leave(ctx, s.client(link))
		}
		c.notice(msg.DetachedShared.With("place", s, "run", c.Name))
		return departure{status}
	}
	c.clearGuard(ctx)
	if c.link != nil {
		leave(ctx, c.client())
	}
	reason := msg.Detached.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	if !a.SelfStopping || c.keepsAfterJob() {
		reason = msg.DetachedUnguarded.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	}
	c.emit(&event.Billing{Instance: a.Instance, Intended: a.SelfStopping || c.keepsAfterJob(), Reason: reason})
	return departure{status}
}

func leave(ctx context.Context, client agent.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = client.Leave(ctx) // else the agent waits for the lease to run out
}
