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
	// errandTimeout is how long a machine that was started for a fetch waits after the controller's last sign.
	errandTimeout = 3 * time.Minute
	// linger lets someone who only watches read the end before the machine goes.
	linger = 2 * time.Second
)

var errGivenUp = errors.New("the run has gone on without this machine")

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
	a, err := newAgent(system, f, spec, log)
	if err != nil {
		return err
	}
	a.earlier, a.limits = f.Siblings(), limits{folder: f, own: spec.Limits.Deadline(system.Now())}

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
	if err := a.signOn(woken); err != nil && before.Since.IsZero() {
		return err
	}
	return a.serve(ctx, func(life, jobCtx context.Context) error {
		end, goesOn := guard.End{}, true
		if undecided {
			end, goesOn = a.wake(life, before, woken)
		}
		if goesOn {
			end = a.attendWhileWanted(life, jobCtx)
		}
		return a.leave(life, end)
	})
}

// signOn shows that a runner has started in this boot.
func (a *agent) signOn(woken bool) error {
	var errs []error
	if woken { // without this mark, only the store can give the key
		errs = append(errs, protocol.Create(a.folder.Path(protocol.WantsKeyFile)))
	}
	if a.spec.Wakes {
		errs = append(errs, atomicfile.Write(a.folder.Path(protocol.BootFile), []byte(a.Boot)))
	}
	return errors.Join(append(errs, protocol.Touch(a.folder.Path(protocol.HeartbeatFile), a.Now()))...)
}

func (a *agent) guard() guard.Client {
	return guard.Client{System: a.System, Folder: a.folder, Key: a.spec.Key}
}

// leave hands the machine back to the guard.
func (a *agent) leave(ctx context.Context, end guard.End) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a.retire()
	err := a.guard().End(ctx, end)
	if err != nil && ctx.Err() == nil {
		a.folder.DropSpec() // from which the guard learns that the job is over
	}
	return err
}

// attendWhileWanted is attend, unless the store says that the run has given the machine up.
func (a *agent) attendWhileWanted(life, jobCtx context.Context) guard.End {
	life, giveUp := context.WithCancelCause(life)
	defer giveUp(nil)
	jobCtx, stopJob := context.WithCancel(jobCtx)
	defer stopJob()
	a.background.Go(func() {
		if a.keepInTouch(life) {
			giveUp(errGivenUp)
			stopJob()
		}
	})
	end := a.attend(life, jobCtx)
	if errors.Is(context.Cause(life), errGivenUp) {
		return guard.End{Fate: guard.Stop, At: a.Now(), Reason: msg.MovedOn.With("instance", a.spec.Instance), Final: true}
	}
	return end
}

// attend sees the job through, from wherever an earlier runner of this boot has left off.
func (a *agent) attend(life, jobCtx context.Context) guard.End {
	if a.spec.Errand {
		return a.attendErrand(jobCtx)
	}
	verified, last := a.catchUp()
	if last != nil {
		return a.conclude(life, *last)
	}
	if !verified {
		if err := a.verify(life); err != nil {
			a.retire()
			return a.conclude(life, a.events.Emit(&event.Rejected{Instance: a.spec.Instance, Reason: msg.CardsUnfit.With("detail", err)}))
		}
	}

	result := &event.Finished{Ending: event.NotStarted, ExitCode: msg.StatusFailed}
	err := a.awaitGo(jobCtx, goTimeout)
	switch {
	case a.readProgress() != nil, err == nil && a.spec.HasJob():
		result = a.work(life, jobCtx)
	case err == nil:
		return guard.End{Fate: guard.Hold}
	case jobCtx.Err() == nil:
		result.Problem = msg.From(err)
	default:
		a.cutShort(jobCtx, result)
	}
	if result.Ending == event.Terminated && a.spec.Spot && life.Err() == nil {
		// If the machine is being taken away, the job is not over: it goes on when that wakes.
		a.events.Warn(msg.Signalled.With("instance", a.spec.Instance))
		_ = clock.Sleep(life, guard.ShutdownTime)
	}
	if life.Err() != nil {
		return guard.End{}
	}
	a.holdIfInUse(life, result)
	return a.conclude(life, a.finish(life, result))
}

// attendErrand keeps the machine on for as long as the controller reads its disk. No go ever comes.
func (a *agent) attendErrand(ctx context.Context) guard.End {
	a.retire() // there is nothing to go on with after a wake
	_ = a.awaitGo(ctx, errandTimeout)
	end := guard.End{Fate: guard.Stop, At: a.Now(), Final: true}
	if a.folder.Asked(protocol.Stop) {
		end.At = end.At.Add(guard.HandoverGrace)
	}
	return end
}

// catchUp learns from the events what earlier runners have done in this boot. last is the event that ended the attempt, if any.
func (a *agent) catchUp() (verified bool, last *event.Event) {
	for _, r := range a.folder.Records() {
		switch body := r.Event.Body.(type) {
		case *event.Woke:
			verified, last = false, nil
			a.spec.Resume.Again = a.folder.Asked(protocol.Go)
		case *event.Verified:
			verified, a.cards, a.devices = true, body.Cards, body.Devices
		case *event.Started:
			a.spec.Resume.Again = true
		case *event.Rejected, *event.Finished:
			last = &r.Event
		}
	}
	return verified, last
}
