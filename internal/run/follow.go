package run

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// stopPatience is how long a stop waits for a silent machine before it goes through the market alone.
const stopPatience = 30 * time.Second

// follow relays the agent's output and events until the attempt enters another phase.
func (c *controller) follow(ctx context.Context) error {
	c.clearGuard(ctx)
	a, patience := c.Live(), forever
	phase := a.Phase
	if phase == ledger.Verifying {
		patience = sshPatience
	} else if c.StopRequested {
		patience = stopPatience
	}
	detachNow := func() bool { return c.Job.Detach && a.JobStarted && a.Phase == ledger.Running && !c.StopRequested }
	if detachNow() {
		return c.detach(ctx, 0)
	}

	feed := c.openFeed()
	defer feed.close()
	err := c.withAgent(ctx, patience, func(client agent.Client) error {
		if c.StopRequested {
			if err := client.Ask(ctx, agent.Stop); err != nil {
				return err
			}
		}
		return client.Follow(ctx, feed.offsets(), func(update agent.Update) (bool, error) {
			c.attached = c.attached || !update.Gone
			return feed.take(update) || a.Phase != phase || detachNow(), nil
		})
	})

	_, off := errors.AsType[machineOff](err)
	switch {
	case err == nil && a.Rejected:
		_, _ = c.takeOver(ctx) // else the agent stops the machine too
		return nil
	case err == nil && feed.gone != nil:
		// A machine that is going down takes the agent first.
		if err := c.observe(ctx); definite(err) {
			return err
		}
		return feed.gone
	case err == nil, off, ctx.Err() != nil, phase == ledger.Verifying:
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
	if f.log, err = os.OpenFile(c.env.Ledger.LogPath(c.ID, c.Live().Number), os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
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
func (f *feed) take(update agent.Update) (last bool) {
	c, a := f.c, f.c.Live()
	switch {
	case update.Gone && a.Rebooted:
		f.gone = machineOff{}
	case update.Gone:
		f.gone = msg.AgentDied.With("detail", update.LastWords)
	case len(update.Log) > 0:
		_, err := f.log.WriteAt(update.Log, f.logged)
		c.checkWrite(err)
		f.logged = update.Next.Log
		c.show(c.stamp(&event.Log{Output: string(update.Log)}))
	case update.Event != nil:
		a.EventsRead = update.Next.Events
		c.apply(*update.Event)
		c.commit(*update.Event)
	}
	return update.Gone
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
	}
}

// detach leaves the job to the agent.
func (c *controller) detach(ctx context.Context, status int) error {
	a := c.Live()
	c.awaitGuardCleared(ctx)
	if c.link != nil {
		ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		_ = c.client().Leave(ctx) // else the agent waits for the lease to run out
	}
	reason := msg.Detached.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	if !a.SelfStopping || c.keepsAfterJob() {
		reason = msg.DetachedUnguarded.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	}
	c.emit(&event.Billing{Instance: a.Instance, Intended: a.SelfStopping || c.keepsAfterJob(), Reason: reason})
	return departure{status}
}
