package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// stopTimeout is how long a stop waits for a silent machine before it goes through the market alone.
const stopTimeout = 30 * time.Second

// following relays an agent's output and events, until the lease or the attempt has moved on.
type following struct {
	*holding
	placement placement
	feed      *attempt.Feed
	// gone is set if the agent no longer runs.
	gone error
}

// follow is the step of a lease that is verified, and of an attempt that runs.
func (s *supervisor) follow(ctx context.Context) error {
	f := &following{placement: s.placement(), holding: s.placement().holding()}
	verifying, timeout := f.lease.State == model.Verifying, lease.Forever
	switch {
	case verifying:
		timeout = lease.SSHTimeout
	case s.run.StopRequested:
		timeout = stopTimeout
	case f.dueToDetach():
		return s.detach(ctx, 0)
	case !s.needsThisComputer() && !s.mayChangeMachine():
		s.letSleep()
	}
	f.feed = s.work.OpenFeed(f.attempt, f.placement.onEvent)
	f.feed.Muted = s.inForeground() && s.env.ShowsOwnOutput
	defer f.feed.Close()
	switch err := f.keeper.Call(ctx, timeout, func(client agent.Client) error { return f.relay(ctx, client) }); {
	case err == nil:
		return f.placement.afterFeed(ctx, f.feed, f.gone)
	case step.MachineGone(err), step.Detaches(err), ctx.Err() != nil, verifying:
		return err
	case s.run.StopRequested:
		return msg.StoppedUnheard.With("detail", err)
	default: // the job may be in good health, so trouble at this end is no reason to stop it
		s.log.Warn(msg.From(err))
		return s.detach(ctx, msg.StatusFailed)
	}
}

// dueToDetach reports whether --detach has had all that it waits for. On a rental that includes a sign of the agent.
func (f *following) dueToDetach() bool {
	running := (f.attempt.JobStarted || f.attempt.Queued) && f.run.At(model.Running) && !f.run.StopRequested
	return f.run.Job.Detach && running && (!f.lease.Rented() || !f.contact.Heard.IsZero())
}

func (f *following) relay(ctx context.Context, client agent.Client) error {
	if f.run.StopRequested {
		if err := client.Ask(ctx, protocol.Stop); err != nil {
			return err
		}
	}
	leaseState, attemptState := f.lease.State, f.attempt.State
	if post, told := PostOf(f.run); told && f.run.At(model.Running) {
		defer f.attend(ctx, post, client)()
	}
	handled, backlog := time.Now(), false
	return step.Follow(ctx, client, f.feed.Offsets, func(update protocol.Update) (bool, error) {
		began := time.Now()
		// If this process has stalled, the updates that then arrive without a pause are a backlog, and say nothing of the present.
		backlog = backlog && began.Sub(handled) < time.Second
		alive := f.take(ctx, client, update, backlog)
		handled, backlog = time.Now(), backlog || time.Since(began) > protocol.LeaseTime/2
		movedOn := f.lease.State != leaseState || f.attempt.State != attemptState
		return !alive || movedOn || f.dueToDetach(), nil
	})
}

// take records an update, and reports whether the agent still runs.
func (f *following) take(ctx context.Context, client agent.Client, update protocol.Update, stale bool) (alive bool) {
	if !update.Gone {
		f.contact.Heard = f.env.Now()
	}
	if update.Quiet() && !stale {
		f.contact.SawWorking(f.env.Now())
	}
	f.gone = cmp.Or(f.keeper.Tend(ctx, client, update), agentDied(update))
	if f.gone == nil {
		f.feed.Take(update)
		f.placement.afterUpdate(ctx, client, update)
	}
	return f.gone == nil
}

// agentDied returns an error for the update that says so, and nil for any other.
func agentDied(update protocol.Update) error {
	if update.Gone {
		return msg.AgentDied.With("detail", update.CrashOutput)
	}
	return nil
}

// agentGoneFrom deals with a rental whose agent no longer runs.
func agentGoneFrom(ctx context.Context, watch *market.Watch, feed *attempt.Feed, gone error) error {
	// Ask the market first: when a machine goes down, its agent is the first thing to die.
	if err := watch.Observe(ctx); step.Permanent(err) {
		return err
	}
	if feed.AcceptExit() {
		return nil
	}
	return gone
}
