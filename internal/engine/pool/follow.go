package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// stopPatience is how long a stop waits for a silent machine before it goes through the market alone.
const stopPatience = 30 * time.Second

// follow relays the agent's output and events until the attempt enters another phase.
func (c *controller) follow(ctx context.Context) error {
	a, patience := c.Live(), forever
	phase := a.Phase
	switch {
	case phase == model.Verifying:
		patience = sshPatience
	case c.StopRequested:
		patience = stopPatience
	case c.dueToDetach():
		return c.detach(ctx, 0)
	case !c.needsController() && !c.mayChangeMachine():
		c.letSleep()
	}

	feed := c.openFeed()
	defer feed.close()
	err := c.withAgent(ctx, patience, func(client agent.Client) error { return c.relay(ctx, client, feed) })
	_, leaving := errors.AsType[departure](err)
	switch {
	case err == nil:
		return c.afterFeed(ctx, feed.gone)
	case c.peeking, machineGone(err), leaving, ctx.Err() != nil, phase == model.Verifying:
		return err
	case c.StopRequested:
		return msg.StoppedUnheard.With("detail", err)
	}
	// The job may be in good health, so trouble at this end is no reason to stop it.
	c.warn(msg.From(err))
	return c.detach(ctx, msg.StatusFailed)
}

func (c *controller) dueToDetach() bool {
	a := c.Live()
	return c.Job.Detach && a.JobStarted && a.Phase == model.Running && !c.StopRequested && (a.Claim != 0 || !c.heard.IsZero())
}

func (c *controller) relay(ctx context.Context, client agent.Client, feed *feed) error {
	if c.StopRequested && !c.peeking {
		if err := client.Ask(ctx, agent.Stop); err != nil {
			return err
		}
	}
	phase, handled, backlog := c.Live().Phase, time.Now(), false
	return c.listen(ctx, client, feed.offsets, func(update agent.Update) (bool, error) {
		began := time.Now()
		// After a stall at this end, what comes at once is old news.
		backlog = backlog && began.Sub(handled) < time.Second
		defer func() { handled, backlog = time.Now(), backlog || time.Since(began) > agent.LeaseTime/2 }()
		if !update.Gone && !c.peeking {
			c.heard = c.env.Now()
		}
		if update.Quiet() && !c.peeking {
			if !backlog {
				c.working, c.unsure = c.env.Now(), false
			}
			c.watchForStrays(ctx)
			c.followTariff(ctx)
			c.review(ctx, client)
		}
		return feed.take(ctx, update) || c.Live().Phase != phase || c.dueToDetach(), nil
	})
}

// afterFeed deals with an agent that has rejected its machine, or is gone.
func (c *controller) afterFeed(ctx context.Context, gone error) error {
	switch a := c.Live(); {
	case gone != nil && a.Claim != 0:
		c.vanished(gone)
	case gone != nil:
		// A machine that is going down takes the agent first.
		if err := c.observe(ctx); definite(err) {
			return err
		}
		if a.Exit == nil {
			return gone
		}
		c.acceptExit()
	case a.Rejected && a.Claim == 0 && !c.peeking:
		_, _ = c.takeOver(ctx) // else the agent stops the machine too
	}
	return nil
}

// acceptExit takes the job's recorded exit for its result, when the agent has died during the last save.
func (c *controller) acceptExit() {
	e := c.stamp(c.Live().Exit)
	c.apply(e)
	c.commit(e)
}

// detach leaves the job to the agent.
func (c *controller) detach(ctx context.Context, status int) error {
	a := c.Live()
	if s := c.committed(); s != nil {
		if link := cmp.Or(c.link, s.link); link != nil {
			leave(ctx, s.client(link))
		}
		if c.notice(msg.DetachedShared.With("place", s, "run", c.Name)); s.IsCluster() {
			c.notice(msg.NeedsResume.With("run", c.Name))
		}
		return departure{status}
	}
	c.relaxGuard(ctx)
	if c.link != nil {
		leave(ctx, c.client())
	}
	reason := msg.Detached.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	if !a.SelfStopping || c.keepsAfterJob() {
		reason = msg.DetachedUnguarded.With("instance", a.Instance, "price", a.Price, "run", c.Name)
	}
	if c.Job.HasDeadline() {
		c.warn(msg.DeadlineAlone.With("run", c.Name))
	}
	if a.Spot() {
		c.notice(msg.SpotAlone.With("run", c.Name))
	}
	c.emit(&event.Billing{Instance: a.Instance, Intended: a.SelfStopping || c.keepsAfterJob(), Reason: reason})
	return departure{status}
}

func leave(ctx context.Context, client agent.Client) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_ = client.Leave(ctx) // else the agent waits for the lease to run out
}
