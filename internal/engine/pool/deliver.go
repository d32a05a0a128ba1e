package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// deliver brings the results home, tells the chat, and decides what becomes of the machine.
func (c *controller) deliver(ctx context.Context) error {
	a := c.Live()
	if c.goesOn() {
		c.endTurn(ctx)
		return nil
	}
	if c.hasMoved() {
		_, _ = c.takeOver(ctx) // else the agent tells the chat, and stops the machine
		c.moveOn(ctx)
		return ctx.Err()
	}
	undelivered := c.collect(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if undelivered == nil {
		c.noteCollected()
	}
	tell, off := c.takeOverNews(ctx)
	outcome := outcomeOf(a.Result)
	var signalled *msg.Message
	if a.Claim == 0 && a.Result.Ending == event.Terminated && !c.StopRequested {
		if err := c.awaitVerdict(ctx); err != nil {
			return err
		}
		signalled = msg.AgentSignalled.With("instance", a.Instance, "run", c.ID)
		outcome.Reason = signalled
		c.warn(signalled)
	}
	if undelivered != nil && outcome.Status == 0 {
		outcome = &model.Outcome{Status: msg.StatusFailed, Reason: undelivered}
	}
	c.Outcome = outcome
	var fate, disk *msg.Message
	if a.Claim == 0 {
		fate = c.decideFate(ctx, off)
	}
	if a.Ownership == model.Created && !a.Release {
		disk = agent.DiskBill(a.Instance, c.ID, a.Extra)
	}
	if how := c.howToFetch(); undelivered != nil && how != nil {
		c.notice(how)
	}
	if tell {
		c.chat.Tell(c.stamp(a.Result), signalled, undelivered, c.howToFetch(), fate, disk)
	}
	if c.commit(); a.Claim != 0 {
		c.closeShared()
	}
	return nil
}

// endTurn closes an attempt that a queue has cut short.
func (c *controller) endTurn(ctx context.Context) {
	if tell, _ := c.takeOverNews(ctx); tell {
		c.chat.Tell(c.stamp(c.Live().Result))
	}
	c.closeShared()
}

// howToFetch returns nil unless results stay on the live machine.
func (c *controller) howToFetch() *msg.Message {
	a := c.Live()
	if !holdsResults(c.State, a.Instance) {
		return nil
	}
	stays := msg.ResultsUncollected.With("run", c.ID, "instance", a.Instance)
	if lasts := c.market().traits().DiskLasts; lasts > 0 && a.Phase == model.Stopping {
		return msg.ResultsUntil.With("results", stays, "time", c.env.Now().Add(lasts).Local())
	}
	return stays
}

// collect fetches the results, and returns why they are not here, if they should be.
func (c *controller) collect(ctx context.Context) *msg.Message {
	if !c.hasOutputToFetch() {
		return nil
	}
	err := c.fetchOutput(ctx)
	if err == nil {
		return nil
	}
	problem := msg.OutputNotFetched.With("path", c.Job.Output, "dir", c.Live().Dir, "instance", c.Live().Instance, "detail", err)
	if ctx.Err() == nil {
		c.warn(problem)
	}
	return problem
}

// noteCollected records that the output is home. A machine on which the job never began says nothing of an earlier one's.
func (c *controller) noteCollected() {
	a := c.Live()
	sawLastWork := lastWorked(c.State) == nil || a.Result.Ending != event.NotStarted && hasLastWork(c.State, a.Instance)
	if sawLastWork && c.Job.Output != "" && !collected(c.State, c.Job.Output) {
		c.Collected = append(c.Collected, c.Job.Output)
	}
}

// takeOverNews reports whether telling the chat falls to this process, and whether the machine was found off.
func (c *controller) takeOverNews(ctx context.Context) (tell, off bool) {
	if c.peeking {
		return false, false
	}
	first, err := c.takeOver(ctx)
	_, off = errors.AsType[machineOff](err)
	return first || err != nil && c.attached(), off
}

// decideFate moves a rented machine on to be kept or stopped, and says which.
func (c *controller) decideFate(ctx context.Context, off bool) *msg.Message {
	a := c.Live()
	if c.StopRequested || off || a.Rebooted {
		a.HoldUntil = time.Time{}
	}
	keep := c.keepsAfterJob() && !off
	a.Phase = model.Stopping
	switch {
	case keep || !a.HoldUntil.IsZero():
		a.Phase = model.Kept
	case !off && c.wouldErase(ctx) != "":
		return nil // the stop says why it is kept
	case c.Job.Then == job.Release && a.Result.Ending != event.Terminated:
		a.Release, _ = c.mayDelete(ctx, a.Instance, thenRelease)
		if !a.Release {
			c.warn(msg.NotReleased.With("instance", a.Instance))
		}
	}
	return agent.Fate(a.Instance, a.HoldUntil, keep)
}

// goesOn reports whether the job was only cut short by a queue, and is to have another attempt.
func (c *controller) goesOn() bool {
	s, ending := c.seatOf(c.Live()), c.Live().Result.Ending
	return s != nil && (ending == event.TimeLimit || ending == event.Terminated && s.IsCluster())
}

func (c *controller) hasOutputToFetch() bool {
	s := c.seatOf(c.Live())
	return c.Job.Output != "" && c.Live().Result.Ending != event.NotStarted && (s == nil || s.Host != "") && !collected(c.State, c.Job.Output)
}

func outcomeOf(result *event.Finished) *model.Outcome {
	outcome := &model.Outcome{Status: result.ExitCode, Reason: result.Problem}
	if result.Problem != nil {
		outcome.Status = cmp.Or(outcome.Status, msg.StatusFailed)
	} else if result.Ending == event.Interrupted || result.Ending == event.Moved { // a job in the foreground keeps its own status
		outcome.Reason = msg.Interrupted.With()
	}
	return outcome
}

func (c *controller) fetchOutput(ctx context.Context) error {
	const patience = 2 * time.Minute
	var got transfer.Received
	err := c.withAgent(ctx, patience, func(client agent.Client) (err error) {
		got, err = client.Fetch(ctx, c.download(c.Live().Dir, c.Job.Output, c.Job.OutputTo))
		return err
	})
	switch {
	case err == nil:
		return c.sayReceived(got, c.Job.OutputTo, c.Live().Result.Succeeded())
	case c.collectStored(ctx):
		return nil
	case machineGone(err):
		return msg.OffAfterJob.With()
	}
	return err
}

// collectStored reports whether it has brought all of the results home from the store.
func (c *controller) collectStored(ctx context.Context) bool {
	found, _ := c.findStored(ctx, c.Job.Output) // then they are not known to be there
	return found.complete && c.restoreStored(ctx, found, c.Job.OutputTo) == nil
}

// takeOver tells the agent that the chat and the bill are seen to, and reports whether it had not done so itself.
func (c *controller) takeOver(ctx context.Context) (first bool, err error) {
	err = c.withAgent(ctx, 10*time.Second, func(client agent.Client) (err error) {
		first, err = client.TakeOver(ctx, c.Live().Number)
		return err
	})
	return first, err
}

// startedByUs reports whether this run's own call began the live machine's boot.
func (c *controller) startedByUs() bool {
	a := c.Live()
	return !a.Rebooted && (a.Made() || a.Ownership == model.PoweredOn)
}

// mayStop reports whether the live machine is snipe's to stop.
func (c *controller) mayStop() bool {
	switch a := c.Live(); {
	case c.startedByUs():
		return true
	case a.Rebooted || a.Rejected || a.Claim != 0 || c.Job.Fetches != "" || c.Job.Rehearses != nil: // cards that are in use may be in its owner's
		return false
	default:
		return a.Ownership == model.Inherited || c.Job.Then == job.Stop
	}
}

func (c *controller) keepsAfterJob() bool {
	limited := c.Live().Result != nil && c.Live().Result.Limit != nil
	return !c.mayStop() || c.Job.Then == job.Keep && !c.StopRequested && !limited
}
