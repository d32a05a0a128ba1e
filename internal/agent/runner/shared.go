package runner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// sharedGoPatience is short, because the cards are kept from others meanwhile.
	sharedGoPatience = 2 * time.Minute
	// sharedHandover bounds the wait for a controller that seems to be there.
	sharedHandover = 15 * time.Second
)

var errTimeLimit = errors.New("time limit")

// ExitError carries the job's status out of a batch job, so that the scheduler's records are true.
type ExitError int

func (e ExitError) Error() string { return "the job ended with status " + strconv.Itoa(int(e)) }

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
	if err == nil && !batch { // its secrets are to end with this process
		err = os.Remove(f.Path(protocol.SpecFile))
	}
	if err != nil {
		return err
	}
	a, err := newAgent(system, f, spec, log)
	if err != nil {
		return err
	}
	err = errors.Join(a.openStore(), protocol.Touch(f.Path(protocol.HeartbeatFile), a.Now()))
	if err != nil {
		return err
	}
	return a.serve(ctx, a.attendShared)
}

// attendShared is the runner's life on a machine that is not rented. It never stops the machine.
func (a *agent) attendShared(life, ctx context.Context) error {
	var telling sync.WaitGroup
	defer telling.Wait()
	batch, first := a.spec.Batch(), a.spec.Origin.Attempt
	if batch != nil {
		var cancel context.CancelFunc
		ctx, cancel = a.untilWarned(ctx, batch)
		defer cancel()
	}
	for {
		// An attempt that was given its cards leaves a mark, which outlasts this process.
		left := a.spec.Limits
		for a.spec.Origin.Attempt = first; protocol.Exists(a.attemptMark()); a.spec.Origin.Attempt++ {
			a.spec.Resume.Again, left = true, left.After(timeUsed(a.attemptMark()))
		}
		result := a.takeTurn(life, ctx, left, &telling)
		if result == nil {
			if !a.attended() && a.folder.Asked(protocol.Go) && errors.Is(context.Cause(ctx), errTimeLimit) {
				a.requeue(life)
			}
			return nil
		}
		if again := a.endTurn(life, result); batch == nil && again {
			continue
		}
		if batch == nil || result.ExitCode == 0 {
			return nil
		}
		return ExitError(result.ExitCode)
	}
}

// endTurn reports an attempt's end, and whether the job is to have another.
func (a *agent) endTurn(ctx context.Context, result *event.Finished) (again bool) {
	batch := a.spec.Batch()
	again = result.Ending == event.TimeLimit || batch != nil && result.Ending == event.Terminated
if !again {
		_ = os.Remove(a.folder.Path(protocol.SpecFile)) // only a batch job still has one
	}
	requeues := batch != nil && batch.Requeue != "" && result.Ending == event.TimeLimit
	var note *msg.Message
	if again && batch != nil && !requeues {
		note = msg.NeedsResume.With("run", a.spec.Origin.Name)
	}
	if alone := a.report(ctx, a.events.Emit(result), note); alone && requeues {
		a.requeue(ctx)
	}
	return again
}

func (a *agent) requeue(ctx context.Context) {
	if batch := a.spec.Batch(); batch != nil && batch.Requeue != "" {
		if err := a.Shell(ctx, batch.Requeue); err != nil {
			a.log.Error("cannot requeue the job", "error", err)
		}
	}
}

func (a *agent) attemptMark() string {
	return a.folder.Path("attempt-" + strconv.Itoa(a.spec.Origin.Attempt))
}

// untilWarned returns a context that ends shortly before the batch job's time does.
func (a *agent) untilWarned(parent context.Context, batch *protocol.Batch) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	var due <-chan time.Time
	if !batch.Warns && batch.Time > 0 {
		due = time.After(batch.Time - batch.Warning)
	}
	go func() {
		select {
		case <-a.Warned:
		case <-due:
		case <-ctx.Done():
		}
		cancel(errTimeLimit)
	}()
	return ctx, func() { cancel(nil) }
}

// takeTurn waits for cards and works on them. It returns nil if no job was begun.
func (a *agent) takeTurn(life, ctx context.Context, left protocol.Limits, telling *sync.WaitGroup) *event.Finished {
	claim, err := a.takeCards(ctx)
	if err == nil {
		defer claim.Release()
		a.cards, a.devices = claim.Cards, claim.Devices
		verified := &event.Verified{Reading: claim.Reading, Devices: claim.Devices, Host: a.Hostname}
		_ = protocol.Create(a.attemptMark()) // else the next attempt has this one's number
		left.Until.Left = a.spec.Shared.StopAt.Sub(a.Now())
		a.limits = limits{own: left.Deadline(a.Now())}
		defer a.markTimeUsed(a.Now())
		a.announce(telling, verified, verified.Acquired(a.spec.Shared.Account))
		err = a.awaitGo(ctx, sharedGoPatience)
	}
	if err != nil {
		if ctx.Err() == nil {
			a.announce(telling, &event.Rejected{Instance: a.Hostname, Reason: msg.From(err)}, &event.GaveUp{Message: msg.From(err)})
		}
		return nil
	}

	ctx, cancel := context.WithCancelCause(ctx)
	var tending sync.WaitGroup
	defer tending.Wait()
	defer cancel(nil)
	tending.Go(func() { claim.Tend(ctx) })
	if !a.spec.HasJob() {
		_ = clock.Sleep(ctx, a.spec.Hold) // by then its owner's own use shows
		return nil
	}
	if policy := claim.Policy; policy.MaxRun > 0 && a.spec.Batch() == nil {
		tending.Go(func() {
			if clock.Sleep(ctx, policy.MaxRun-policy.Warn) == nil {
				warning := &event.Warning{Message: msg.RunLimitNear.With("host", a.Hostname, "limit", policy.MaxRun, "left", policy.Warn)}
				a.announce(telling, warning, warning)
if clock.Sleep(ctx, policy.Warn) == nil {
					cancel(errTimeLimit)
				}
			}
		})
	}
	return a.work(life, ctx)
}

// takeCards takes what the scheduler assigned, or else queues for idle cards.
func (a *agent) takeCards(ctx context.Context) (*lab.Claim, error) {
	shared := a.spec.Shared
	if devices := a.Getenv("CUDA_VISIBLE_DEVICES"); shared.Batch != nil && devices != "" && devices != "NoDevFiles" {
		return &lab.Claim{Reading: a.describe(ctx, devices), Devices: devices}, nil
	}
	wait := lab.Wait{Label: a.spec.Origin.Name, Want: shared.Want, Changed: func(s lab.Standing) {
		a.events.Emit(&event.Waiting{Account: shared.Account, Host: a.Hostname, Idle: s.Idle, Need: shared.Want.Min, Ahead: s.Ahead, Reason: s.Trouble})
	}}
	if !a.spec.Resume.Again {
		wait.MaxLooks, wait.Deadline = shared.MaxLooks, shared.Deadline
		return a.Lab.Take(ctx, wait)
	}
	wait.Deadline = shared.StopAt
if len(a.cards) > 0 { // sharded state resumes only on as many cards
		wait.Min, wait.Max = len(a.cards), len(a.cards)
	}
	claim, err := a.Lab.Take(ctx, wait)
	if msg.TimedOut.Is(err) {
		err = msg.UntilPassed.With("limit", a.spec.Limits.Until.Reason)
	}
	return claim, err
}

// describe returns what can be read of assigned cards. They are the scheduler's to vouch for.
func (a *agent) describe(ctx context.Context, devices string) gpu.Reading {
	reading, _ := a.Lab.Read(ctx, false) // then nothing is known of them
	names := strings.Split(devices, ",")
	// Where a job is confined to its cards, they are all that it sees, under new numbers.
	if len(reading.Cards) != len(names) {
		reading.Cards = slices.DeleteFunc(reading.Cards, func(card gpu.Card) bool {
			return !slices.Contains(names, strconv.Itoa(card.Index)) && !slices.Contains(names, card.UUID)
		})
	}
	for _, card := range reading.Cards {
		if card.Fault != "" {
			a.events.Warn(msg.AssignedCardFaulty.With("index", card.Index, "detail", card.Fault))
		}
	}
	return reading
}

// announce records an event, and tells the chat the news if no controller is there to do so.
func (a *agent) announce(telling *sync.WaitGroup, body, news event.Body) {
	alone, e := !a.attended() && a.folder.Asked(protocol.Go), a.events.Stamp(news)
	a.events.Write(protocol.Record{Event: a.events.Stamp(body), Told: alone})
	if alone {
		telling.Go(func() { a.events.Tell(e) })
	}
}

// report leaves the news of an attempt's end to the controller, or tells the chat itself. A compute node
// may have no internet, so the handover is taken only once that has worked.
func (a *agent) report(ctx context.Context, e event.Event, note *msg.Message) (alone bool) {
	ctx, cancel := context.WithTimeout(ctx, sharedHandover)
	defer cancel()
	for pace := poll.NewPace(); !a.folder.Asked(a.handover()); {
		if !a.attended() || pace.Wait(ctx) != nil {
			if a.events.Tell(e, note) {
				_, _ = a.folder.Ask(a.handover()) // else it is told twice
			}
			return true
		}
	}
	return false
}
