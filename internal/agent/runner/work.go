package runner

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// atOnce is how soon a job must fail for a rented machine to be held for a second try.
	atOnce = 2 * time.Minute
	// signalLag is how much sooner a scheduler's or a market's signal may reach the job than the agent.
	signalLag = time.Second
)

// work runs the job, again after a failure as often as the spec allows. The end of ctx stops the job.
func (a *agent) work(life, ctx context.Context) *event.Finished {
	ctx, stop := a.withinLimits(ctx)
	defer stop(nil)
	// Each restart leaves a mark, so that a machine that wakes, or a job that is queued again, counts on.
	mark := func(restart int) string { return a.folder.Path("restart-" + strconv.Itoa(restart)) }
	for restart := 1; ; restart++ {
		if protocol.Exists(mark(restart)) {
			continue
		}
		result, ran := a.workOnce(life, ctx, stop)
		again := result.Ending == event.Exited && result.ExitCode != 0 && restart <= a.spec.Restarts
		if ran && !again {
			a.recordExit(life, result)
		}
		if ran {
			a.saveWhatIsLeft(life, result)
		}
		if !again || result.Problem != nil || life.Err() != nil {
			return result
		}
		_ = protocol.Create(mark(restart)) // without the mark, a later runner allows one restart more
		_ = os.Remove(a.folder.Path(progressFile))
		a.events.Warn(msg.RestartingJob.With("status", result.ExitCode, "restart", restart, "restarts", a.spec.Restarts))
		a.spec.Resume.Again = true
	}
}

// recordExit records that the job has ended, before the last save. A machine that goes off during
// that save, as it does when the job ends in `shutdown`, must not have its job taken for unfinished.
func (a *agent) recordExit(ctx context.Context, result *event.Finished) {
	goesOn := result.Ending == event.Terminated || result.Ending == event.TimeLimit
	if goesOn || !a.hasLastSave() {
		return
	}
	early := *result
	early.Problem, early.HoldUntil = msg.CutBeforeSaved.With("instance", a.spec.Instance, "run", a.spec.Origin.RunID), time.Time{}
	a.events.Emit(&event.Saving{Result: &early})
	a.retire()
	if a.spec.Batch() != nil {
		_ = os.Remove(a.folder.Path(protocol.SpecFile)) // a scheduler that starts the job again then finds nothing to do
	}
	if notes := a.notes(); notes != nil {
		_ = notes.Put(ctx, "result", a.events.Stamp(&early)) // the save meets the same trouble
	}
	a.storeLog(ctx, true)
}

// workOnce restores and runs the job, and reports whether its command began.
func (a *agent) workOnce(life, ctx context.Context, stop context.CancelCauseFunc) (_ *event.Finished, ran bool) {
	adopted := a.readProgress()
	if adopted == nil && a.done() {
		a.events.Notice(msg.DoneFileFound.With("path", a.spec.DoneFile))
		return &event.Finished{Ending: event.Exited}, false
	}
	running, ended := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watch := func() { watcher.Go(func() { a.watchForIdleness(running, stop) }) }
	var status int
	var err error
	began := a.Now()
	if adopted != nil {
		began, ran = adopted.Began, true
		status, err = a.adopt(life, ctx, *adopted, watch)
	} else {
		status, err = a.run(life, ctx, func() {
			began, ran = a.Now(), true
			watch()
		})
	}
	ended()
	watcher.Wait()
	return a.judge(ctx, exit{status: status, err: err, ran: ran, took: a.Now().Sub(began)}), ran
}

// exit is how one start of the job has ended. ran is set if its command began.
type exit struct {
	status int
	err    error
	ran    bool
	took   time.Duration
}

// judge says what an exit means. ctx is the job's.
func (a *agent) judge(ctx context.Context, e exit) *event.Finished {
	status, err, ran, took := e.status, e.err, e.ran, e.took
	cut := ctx.Err() != nil
	if !cut && a.mayBeSignalled(status) {
		// A warning of the time limit goes to the agent alone, so a later one did not end the job.
		cut = clock.Sleep(ctx, signalLag) != nil && !errors.Is(context.Cause(ctx), errTimeLimit) && limitOf(ctx) == nil
	}

	result := &event.Finished{Ending: event.Exited, ExitCode: status, Seconds: event.SecondsOf(took)}
	if errors.Is(err, jobshell.ErrStatusUnknown) {
		result.StatusUnknown, err = true, nil
	}
	switch {
	case errors.Is(err, jobshell.ErrSignalled):
		result.Ending = event.Interrupted
	case ran && a.done() && (cut || status != 0):
		a.events.Notice(msg.DoneFileFound.With("path", a.spec.DoneFile))
		result.ExitCode = 0
	case cut: // even if the job answered the signal with status 0, its work is not done
		a.cutShort(ctx, result)
	case err != nil:
		result.Ending, result.Problem = event.NotStarted, msg.From(err)
		result.ExitCode = result.Problem.Status()
	case !ran:
		result.Ending, result.ExitCode = event.SetupFailed, max(status, 1)
		a.noteFailure(result, true)
	case status != 0:
		a.noteFailure(result, took < atOnce)
	}
	return result
}

// mayBeSignalled reports whether a job that ended so may only have been quicker than the agent to hear of its eviction.
func (a *agent) mayBeSignalled(status int) bool {
	return a.spec.Batch() != nil || a.spec.Spot || a.spec.Shared == nil && status > 128
}

func (a *agent) done() bool {
	return a.spec.DoneFile != "" && protocol.Exists(protocol.Resolve(a.Home, a.spec.Dir, a.spec.DoneFile))
}

func (a *agent) noteFailure(result *event.Finished, early bool) {
	result.Tail = a.tail()
	wouldStop := a.spec.Stoppable && !a.spec.Keep && !a.spec.Foreign
	if early && wouldStop && a.spec.Hold > 0 {
		result.HoldUntil = a.Now().Add(a.spec.Hold)
	}
}

// cutShort records why the job's context ended.
func (a *agent) cutShort(ctx context.Context, result *event.Finished) {
	switch {
	case a.folder.Asked(protocol.Stop):
		result.Ending, result.ExitCode = event.Interrupted, msg.StatusInterrupted
	case limitOf(ctx) != nil:
		result.Ending, result.ExitCode, result.Limit = event.Limited, msg.StatusGaveUp, limitOf(ctx)
	case a.folder.Asked(protocol.Move):
		result.Ending, result.ExitCode = event.Moved, msg.StatusInterrupted
	case errors.Is(context.Cause(ctx), errTimeLimit):
		result.Ending, result.ExitCode = event.TimeLimit, msg.StatusGaveUp
	default:
		result.Ending, result.ExitCode = event.Terminated, msg.StatusFailed
	}
}
