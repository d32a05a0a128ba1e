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

// worker runs the job on cards that it has been given, on any kind of machine.
type worker struct {
	*attempt
	limits     limits
	cards      *cards
	login      *login
	sharedHost *sharedHost
	restorer   *restorer
	saver      *saver
	outputs    *outputs
	stalls     *stalls
	// cardsAreFree is called once the job has succeeded, before its last save.
	cardsAreFree func()
	// othersWait reports whether a colleague is queueing for the cards.
	othersWait func(context.Context) bool
}

func newWorker(a *attempt) *worker {
	w := &worker{attempt: a, cards: &cards{attempt: a}, login: &login{a}, outputs: &outputs{attempt: a}, stalls: &stalls{attempt: a}}
	w.cardsAreFree, w.othersWait = func() {}, func(context.Context) bool { return false }
	w.saver = &saver{attempt: a, outputs: w.outputs}
	w.restorer, w.sharedHost = &restorer{a, w.saver}, &sharedHost{a, w.cards}
	return w
}

// work runs the job, again after a failure as often as the spec allows. The end of ctx stops the job.
func (w *worker) work(life, ctx context.Context) *event.Finished {
	ctx, stop := w.withinLimits(ctx)
	defer stop(nil)
	// Each restart leaves a mark, so that a machine that wakes, or a job that is queued again, counts on.
	mark := func(restart int) string { return w.folder.Path("restart-" + strconv.Itoa(restart)) }
	for restart := 1; ; restart++ {
		if protocol.Exists(mark(restart)) {
			continue
		}
		result, ran := w.workOnce(life, ctx, stop)
		again := result.Ending == event.Exited && result.ExitCode != 0 && restart <= w.spec.Restarts
		if ran && !again {
			w.recordExit(life, result)
		}
		if ran {
			w.saver.saveWhatIsLeft(life, result)
		}
		if !again || result.Problem != nil || life.Err() != nil {
			return result
		}
		_ = protocol.Create(mark(restart)) // without the mark, a later runner allows one restart more
		_ = os.Remove(w.folder.Path(progressFile))
		w.events.Warn(msg.RestartingJob.With("status", result.ExitCode, "restart", restart, "restarts", w.spec.Restarts))
		w.spec.Resume.Again = true
	}
}

// recordExit records that the job has ended, before the last save. A machine that goes off during
// that save, as it does when the job ends in `shutdown`, must not have its job taken for unfinished.
func (w *worker) recordExit(ctx context.Context, result *event.Finished) {
	if result.GoesOn() || !w.saver.hasLastSave() {
		return
	}
	early := *result
	early.Problem, early.HoldUntil = msg.CutBeforeSaved.With("instance", w.spec.Instance, "run", w.spec.Origin.RunID), time.Time{}
	w.events.Emit(&event.Saving{Result: &early})
	w.retire()
	if w.spec.Batch() != nil {
		_ = os.Remove(w.folder.Path(protocol.SpecFile)) // a scheduler that starts the job again then finds nothing to do
	}
	if notes := w.notes(); notes != nil {
		_ = notes.Put(ctx, "result", w.events.Stamp(&early)) // the save meets the same trouble
	}
	w.storeLog(ctx, true)
}

// workOnce restores and runs the job, and reports whether its command began.
func (w *worker) workOnce(life, ctx context.Context, stop context.CancelCauseFunc) (_ *event.Finished, ran bool) {
	adopted := w.readProgress()
	if adopted == nil && w.done() {
		w.events.Notice(msg.DoneFileFound.With("path", w.spec.DoneFile))
		return &event.Finished{Ending: event.Exited}, false
	}
	running, ended := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watch := func() { watcher.Go(func() { w.cards.watchForIdleness(running, stop) }) }
	var status int
	var err error
	began := w.Now()
	if adopted != nil {
		began, ran = adopted.Began, true
		status, err = w.adopt(life, ctx, *adopted, watch)
	} else {
		status, err = w.run(life, ctx, func() {
			began, ran = w.Now(), true
			watch()
		})
	}
	ended()
	watcher.Wait()
	if ran && status == 0 && err == nil {
		w.cardsAreFree()
	}
	result := w.judge(ctx, exit{status: status, err: err, ran: ran, took: w.Now().Sub(began)})
	if ran {
		result.Metrics = w.finalMetrics()
	}
	return result, ran
}

// exit is how one start of the job has ended. ran is set if its command began.
type exit struct {
	status int
	err    error
	ran    bool
	took   time.Duration
}

// judge says what an exit means. ctx is the job's.
func (w *worker) judge(ctx context.Context, e exit) *event.Finished {
	status, err, ran, took := e.status, e.err, e.ran, e.took
	cut := ctx.Err() != nil
	if !cut && w.mayBeSignalled(status) {
		// The scheduler's warning and the user's limits reach only the agent. If one of those comes now, it is not what ended the job.
		cut = clock.Sleep(ctx, signalLag) != nil && !errors.Is(context.Cause(ctx), errTimeLimit) && limitOf(ctx) == nil
	}

	result := &event.Finished{Ending: event.Exited, ExitCode: status, Seconds: event.SecondsOf(took), Prepared: w.spec.Prepares}
	if errors.Is(err, jobshell.ErrStatusUnknown) {
		result.StatusUnknown, err = true, nil
	}
	switch {
	case errors.Is(err, jobshell.ErrSignalled):
		result.Ending = event.Interrupted
	case ran && w.done() && (cut || status != 0):
		w.events.Notice(msg.DoneFileFound.With("path", w.spec.DoneFile))
		result.ExitCode = 0
	case cut: // even if the job answered the signal with status 0, its work is not done
		w.cutShort(ctx, result)
	case err != nil:
		result.Ending, result.Problem = event.NotStarted, msg.From(err)
		result.ExitCode = result.Problem.Status()
	case !ran:
		result.Ending, result.ExitCode = event.SetupFailed, max(status, 1)
		w.noteFailure(result, true)
	case status != 0:
		w.noteFailure(result, took < atOnce)
	}
	return result
}

// mayBeSignalled reports whether a job that ended so may only have been quicker than the agent to hear of its eviction.
func (w *worker) mayBeSignalled(status int) bool {
	evictable, killedOnRental := w.spec.Batch() != nil || w.spec.Spot, w.spec.Shared == nil && status > 128
	return evictable || killedOnRental
}

func (w *worker) done() bool {
	return w.spec.DoneFile != "" && protocol.Exists(protocol.Resolve(w.Home, w.spec.Dir, w.spec.DoneFile))
}

func (w *worker) noteFailure(result *event.Finished, early bool) {
	// A launcher such as torchrun prints a long report after the error itself.
	end, _, _ := w.folder.Log().Tail(16 << 10) // after an error, use whatever was read
	result.Tail, result.Cause = w.tail(string(end)), likelyCause(result.ExitCode, string(end))
	wouldStop := w.spec.Stoppable && !w.spec.Keep && !w.spec.Foreign
	if early && wouldStop && w.spec.Hold > 0 {
		result.HoldUntil = w.Now().Add(w.spec.Hold)
	}
}

// cutShort records why the job's context ended.
func (w *worker) cutShort(ctx context.Context, result *event.Finished) {
	switch {
	case w.folder.Asked(protocol.Stop):
		result.Ending, result.ExitCode = event.Interrupted, msg.StatusInterrupted
	case limitOf(ctx) != nil:
		result.Ending, result.ExitCode, result.Limit = event.Limited, msg.StatusGaveUp, limitOf(ctx)
	case w.folder.Asked(protocol.Move):
		result.Ending, result.ExitCode = event.Moved, msg.StatusInterrupted
	case errors.Is(context.Cause(ctx), errTimeLimit):
		result.Ending, result.ExitCode = event.TimeLimit, msg.StatusGaveUp
	default:
		result.Ending, result.ExitCode = event.Terminated, msg.StatusFailed
	}
}
