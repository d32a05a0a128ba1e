package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A machine is lost when the market shows it off, or its agent was told to end, while the job still had work to do.
// A connection that is lost says nothing of that: see outage.go.

// mostLosses in a row, with no checkpoint between them, end a run that is getting nowhere.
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
	if a.Result == nil && trace.result != nil {
		a.Result = trace.result
		c.endedAway(trace.result)
	}
	switch {
	case a.Result != nil && a.Result.Ending != event.Terminated:
		c.Outcome = outcomeOf(a.Result)
	case trace.finished:
		c.Outcome = &ledger.Outcome{}
		c.notice(msg.FinishedUnseen.With())
	case a.Rebooted || !c.knownLost(claim, trace) && (!c.peeking || !a.Spot()):
		c.endUnseen()
	case c.peeking: // it may wake, or be resumed
		c.commit()
		return errCaughtUp
	case c.StopRequested:
		c.Outcome = &ledger.Outcome{Status: msg.StatusInterrupted, Reason: msg.Interrupted.With()}
	case claim.Spot && claim.MinBid.Amount > claim.Price.Amount:
		return c.outbid(ctx, claim)
	default:
		c.lose(ctx, msg.WentOff.With("instance", a.Instance, "status", cmp.Or(claim.Status, "?")))
		return nil
	}
	return c.concludeOff(ctx, claim)
}

// markOff notes since when the machine has been off, by the best evidence there is.
func (c *controller) markOff(claim provider.Claim, lastAlive time.Time) {
	a, now := c.Live(), c.env.Now()
	if !a.OffSince.IsZero() {
		return
	}
	a.OffSince = now
	for _, at := range []time.Time{lastAlive, claim.StoppedAt} {
		if at.After(a.Began) && at.Before(now) {
			a.OffSince = at
		}
	}
}

// concludeOff closes an attempt whose machine is off for good, or has that made sure of.
func (c *controller) concludeOff(ctx context.Context, claim provider.Claim) error {
	a := c.Live()
	if c.market().traits().Wakes && claim.ID != "" && c.mayStop() && (!c.peeking || a.Spot() && a.Result == nil) {
		if c.enter(ledger.Stopping); c.peeking {
			return errCaughtUp
		}
		return nil
	}
	if a.Release, a.LeftOn = false, a.Rebooted; claim.ID != "" {
		c.clearGuard(ctx)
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

func (c *controller) notes() *agent.Notes {
	store, _ := c.reachableStore() // then there are none to be had
	if store == nil {
		return nil
	}
	return &agent.Notes{Store: store, Origin: c.origin(c.Live().Number)}
}

func (c *controller) trace(ctx context.Context) (t trace) {
	notes := c.notes()
	if notes == nil {
		return t
	}
	result, at, err := notes.Result(ctx)
	if t.read, t.result = err == nil, result; result != nil || err != nil {
		if result != nil && result.HoldUntil.IsZero() && c.Job.Output == "" && !c.keepsAfterJob() {
			t.lastAlive = at.Add(time.Minute)
		}
		return t
	}
	if pulse, _ := notes.Pulse(ctx); !pulse.IsZero() { // else the time is less exact
		t.lastAlive = pulse.Add(agent.PulseEvery)
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	m, err := checkpoint.Latest(ctx, notes.Store, c.Name, c.ID)
	t.finished = err == nil && m.Finished
	return t
}

// knownLost reports whether the machine cannot have stopped itself after its job. To run that again would be wrong.
func (c *controller) knownLost(claim provider.Claim, t trace) bool {
	// The agent leaves the machine to a controller that it has heard from lately.
	const prompt = 5 * time.Minute
	since := c.env.Now().Sub(c.working)
	witnessed := !c.working.IsZero() && (since < agent.LeaseTime || claim.StoppedAt.Sub(c.working).Abs() < agent.LeaseTime ||
		claim.StoppedAt.IsZero() && !c.onWhileSilent && since < prompt)
	a := c.Live()
	return witnessed || t.read || a.Phase != ledger.Running || claim.State == provider.Failed || claim.Spot && claim.MinBid.Amount > claim.Price.Amount
}

func (c *controller) endedAway(result *event.Finished) {
	a := c.Live()
	a.Release = c.Job.Then == job.Release && a.Ownership == ledger.Created && c.Job.Output == "" && result.Problem == nil
	e := c.stamp(result)
	if c.commit(e); c.attached() { // then the agent has left the telling to this process
		c.chat.Tell(e)
	}
	if c.Job.Output != "" {
		c.warn(msg.ResultsUncollected.With("run", c.ID, "instance", a.Instance))
	}
}

func (c *controller) endUnseen() {
	a := c.Live()
	reason := msg.EndedUnseen.With("instance", a.Instance, "run", c.ID)
	if a.Rebooted && (c.attached() || a.Phase != ledger.Running) {
		reason = msg.MachineLost.With("instance", a.Instance, "name", c.Name)
	}
	if c.Outcome = (&ledger.Outcome{Status: msg.StatusFailed, Reason: reason}); c.peeking {
		c.notice(reason)
	} else { // it may have been lost without a word
		c.emit(&event.Lost{Message: reason})
	}
}

// lose gives the live machine up and says so. The hunt goes on once it has been seen to.
func (c *controller) lose(ctx context.Context, reason *msg.Message) {
	a := c.Live()
	unused := !a.JobStarted && a.Phase != ledger.Running && (a.Spot() || c.unused())
	a.JobStarted = a.JobStarted || a.Phase == ledger.Running // it had been told to go
	a.Lost, a.Phase = true, ledger.Stopping
	a.Release = a.Ownership == ledger.Created && (unused || c.checkpointIsSafe(ctx))
	c.Looks, c.hunter, c.unattended = 0, nil, true

	next := msg.LostHunting.With("reason", reason)
	if c.onlyOnDisk() {
		next = msg.LostWaiting.With("reason", reason)
	}
	if losses := c.fruitlessLosses(); losses >= mostSpotLosses || losses >= mostLosses && !a.Spot() {
		c.emit(&event.Lost{Message: reason})
		c.fail(msg.LostTooOften.With("count", losses))
		return
	}
	c.emit(&event.Lost{Message: next})
}

func (c *controller) fruitlessLosses() (n int) {
	for _, a := range slices.Backward(c.Attempts) {
		if !a.LastCheckpoint.IsZero() {
			break
		} else if a.Lost {
			n++
		}
	}
	return n
}

// checkpointIsSafe reports whether the run has a checkpoint that does not go with the machine.
func (c *controller) checkpointIsSafe(ctx context.Context) bool {
	if config, _ := c.store(); c.Job.Checkpoint == "" || !outlivesMachine(config, c.market()) {
		return false
	}
	store, _ := c.reachableStore() // checked in preflight
	if store == nil {
		return c.hasSaved()
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	resume := c.Resume
	resume.Saved = c.hasSaved()
	m, _ := resume.Choose(ctx, store, c.origin(0)) // one that cannot be read is not safe
	if a := c.Live(); m != nil && m.RunID == c.ID && m.Attempt == a.Number && a.LastCheckpoint.IsZero() {
		a.LastCheckpoint = m.Created // it was saved while nobody watched
	}
	return m != nil
}

func (c *controller) hasSaved() bool {
	return slices.ContainsFunc(c.Attempts, func(a ledger.Attempt) bool { return !a.LastCheckpoint.IsZero() })
}

// fence bars a lost machine from saving checkpoints, should it ever run again. The stop that follows is the first line.
func (c *controller) fence(ctx context.Context) {
	if notes := c.notes(); notes != nil {
		if err := notes.MarkLost(ctx); err != nil && ctx.Err() == nil {
			c.warn(msg.StoreUnusable.With("store", c.Job.Store, "detail", err))
		}
	}
}

// boundTo returns the rental whose disk, or whose region's shared folder, has the run's only checkpoints, or nil.
func (c *controller) boundTo() *ledger.Attempt {
	store, _ := c.store() // checked in preflight
	if a := lastWorked(c.State); a != nil && a.Claim == 0 && c.Job.Checkpoint != "" && (store == nil || store.Dir() != "") {
		return a
	}
	return nil
}

// onlyOnDisk reports whether the run can go on only on the machine that it had.
func (c *controller) onlyOnDisk() bool {
	store, _ := c.store()
	a := c.boundTo()
	return a != nil && !outlivesMachine(store, c.marketNamed(a.Account))
}
