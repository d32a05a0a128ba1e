package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// sharedGoTimeout is short, because the cards are kept from others meanwhile.
	sharedGoTimeout = 2 * time.Minute
	// sharedHandover bounds the wait for a controller that seems to be there.
	sharedHandover = 15 * time.Second
)

var errTimeLimit = errors.New("time limit")

// ExitError carries the job's status out of a batch job, so that the scheduler's records are true.
type ExitError int

func (e ExitError) Error() string { return "the job ended with status " + strconv.Itoa(int(e)) }

// queued is a runner on a shared server or in a batch job, which takes turns with others.
type queued struct {
	*attempt
	worker   *worker
	workload workload
}

// OnShared is the runner of a job on a shared server, or in a batch job. The end of ctx is a request to stop the job.
func OnShared(ctx context.Context, system host.System, f protocol.Folder, batch bool, log *slog.Logger) error {
	lock := f.Lock()
	defer lock.Close()
	// Locks may not work on a cluster's file system, where the scheduler sees to there being one runner.
	if !batch {
		locked := protocol.TakeLock(ctx, lock)
		if !locked || f.Started() {
			return nil
		}
	}
	spec, err := f.ReadSpec()
	if batch && errors.Is(err, fs.ErrNotExist) {
		return nil // the job is done or withdrawn, and the scheduler has started it all the same
	}
	if err == nil && !batch { // delete the spec, so that its secrets last no longer than this process
		err = os.Remove(f.Path(protocol.SpecFile))
	}
	if err != nil {
		return err
	}
	a, err := newAttempt(system, f, spec, log)
	if err != nil {
		return err
	}
	err = errors.Join(a.openStore(), protocol.Touch(f.Path(protocol.HeartbeatFile), a.Now()))
	if err != nil {
		return err
	}
	q := &queued{attempt: a, worker: newWorker(a)}
	q.workload = workloadOf(q.worker)
	return a.serve(ctx, q.attend)
}

// attend is the runner's life on a machine that is not rented. It never stops the machine.
func (q *queued) attend(life, ctx context.Context) error {
	var telling sync.WaitGroup
	defer telling.Wait()
	batch, first := q.spec.Batch(), q.spec.Origin.Attempt
	if batch != nil {
		var cancel context.CancelFunc
		ctx, cancel = q.untilWarned(ctx, batch)
		defer cancel()
	}
	for {
		// An attempt that was given its cards leaves a mark, which outlasts this process.
		left := q.spec.Limits
		for q.spec.Origin.Attempt = first; protocol.Exists(q.attemptMark()); q.spec.Origin.Attempt++ {
			q.spec.Resume.Again, left = true, left.After(timeUsed(q.attemptMark()))
		}
		result := q.takeTurn(life, ctx, left, &telling)
		if result == nil {
			if !q.attended() && q.folder.Asked(protocol.Go) && errors.Is(context.Cause(ctx), errTimeLimit) {
				q.requeue(life)
			}
			return nil
		}
		q.worker.stalls.judge(result)
		again := q.endTurn(life, result)
		if batch == nil && again {
			continue
		}
		if batch == nil || result.ExitCode == 0 {
			return nil
		}
		return ExitError(result.ExitCode)
	}
}

// endTurn reports an attempt's end, and whether the job is to have another.
func (q *queued) endTurn(ctx context.Context, result *event.Finished) (again bool) {
	batch := q.spec.Batch()
	again = result.Ending == event.TimeLimit || batch != nil && result.Ending == event.Terminated
	if !again {
		_ = os.Remove(q.folder.Path(protocol.SpecFile)) // only a batch job still has one
	}
	requeues := batch != nil && batch.Requeue != "" && result.Ending == event.TimeLimit
	var note *msg.Message
	if again && batch != nil && !requeues {
		note = msg.NeedsResume.With("run", q.spec.Origin.Name)
	}
	isNews := q.spec.Trials == nil || !again || note != nil // a sweep's machine may have a turn for each trial
	alone := q.report(ctx, q.events.Emit(result), isNews, note)
	if alone && requeues {
		q.requeue(ctx)
	}
	return again
}

// requeue puts the batch job back in the queue. If it cannot, nothing else would, so the chat is told.
func (q *queued) requeue(ctx context.Context) {
	news := msg.WaitsForResume.With("run", q.spec.Origin.Name)
	if line := q.spec.Batch().Requeue; line != "" {
		err := q.Shell(ctx, line)
		// A scheduler that requeues the job signals all of its processes, the requeue command among them.
		if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && proc.ExitStatus(exit.ProcessState) > 128 {
			return
		}
		news = msg.RequeueRefused.With("run", q.spec.Origin.Name, "detail", err)
	}
	warning := q.events.Stamp(&event.Warning{Message: news})
	q.events.Write(protocol.Record{Event: warning, Told: q.events.Tell(warning)})
}

func (q *queued) attemptMark() string {
	return q.folder.Path("attempt-" + strconv.Itoa(q.spec.Origin.Attempt))
}

// untilWarned returns a context that ends shortly before the batch job's time does.
func (q *queued) untilWarned(parent context.Context, batch *protocol.Batch) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	var due <-chan time.Time
	if !batch.Warns && batch.Time > 0 {
		due = time.After(batch.Time - batch.Warning)
	}
	go func() {
		select {
		case <-q.Warned:
		case <-due:
		case <-ctx.Done():
		}
		cancel(errTimeLimit)
	}()
	return ctx, func() { cancel(nil) }
}

// takeTurn waits for cards and works on them. It returns nil if no job was begun.
func (q *queued) takeTurn(life, ctx context.Context, left protocol.Limits, telling *sync.WaitGroup) *event.Finished {
	reservation, err := q.takeCardsInTurn(ctx)
	if err == nil {
		defer q.release(life, reservation)
		q.worker.cards.given, q.worker.cards.devices = reservation.Cards, reservation.Devices
		verified := &event.Verified{Reading: reservation.Reading, Devices: reservation.Devices, Host: q.Hostname}
		// Best effort: without the mark, the next attempt gets the same number.
		_ = protocol.Create(q.attemptMark())
		left.Until.Left = q.spec.Shared.StopAt.Sub(q.Now())
		q.worker.limits = limits{own: left.Deadline(q.Now()), extendedIn: q.folder, extended: left.Extended}
		defer q.markTimeUsed(q.Now())
		q.announce(telling, verified, verified.Acquired(q.spec.Shared.Account))
		err = q.awaitGo(ctx, sharedGoTimeout)
	}
	if err != nil {
		if ctx.Err() == nil {
			q.announce(telling, &event.Rejected{Instance: q.Hostname, Reason: msg.From(err)}, &event.GaveUp{Message: msg.From(err)})
		}
		return nil
	}

	ctx, cancel := context.WithCancelCause(ctx)
	var tending sync.WaitGroup
	defer tending.Wait()
	defer cancel(nil)
	tending.Go(func() { reservation.Tend(ctx) })
	if !q.spec.HasJob() {
		_ = clock.Sleep(ctx, q.spec.Hold) // after the hold, the owner's own work on the cards keeps others off them
		return nil
	}
	if policy := reservation.Policy; policy.MaxRun > 0 && q.spec.Batch() == nil {
		tending.Go(func() {
			if clock.Sleep(ctx, policy.MaxRun-policy.Warn) == nil {
				warning := &event.Warning{Message: msg.RunLimitNear.With("host", q.Hostname, "limit", policy.MaxRun, "left", policy.Warn)}
				q.announce(telling, warning, warning)
				if clock.Sleep(ctx, policy.Warn) == nil {
					cancel(errTimeLimit)
				}
			}
		})
	}
	q.worker.othersWait = reservation.OthersWait
	return q.workload.work(life, ctx)
}

// takeCards takes what the scheduler assigned, or else queues for idle cards.
func (q *queued) takeCards(ctx context.Context) (*lab.Reservation, error) {
	shared := q.spec.Shared
	if devices := q.Getenv("CUDA_VISIBLE_DEVICES"); shared.Batch != nil && devices != "" && devices != "NoDevFiles" {
		return &lab.Reservation{Reading: q.worker.cards.describe(ctx, devices), Devices: devices}, nil
	}
	wait := lab.Wait{Label: q.spec.Origin.Name, Want: shared.Want, Changed: func(s lab.Standing) {
		q.events.Emit(&event.Waiting{Account: shared.Account, Host: q.Hostname, Idle: s.Idle, Need: shared.Want.Min, Ahead: s.Ahead, Reason: s.Trouble})
	}}
	if !q.spec.Resume.Again {
		wait.MaxPolls, wait.Deadline = shared.MaxPolls, shared.Deadline
		return q.Lab.Take(ctx, wait)
	}
	wait.Deadline = shared.StopAt
	if len(q.worker.cards.given) > 0 { // sharded state resumes only on as many cards
		wait.Min, wait.Max = len(q.worker.cards.given), len(q.worker.cards.given)
	}
	reservation, err := q.Lab.Take(ctx, wait)
	if msg.TimedOut.Is(err) {
		err = msg.UntilPassed.With("limit", q.spec.Limits.Until.Reason)
	}
	return reservation, err
}

// report leaves the news of an attempt's end to the controller, or tells the chat itself. A compute node
// may have no internet, so the handover is taken only once that has worked.
func (q *queued) report(ctx context.Context, e event.Event, isNews bool, note *msg.Message) (alone bool) {
	ctx, cancel := context.WithTimeout(ctx, sharedHandover)
	defer cancel()
	for pace := poll.NewPace(); !q.folder.Asked(q.handover()); {
		if !q.attended() || pace.Wait(ctx) != nil {
			if isNews && q.events.Tell(e, note) {
				// Best effort: without the handover, the controller tells the chat again.
				_, _ = q.folder.Ask(q.handover())
			}
			return true
		}
	}
	return false
}
