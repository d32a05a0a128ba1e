package runner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// maintenanceTimeout is how long a machine that was started for a fetch waits after the controller's last sign.
	maintenanceTimeout = 3 * time.Minute
	// linger lets someone who only watches read the end before the machine goes.
	linger = 2 * time.Second
)

var errGivenUp = errors.New("the run has gone on without this machine")

// rental is a runner on a rented machine.
type rental struct {
	*attempt
	worker *worker
	// keyDeposited is when the URL in the spec on the disk was last renewed.
	keyDeposited time.Time
	// earlier are the attempts that this machine had seen when the runner started.
	earlier []protocol.Folder
	// spared is set if the machine was in use when the job ended.
	spared bool
}

// OnRental is the runner of a job on a rented machine, which the guard starts: for the first time, after the machine
// has woken, or in place of one that has died. key is nil after a wake. The end of ctx is a request to stop the job.
func OnRental(ctx context.Context, system host.System, f protocol.Folder, key []byte, log *slog.Logger) error {
	lock := f.Lock()
	defer lock.Close()
	if !protocol.TakeLock(system.Life(), lock) {
		return nil
	}
	spec, err := f.ReadAnySpec()
	if err != nil {
		return err
	}
	a, err := newAttempt(system, f, spec, log)
	if err != nil {
		return err
	}
	r := &rental{attempt: a, worker: newWorker(a), earlier: f.Siblings()}
	r.worker.limits = limits{folder: f, own: spec.Limits.Deadline(system.Now())}

	before, woken := f.LastSleep(), f.Asleep(system.Boot)
	undecided := woken || protocol.Exists(f.Path(protocol.WantsKeyFile))
	if len(key) > 0 {
		err = errors.Join(a.spec.Unseal(key), a.openStore())
	} else if !undecided && spec.Sealed.Needed {
		err = errors.New("the key to the job's secrets is lost")
	}
	if err != nil {
		return err
	}
	// A job that has begun before goes on even if the disk is full.
	err = r.signOn(woken)
	if err != nil && before.Since.IsZero() {
		return err
	}
	return a.serve(ctx, func(life, jobCtx context.Context) error {
		end, goesOn := guard.End{}, true
		if undecided {
			end, goesOn = r.wake(life, before, woken)
		}
		if goesOn {
			end = r.attendWhileWanted(life, jobCtx)
		}
		return r.leave(life, end)
	})
}

// signOn shows that a runner has started in this boot.
func (r *rental) signOn(woken bool) error {
	var errs []error
	if woken { // without this mark, only the store can give the key
		errs = append(errs, protocol.Create(r.folder.Path(protocol.WantsKeyFile)))
	}
	if r.spec.Wakes {
		errs = append(errs, atomicfile.Write(r.folder.Path(protocol.BootFile), []byte(r.Boot)))
	}
	return errors.Join(append(errs, protocol.Touch(r.folder.Path(protocol.HeartbeatFile), r.Now()))...)
}

func (r *rental) guard() guard.Client {
	return guard.Client{System: r.System, Folder: r.folder, Key: r.spec.Key}
}

// leave hands the machine back to the guard.
func (r *rental) leave(ctx context.Context, end guard.End) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.retire()
	err := r.guard().End(ctx, end)
	if err != nil && ctx.Err() == nil {
		r.folder.DropSpec() // the guard sees from the missing spec that the job is over
	}
	return err
}

// attendWhileWanted is attend, unless the store says that the run has given the machine up.
func (r *rental) attendWhileWanted(life, jobCtx context.Context) guard.End {
	life, giveUp := context.WithCancelCause(life)
	defer giveUp(nil)
	jobCtx, stopJob := context.WithCancel(jobCtx)
	defer stopJob()
	r.background.Go(func() {
		if r.keepInTouch(life) {
			giveUp(errGivenUp)
			stopJob()
		}
	})
	end := r.attend(life, jobCtx)
	if errors.Is(context.Cause(life), errGivenUp) {
		return guard.End{Fate: guard.Stop, At: r.Now(), Reason: msg.MovedOn.With("instance", r.spec.Instance), Final: true}
	}
	return end
}

// attend sees the job through, from wherever an earlier runner of this boot has left off.
func (r *rental) attend(life, jobCtx context.Context) guard.End {
	if r.spec.Maintenance {
		return r.attendMaintenance(jobCtx)
	}
	verified, last := r.catchUp()
	if last != nil {
		return r.conclude(life, *last)
	}
	awaitStart := func(ctx context.Context) error { return r.awaitGo(ctx, goTimeout) }
	switch {
	case verified:
	case r.spec.Queue != nil:
		awaitStart = r.awaitTurn
	default:
		if err := r.worker.cards.verify(life); err != nil {
			r.retire()
			return r.conclude(life, r.events.Emit(&event.Rejected{Instance: r.spec.Instance, Reason: msg.CardsUnfit.With("detail", err)}))
		}
	}

	result := &event.Finished{Ending: event.NotStarted, ExitCode: msg.StatusFailed}
	err := awaitStart(jobCtx)
	switch {
	case r.worker.readProgress() != nil, err == nil && r.spec.HasJob():
		result = workloadOf(r.worker).work(life, jobCtx)
	case err == nil:
		return guard.End{Fate: guard.Hold}
	case jobCtx.Err() == nil:
		result.Problem = msg.From(err)
	default:
		r.worker.cutShort(jobCtx, result)
	}
	if result.Ending == event.Terminated && r.spec.Spot && life.Err() == nil {
		// If the machine is being taken away, the job is not over: it goes on when that wakes.
		r.events.Warn(msg.Signalled.With("instance", r.spec.Instance))
		_ = clock.Sleep(life, guard.ShutdownTime)
	}
	if life.Err() != nil {
		return guard.End{}
	}
	r.holdIfAsked(result)
	r.holdIfInUse(life, result)
	return r.conclude(life, r.finish(life, result))
}

// attendMaintenance keeps the machine on for as long as the controller reads its disk. No go ever comes.
func (r *rental) attendMaintenance(ctx context.Context) guard.End {
	r.retire() // there is nothing to go on with after a wake
	_ = r.awaitGo(ctx, maintenanceTimeout)
	end := guard.End{Fate: guard.Stop, At: r.Now(), Final: true}
	if r.folder.Asked(protocol.Stop) {
		end.At = end.At.Add(guard.HandoverGrace)
	}
	return end
}

// catchUp learns from the events what earlier runners have done in this boot. last is the event that ended the attempt, if any.
func (r *rental) catchUp() (verified bool, last *event.Event) {
	for _, record := range r.folder.Records() {
		switch body := record.Event.Body.(type) {
		case *event.Woke:
			verified, last = false, nil
			r.spec.Resume.Again = r.folder.Asked(protocol.Go)
		case *event.Verified:
			verified, r.worker.cards.given, r.worker.cards.devices = true, body.Cards, body.Devices
		case *event.Started:
			r.spec.Resume.Again = true
		case *event.Rejected, *event.Finished:
			last = &record.Event
		}
	}
	return verified, last
}
