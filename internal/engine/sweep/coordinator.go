package sweep

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// maxFruitless machines in a row that achieve nothing end the renting. Spot machines are expected to be lost more often.
	maxFruitless, maxFruitlessSpot = 3, 10
	// detachWithin is how long --detach waits for further machines once the first has its trials.
	detachWithin = 2 * time.Minute
)

// coordinator keeps as many holders at work as the sweep has use for.
type coordinator struct {
	*board
	// detach is set to leave once the machines have their trials.
	detach bool
	// width is how many holders there may be. It falls when one ends for a reason that another would meet too, which reason then has.
	width  int
	reason *msg.Message
	// stopping and leaving are set once the holders have been told so. left is set if one has stayed open.
	stopping, leaving, left bool
	fruitless               int
	// firstPost is monotonic.
	firstPost time.Time
	ended     chan ending
	// reused has the stopped machines that a holder has been given to try.
	reused map[string]bool
}

// ending is how a holder has been left.
type ending struct {
	worker *worker
	// holder may be nil after an error. wasOver is set if it had ended before this process took it up.
	holder  *model.State
	wasOver bool
	err     error
}

func newCoordinator(b *board, detach bool) *coordinator {
	c := &coordinator{board: b, detach: detach, width: b.sweep.Run.Job.Sweep.Machines, ended: make(chan ending), reused: map[string]bool{}}
	if limit := b.config.Limits().Machines; limit > 0 && len(b.sweep.Pool.SharedAccounts) == 0 {
		c.width = min(c.width, limit)
	}
	return c
}

// drive returns the exit status when the sweep is over, or has been left to its machines.
func (c *coordinator) drive(ctx context.Context) (int, error) {
	holders, err := c.holders()
	if err != nil {
		return 0, err
	}
	if c.config.KeepAwake() && c.env.KeepAwake != nil {
		defer c.env.KeepAwake()()
	}
	if err := endTrips(ctx, c.env, c.sweep); err != nil && ctx.Err() == nil {
		c.news.warn(msg.From(err))
	}
	began, stopFlags := c.env.Now(), c.env.Ledger.StopFlags()
	c.stopping, _ = stopFlags.StopRequested(lockName(c.sweep.Name)) // the flag is a file, and the error says that there is no such run
	for _, holder := range holders {
		if atWork(holder) || len(c.find(holder.ID, unsettled...)) > 0 || c.stopping && holder.Closed.IsZero() {
			c.startWorker(ctx, holder.ID, &holder)
		}
	}
	c.attend(ctx, stopFlags.StopWatch(lockName(c.sweep.Name)))
	switch {
	case ctx.Err() != nil:
		return msg.StatusInterrupted, nil
	case c.left && c.stopping:
		return msg.StatusFailed, msg.StopIncomplete.With("run", c.sweep.Name)
	case c.left || c.leaving && !c.stopping && c.outcome().Reason != nil:
		c.news.notice(msg.SweepGoesOn.With("name", c.sweep.Name))
		return c.leftStatus(), nil
	}
	outcome := c.outcome()
	c.conclude(outcome)
	c.news.end(outcome, c.env.Now().Sub(began))
	return outcome.Status, nil
}

func (c *coordinator) leftStatus() int {
	if c.reason != nil {
		return c.reason.Status()
	}
	return 0
}

// attend returns when no holder is at work in this process.
func (c *coordinator) attend(ctx context.Context, stopRequested func() bool) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var shown *event.Sweep
	for {
		changed := c.nextChange()
		if c.staff(ctx) == 0 {
			return
		}
		select {
		case e := <-c.ended:
			c.noteEnding(e)
		case command := <-c.env.Commands:
			c.obey(ctx, command)
		case <-changed:
		case <-tick.C:
			if !c.stopping && stopRequested() {
				c.stop()
			}
			if now := c.news.standing(); !reflect.DeepEqual(now, shown) {
				shown = now
				c.env.Show(c.news.stamp(now))
			}
		}
	}
}

// startWorker drives a holder in the background. known is nil for a new one.
func (c *coordinator) startWorker(ctx context.Context, id string, known *model.State) {
	w := c.newWorker(id)
	c.change(func() { c.workers = append(c.workers, w) })
	if c.stopping {
		c.news.checkWrite(c.env.Ledger.StopFlags().RequestStop(id))
	}
	go func() {
		e := ending{worker: w}
		if known != nil { // it may have ended with nobody watching, which is no news
			e.wasOver = pool.Refresh(ctx, w.world(), known).Outcome != nil
		}
		e.holder, e.err = pool.DriveHolder(ctx, w.world(), id, w, c.mayReuse)
		c.change(func() { w.expectedBack = false })
		if e.err == nil && ctx.Err() == nil {
			// A machine that its user has just switched off is not started again.
			mayRevisit := func() bool { return (e.wasOver || !e.holder.EndedBy(model.CutOff)) && c.beginRevisit(w) }
			if err := w.settleAfter(ctx, e.holder, mayRevisit); err != nil && ctx.Err() == nil {
				c.news.warn(msg.From(err))
			}
		}
		c.ended <- e
	}()
}

func (c *coordinator) beginRevisit(w *worker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.revisiting = !c.stopping && !c.leaving
	return w.revisiting
}

// mayReuse gives each of the sweep's stopped machines to one holder, once nothing is left to be read there.
func (c *coordinator) mayReuse(l *model.Lease) bool {
	holders, err := c.holders()
	c.mu.Lock()
	defer c.mu.Unlock()
	isUnread := func(holder model.State) bool {
		held := holder.Pool.Lease()
		return held != nil && held.Instance == l.Instance && len(c.on(holder.ID, unsettled...)) > 0
	}
	if err != nil || c.reused[l.Instance] || slices.ContainsFunc(holders, isUnread) {
		return false
	}
	c.reused[l.Instance] = true
	return true
}

// noteEnding decides whether a holder is replaced.
func (c *coordinator) noteEnding(e ending) {
	w, holder := e.worker, e.holder
	c.change(func() { c.workers = slices.DeleteFunc(c.workers, func(other *worker) bool { return other == w }) })
	switch {
	case e.err != nil:
		c.left = true
		c.news.warn(msg.From(e.err))
		c.narrow(c.width-1, msg.From(e.err))
	case atWork(*holder):
		c.left = true
		c.narrow(c.width-1, nil)
	case e.wasOver, w.dismissed, c.leaving, c.stopping:
	case holder.StopRequested:
		c.stop()
	case holder.Outcome.Succeeded() || msg.HolderEnded.Is(holder.Outcome.Reason):
		c.countProgress(w, holder)
	default:
		c.narrowAfter(holder)
	}
}

func (c *coordinator) countProgress(w *worker, holder *model.State) {
	most := maxFruitless
	if l := holder.Pool.Lease(); l != nil && l.Preemptible() {
		most = maxFruitlessSpot
	}
	c.mu.Lock()
	fruitless := !w.progressed && len(c.waiting()) > 0
	c.mu.Unlock()
	if !fruitless {
		c.fruitless = 0
		return
	}
	if c.fruitless++; c.fruitless >= most*max(c.width, 1) {
		c.narrow(0, msg.MachinesFruitless.With("count", c.fruitless))
	}
}

// narrowAfter lowers the number of holders after one has given up, reached a limit, been switched off, or failed.
func (c *coordinator) narrowAfter(holder *model.State) {
	var result *event.Finished
	if a := holder.Attempt(); a != nil {
		result = a.Result
	}
	switch {
	case result != nil && result.Ending == event.SetupFailed: // the install would fail on every machine
		c.narrow(0, msg.InstallFailedHere.With("status", result.ExitCode, "run", holder.ID))
	case result != nil && result.Limit != nil:
		c.narrow(c.width-1, msg.SweepLimited.With("reason", result.Limit))
	default:
		c.narrow(c.width-1, holder.Outcome.Reason)
	}
}

func (c *coordinator) narrow(width int, reason *msg.Message) {
	c.width, c.reason = max(width, 0), cmp.Or(c.reason, reason)
}

// obey stops a sweep that has no trial on a machine, and asks before it stops one that has. A second command leaves at once.
func (c *coordinator) obey(ctx context.Context, command engine.Command) {
	c.mu.Lock()
	underWay := slices.ContainsFunc(c.trials, func(t *model.Trial) bool { return t.State.OnMachine() })
	c.mu.Unlock()
	switch {
	case c.stopping || c.leaving || command == engine.Leave:
		c.leave(command)
	case !underWay || c.env.StopOnInterrupt || command == engine.Interrupt && c.userWantsStop(ctx):
		c.stop()
	default:
		c.reason = msg.Interrupted.With()
		c.leave(engine.Hangup)
	}
}

func (c *coordinator) userWantsStop(ctx context.Context) bool {
	ctx, cancel := engine.UntilCommand(ctx, c.env.Commands)
	defer cancel()
	return c.env.Confirm != nil && c.env.Confirm(ctx, msg.AskStopOrDetach.With())
}

func (c *coordinator) stop() {
	c.change(func() {
		c.stopping = true
		c.news.checkWrite(c.env.Ledger.StopFlags().RequestStop(lockName(c.sweep.Name)))
		for _, w := range c.workers {
			if w.revisiting {
				w.command(engine.Hangup)
			} else {
				c.news.checkWrite(c.env.Ledger.StopFlags().RequestStop(w.holder))
			}
		}
	})
}

func (c *coordinator) leave(command engine.Command) {
	c.change(func() {
		c.leaving = true
		for _, w := range c.workers {
			w.command(command)
		}
	})
}

// outcome is for a sweep whose holders have all ended.
func (c *coordinator) outcome() model.Outcome {
	reason := c.reason
	if c.stopping {
		reason = msg.Interrupted.With()
	}
	return c.outcomeFor(reason)
}

// outcomeFor returns the sweep's outcome by the states of its trials. reason, which may be nil, is why some may be left.
func (b *board) outcomeFor(reason *msg.Message) model.Outcome {
	b.mu.Lock()
	defer b.mu.Unlock()
	tally, unread, unfinished := b.sweep.Count(b.trials), 0, false
	for _, t := range b.trials {
		unfinished = unfinished || !t.Dropped && !t.State.Finished()
		if t.State.OnMachine() {
			unread++
		}
	}
	switch {
	case tally.Left == 0 && unfinished:
		return model.Outcome{Status: 1}
	case tally.Left == 0:
		return model.Outcome{}
	case b.givenUp():
		return model.Outcome{Status: 1, Reason: msg.FirstTrialsFailed.With("count", b.failures)}
	case unread > 0:
		return model.Outcome{Status: cmp.Or(reason, msg.HolderEnded.With()).Status(), Reason: msg.TrialsOnMachines.With("count", unread, "name", b.sweep.Name)}
	}
	reason = cmp.Or(reason, msg.HolderEnded.With())
	return model.Outcome{Status: reason.Status(), Reason: msg.SweepUnfinished.With("reason", reason)}
}
