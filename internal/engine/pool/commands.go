package pool

import (
	"context"
	"io"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Start sees a new run through and returns its exit status. An error means that the run
// never began; later trouble is in the events and the status.
func Start(ctx context.Context, env *engine.Env, j job.Job) (int, error) {
	return start(ctx, env, j, false, "")
}

// StartWith is Start with the accounts of that configuration file.
func StartWith(ctx context.Context, env *engine.Env, j job.Job, configPath string) (int, error) {
	return start(ctx, env, j, false, configPath)
}

// DryRun runs preflight, looks, and shows what would be taken.
func DryRun(ctx context.Context, env *engine.Env, j job.Job) (int, error) {
	return start(ctx, env, j, true, "")
}

// Check runs preflight alone.
func Check(ctx context.Context, env *engine.Env, j job.Job) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := newRun(env, j, "")
	if err != nil {
		return err
	}
	defer c.close()
	return c.preflight(ctx, true)
}

func start(ctx context.Context, env *engine.Env, j job.Job, dryRun bool, configPath string) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := newRun(env, j, configPath)
	if err != nil {
		return 0, err
	}
	defer c.close()
	if err := c.preflight(ctx, dryRun); err != nil {
		return 0, err
	}
	if dryRun {
		c.announceDeadline()
		return 0, c.explain(c.interruptible(ctx, c.survey))
	}

	if err := c.rehearse(ctx); err != nil {
		return 0, err
	}
	return c.launch(ctx)
}

// launch puts a run that has passed preflight in the ledger, and drives it.
func (c *controller) launch(ctx context.Context) (int, error) {
	env, j := c.env, &c.Job
	lock, err := lockRun(ctx, env, c.ID)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	// The secrets go first: a daemon takes up any open run, and would start its job without them.
	j.Key = newKey()
	if err = env.Ledger.SavePrivate(c.ID, j.Private); err == nil {
		err = env.Ledger.Save(c.State)
	}
	if err != nil {
		_ = env.Ledger.DropPrivate(c.ID) // err is the one to report
		return 0, msg.LedgerWriteFailed.With("detail", err)
	}
	c.recorded.Store(true)
	c.announce()
	return c.drive(ctx), nil
}

// Resume takes up an open run where it stands, and returns its exit status.
func Resume(ctx context.Context, env *engine.Env, ref string, detach bool) (int, error) {
	state, err := env.Ledger.Find(ref)
	if err != nil {
		return 0, err
	}
	c, leave, err := takeUp(ctx, env, state.ID)
	if err != nil {
		return 0, err
	}
	defer leave()
	if !c.Closed.IsZero() && mayGoOnAgain(c.State) {
		return 0, c.Outcome.Reason
	} else if !c.Closed.IsZero() {
		return 0, msg.RunIsOver.With("run", c.Name)
	}
	c.Job.Detach, c.unattended = detach, env.Unattended
	c.notice(msg.Resuming.With("run", c.Name))
	if c.Intent != nil { // the process that learned of them may have died before it could say so
		c.reportDoubts()
	}
	return c.drive(ctx), nil
}

// Stop ends a run's hunt or job, and the bill, and returns once that is done.
// If another process drives the run, that one does the work.
func Stop(ctx context.Context, env *engine.Env, ref string) error {
	state, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	say := func(m *msg.Message) {
		env.Show(event.Event{Time: env.Now(), Run: state.ID, Body: &event.Notice{Message: m}})
	}
	if !state.Closed.IsZero() {
		say(msg.RunIsOver.With("run", state.Name))
		open, err := env.Ledger.Recent(0)
		for _, other := range open {
			say(msg.StillOpen.With("run", other.Name))
		}
		return err
	}
	if err := env.Ledger.RequestStop(state.ID); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	say(msg.StoppingRun.With("run", state.Name))

	lock, err := env.Ledger.TryLock(state.ID)
	for ; lock == nil && err == nil; lock, err = env.Ledger.TryLock(state.ID) {
		select {
		case <-env.Commands:
			return msg.Interrupted.With()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	c, err := reopen(env, state.ID)
	if err != nil {
		return err
	}
	defer c.close()
	if c.Closed.IsZero() {
		c.drive(ctx)
	} else if a := c.Attempt(); a != nil && !a.LeftOn && a.Claim == 0 {
		c.show(c.stamp(c.stoppedEvent(a)))
	}
	if c.Closed.IsZero() {
		return msg.StopIncomplete.With("run", c.Name)
	}
	return nil
}

// takeUp makes this process a run's controller, until leave is called.
func takeUp(ctx context.Context, env *engine.Env, id string) (c *controller, leave func(), err error) {
	lock, err := lockRun(ctx, env, id)
	if err != nil {
		return nil, nil, err
	}
	if c, err = reopen(env, id); err != nil {
		_ = lock.Close() // err is the one to report
		return nil, nil, err
	}
	return c, func() {
		defer lock.Close()
		c.close()
	}, nil
}

const lockPoll = 100 * time.Millisecond

// lockRun waits a little, because `status` and `logs` take the lock for a moment.
func lockRun(ctx context.Context, env *engine.Env, id string) (io.Closer, error) {
	const tries = 30
	for range tries {
		if lock, err := env.Ledger.TryLock(id); lock != nil || err != nil {
			return lock, err
		}
		if err := clock.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
	return nil, msg.RunIsDriven.With("run", id)
}

// finishCleanup closes a run that has only its cleanup left, so that the next run does not take snipe's timer for the user's.
// If that fails, the next run warns of the timer.
func finishCleanup(ctx context.Context, env *engine.Env, run string) {
	quiet := *env
	quiet.Show, quiet.Commands = func(event.Event) {}, nil
	c, leave, err := takeUp(ctx, &quiet, run)
	if err != nil {
		return
	}
	defer leave()
	if a := c.Attempt(); a != nil && a.CleanupDue {
		_ = c.closeRun(ctx)
	}
}
