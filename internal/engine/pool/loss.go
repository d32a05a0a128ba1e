package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// This file deals with a machine that is found off. It is lost, and replaced, only on the market's own evidence: see evidence.go.
// Any other power-off ends the run: see poweroff.go. A connection that is lost says nothing of either: see outage.go.

// mostLosses in a row, with no progress saved between them, end a run that is getting nowhere.
const mostLosses, mostSpotLosses = 3, 10

// machineOff is a machine that the market shows as off, or no longer lists.
type machineOff struct{ claim provider.Claim }

func (machineOff) Error() string { return "the machine is off" }

// foundOff deals with a machine that went off by another hand: the agent's, the market's, a higher bidder's or its owner's.
func (c *controller) foundOff(ctx context.Context, claim provider.Claim) error {
	a := c.Live()
	c.disconnect()
	if c.Outcome != nil || a.Rejected || a.Lost {
		c.markOff(claim, time.Time{})
		return c.concludeOff(ctx, claim)
	}
	trace := c.trace(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.markOff(claim, trace.lastAlive)
	c.noteLogCut()
	defer c.recoverLog(ctx, a) // which must not hold up the news of a loss
	if result := cmp.Or(trace.result, a.Exit); a.Result == nil && result != nil {
		c.endedAway(ctx, result)
	}
	switch {
	case c.hasMoved() && c.peeking:
		c.commit()
		return errCaughtUp
	case c.hasMoved():
		c.moveOn(ctx)
		return ctx.Err()
	case a.Result != nil && a.Result.Ending != event.Terminated:
		c.Outcome = outcomeOf(a.Result)
	case trace.finished:
		c.Outcome = &model.Outcome{}
		c.notice(msg.FinishedUnseen.With())
	default:
		return c.mayBeLost(ctx, claim, trace)
	}
	return c.concludeOff(ctx, claim)
}

// mayBeLost deals with a machine that is off, and whose job is not known to have ended. To run a finished job again would be wrong,
// so a loss needs both the market's evidence and a witness, or the store's word, that the job had not ended.
func (c *controller) mayBeLost(ctx context.Context, claim provider.Claim, trace trace) error {
	a, witnessed := c.Live(), c.witnessed(claim)
	switch known := witnessed || trace.read || a.Result != nil; {
	case a.Rebooted || !known && !a.Spot():
		c.endUnseen()
	case c.peeking && (a.Preemptible() || claim.State == provider.Failed): // it may wake, or be replaced by a controller
		c.commit()
		return errCaughtUp
	case c.StopRequested && known:
		c.Outcome = &model.Outcome{Status: msg.StatusInterrupted, Reason: msg.Interrupted.With()}
	case known:
		return c.judgePowerOff(ctx, claim, witnessed)
	case beaten(claim) && !c.StopRequested && c.winBack(ctx, claim): // one that its agent has stopped stays off
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		c.endUnseen()
	}
	return c.concludeOff(ctx, claim)
}

// markOff notes since when the machine has been off, by the best evidence there is.
func (c *controller) markOff(claim provider.Claim, lastAlive time.Time) {
	a, now := c.Live(), c.env.Now()
	if !a.OffSince.IsZero() {
		return
	}
	a.OffSince, a.AtMost = now, !c.attached()
	if first := c.limitsOf(a).First(); first.Reason != nil && first.Left < 0 && a.SelfStopping {
		a.OffSince = now.Add(first.Left) // its agent has seen to that
	}
	for _, at := range []time.Time{lastAlive, claim.StoppedAt} {
		if at.After(a.Began) && at.Before(now) {
			a.OffSince, a.AtMost = at, false
		}
	}
}

// concludeOff closes an attempt whose machine is off for good, or has that made sure of.
func (c *controller) concludeOff(ctx context.Context, claim provider.Claim) error {
	a := c.Live()
	wakes := c.market().traits().Wakes && claim.ID != "" && (!c.peeking || a.Spot() && a.Result == nil)
	// Where nothing but deleting is known to end a bill, one that has failed is deleted too.
	lingers := c.market().traits().StopErases && claim.State == provider.Failed
	due := a.Release && claim.ID != "" && !c.peeking
	if (wakes || lingers || due) && c.mayStop() {
		if c.enter(model.Stopping); c.peeking {
			return errCaughtUp
		}
		return nil
	}
	a.Release, a.LeftOn = a.Erases && !claim.State.Off(), a.Rebooted
	a.Guarded = a.Guarded && claim.ID != ""
	if c.peeking {
		a.CleanupDue = true
	} else {
		c.clearGuard(ctx)
		c.revokeKey(ctx)
	}
	claim.StoppedAt = a.OffSince
	c.closeAttempt(claim)
	c.sayWhatIsLeft(a, claim)
	return nil
}

// trace is what the store knows of an attempt whose machine cannot be asked.
type trace struct {
	// read is set if the store answered, so that no result there means that the job had not ended.
	read, finished bool
	result         *event.Finished
	// lastAlive is the latest that the machine can have been on, if that is known.
	lastAlive time.Time
}

func (c *controller) trace(ctx context.Context) (t trace) {
	notes := c.notes()
	if notes == nil {
		return t
	}
	result, at, err := notes.Result(ctx)
	if t.read, t.result = err == nil, result; err != nil {
		return t
	}
	// A machine that is kept, or that its owner has claimed, outlives its agent.
	if pulse, _ := notes.Pulse(ctx); !pulse.IsZero() && (result == nil || result.HoldUntil.IsZero() && !c.keepsAfterJob()) {
		t.lastAlive = pulse.Add(agent.PulseEvery)
	}
	if result != nil {
		if !t.lastAlive.IsZero() && c.Job.Output == "" {
			t.lastAlive = at.Add(time.Minute)
		}
		return t
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	m, err := checkpoint.Latest(ctx, notes.Store, c.Name, c.ID)
	t.finished = err == nil && m.Finished
	return t
}

// witnessed reports whether the machine went off while its job is known not to have ended.
// The agent leaves the machine to a controller that it has heard from lately.
func (c *controller) witnessed(claim provider.Claim) bool {
	const prompt = 5 * time.Minute
	since := c.env.Now().Sub(c.working)
	return !c.Live().Go || c.Live().Result != nil && c.env.Now().Sub(c.heard) < prompt || !c.working.IsZero() && (since < agent.LeaseTime ||
		claim.StoppedAt.Sub(c.working).Abs() < agent.LeaseTime || claim.StoppedAt.IsZero() && !c.unsure && since < prompt)
}

func (c *controller) endedAway(ctx context.Context, result *event.Finished) {
	a := c.Live()
	if a.Result = result; a.Moved() { // the run is not over
		c.commit(c.stamp(result))
		return
	}
	a.JobStarted = a.JobStarted || result.Ending != event.SetupFailed && result.Ending != event.NotStarted
	c.checkpointIsSafe(ctx) // this notes when the last one was saved
	e := c.stamp(result)
	c.commit(e)
	// An agent that was cut off has told nobody, and one that had a controller has left the telling to that.
	if c.attached() || msg.CutBeforeSaved.Is(result.Problem) {
		c.chat.Tell(e)
	}
	switch {
	case c.Job.Output == "":
	case !c.peeking && c.collectStored(ctx):
		c.Collected = []string{c.Job.Output}
	case !msg.CutBeforeSaved.Is(result.Problem): // which says how to fetch
		c.warn(msg.ResultsUncollected.With("run", c.ID, "instance", a.Instance))
	}
	if c.Job.Then == job.Release {
		a.Release, _ = c.mayDelete(ctx, a.Instance, thenRelease)
	}
	c.commit()
}

func (c *controller) endUnseen() {
	a := c.Live()
	reason := msg.EndedUnseen.With("instance", a.Instance, "run", c.ID)
	if a.Rebooted && (c.attached() || !a.Go) {
		reason = msg.MachineLost.With("instance", a.Instance, "name", c.Name)
	} else if a.Erases && !a.SelfStopping {
		reason = msg.GoneUnseen.With("instance", a.Instance)
	}
	if c.Outcome = (&model.Outcome{Status: msg.StatusFailed, Reason: reason}); c.peeking {
		c.notice(reason)
	} else { // it may have been lost without a word
		c.emit(&event.Lost{Message: reason})
	}
}

// lose gives the live machine up and says so. The hunt goes on once it has been seen to.
// Unless it is proven that the market took the machine from a running job, its disk is kept.
func (c *controller) lose(ctx context.Context, reason *msg.Message, proven bool) {
	a := c.Live()
	a.JobStarted = a.JobStarted || a.Go
	a.Lost, a.Evicted, a.Phase, c.Collected = true, proven, model.Stopping, nil
	c.catchUpSaves(ctx)
	defer c.decideLostDisk(ctx, proven) // its questions to the store must not hold up the news
	c.Looks, c.hunter, c.unattended = 0, nil, true
	if c.Job.HasDeadline() && a.Preemptible() {
		c.learn(false) // its spell is over, even if another host has spot at once
	}

	next := msg.LostHunting.With("reason", reason)
	if c.onlyOnDisk() {
		next = msg.LostWaiting.With("reason", reason)
	}
	if losses := c.fruitlessLosses(a.Preemptible()); losses >= mostSpotLosses || losses >= mostLosses && !a.Preemptible() {
		c.emit(&event.Lost{Message: reason})
		c.fail(msg.LostTooOften.With("count", losses))
		return
	}
	c.emit(&event.Lost{Message: next})
}

func (c *controller) decideLostDisk(ctx context.Context, proven bool) {
	a := c.Live()
	switch {
	case !a.Go:
		a.Release, _ = c.mayDelete(ctx, a.Instance, neverUsed)
	case proven:
		a.Release, _ = c.mayDelete(ctx, a.Instance, preempted)
	default:
		c.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
	}
	c.commit()
}

// fruitlessLosses counts those since the last checkpoint that held something new. A run with a deadline counts spot and on-demand apart.
func (c *controller) fruitlessLosses(spot bool) (n int) {
	for _, a := range slices.Backward(c.Attempts) {
		if a.Progressed {
			break
		} else if a.Lost && (a.Preemptible() == spot || !c.Job.HasDeadline()) {
			n++
		}
	}
	return n
}

// fence bars a lost machine from saving checkpoints, should it ever run again. The stop that follows is the first line.
func (c *controller) fence(ctx context.Context) {
	if notes := c.notes(); notes != nil {
		if err := notes.MarkLost(ctx); err != nil && ctx.Err() == nil {
			c.warn(msg.StoreUnusable.With("store", c.Job.Store, "detail", err))
		}
	}
}
