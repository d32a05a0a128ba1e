package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// interruption is a command that has cut a step short.
type interruption struct{ engine.Command }

func (interruption) Error() string { return "interrupted" }
func (interruption) Unwrap() error { return msg.Interrupted.With() }

var (
	errStopRequested  = errors.New("stop requested")
	errExtensionAsked = errors.New("extension asked for")
)

// interruptible runs a step until it ends, a command comes, or another process asks for a stop or an extension.
func (s *session) interruptible(parent context.Context, do stepFunc) error {
	ctx, cancel := context.WithCancelCause(parent)
	ending := s.run.At(model.Ended) || s.run.Live() != nil && s.run.Live().State == model.Stopping
	var poll <-chan time.Time
	if s.log.Recording() && !s.run.StopRequested && !ending {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		poll = ticker.C
	}
	stopRequested := s.env.Ledger.StopFlags().StopWatch(s.run.ID)
	var cause error
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for cause == nil {
			select {
			case <-ctx.Done():
				return
			case command := <-s.env.Commands:
				cause = interruption{command}
			case <-poll:
				if stopRequested() {
					cause = errStopRequested
				} else if s.env.Ledger.Extensions(s.run.ID).Asked() {
					cause = errExtensionAsked
				}
			}
		}
		cancel(cause)
	})
	err := do(ctx)
	cancel(nil)
	watcher.Wait()
	if step.Detaches(err) {
		return err
	}
	return cmp.Or(cause, err)
}

// obey acts on a command. It stops what has not begun, and asks before it stops a job. A second command leaves at once.
func (s *supervisor) obey(ctx context.Context, command engine.Command) error {
	run := s.run
	switch {
	case command == engine.Leave && !s.leaving:
		s.leaving = true
		return nil
	case run.StopRequested, s.leaving:
		s.accounts.WarnOfBill(msg.Interrupted.With())
		return step.Detach{Status: msg.StatusInterrupted}
	case s.canGoOnAlone(command) && !s.stopsAtOnce(command) && !s.userWantsStop(ctx, command):
		return s.interruptible(ctx, func(ctx context.Context) error { return s.detach(ctx, msg.StatusInterrupted) })
	}
	if run.Live() != nil && run.Live().Bills() || run.Pool.HasPendingOrder() {
		s.log.Notice(msg.CleaningUp.With())
	}
	run.StopRequested, s.interruptedBeforeJob = true, run.Live() != nil && run.BeforeJob()
	s.log.CheckWrite(s.env.Ledger.StopFlags().RequestStop(run.ID))
	return nil
}

// stopsAtOnce reports whether a command ends a running job without a question. On a named machine Ctrl-C costs no more than the job.
func (s *supervisor) stopsAtOnce(command engine.Command) bool {
	return s.env.StopOnInterrupt || command == engine.Interrupt && s.run.Job.Machine != ""
}

// userWantsStop asks whether to stop a running job, if someone is there. Another command counts as a no.
func (s *supervisor) userWantsStop(ctx context.Context, command engine.Command) (stop bool) {
	if command != engine.Interrupt || s.env.Confirm == nil || s.run.At(model.Ended) {
		return false
	}
	_ = s.interruptible(ctx, func(ctx context.Context) error {
		stop = s.env.Confirm(ctx, msg.AskStopOrDetach.With())
		return nil
	})
	return stop
}

// canGoOnAlone reports whether a command should leave the job be. Ctrl-C during a first wait ends it,
// but a terminal that closes does not cost a place in the queue.
func (s *supervisor) canGoOnAlone(command engine.Command) bool {
	if s.run.Live() != nil {
		return !s.inForeground() && (s.run.At(model.Running) || s.run.At(model.Ended))
	}
	place := s.places.Committed()
	return place != nil && !place.IsThisComputer() && (command != engine.Interrupt || s.run.LastWorked() != nil)
}

// inForeground reports whether the live job is a child of this process.
func (s *session) inForeground() bool {
	place := s.places.Of(s.run.Live())
	return place != nil && place.IsThisComputer() && s.env.Foreground
}

// mayLeaveNow reports whether this process has been asked to leave, and no machine that is starting or stopping depends on it.
func (s *supervisor) mayLeaveNow() bool {
	run := s.run
	return s.leaving && run.Outcome == nil && !run.StopRequested && (run.Live() == nil || run.At(model.Running))
}

// leave detaches from a job, which its agent carries on, or pauses a hunt.
func (s *supervisor) leave(ctx context.Context) error {
	if s.run.Live() != nil || s.places.Committed() != nil {
		return s.detach(ctx, 0)
	}
	s.places.WithdrawOthers(ctx, nil)
	s.places.AwaitWithdrawals()
	s.log.Notice(msg.HuntPaused.With("run", s.run.Name))
	return step.Detach{}
}

// placeWithoutShell returns this computer's place if the daemon would have to take a new ticket there. A job on this computer
// inherits the environment of the process that queues for it, and only a schedule's job is meant to have the daemon's.
func (s *supervisor) placeWithoutShell() *queue.Place {
	needsUsersShell := s.run.Job.Firing.Schedule == "" && s.run.Job.HasWork()
	seeking := s.run.Pool.MayOrder() && !s.run.StopRequested && s.places.Committed() == nil
	if !s.env.Unattended || !needsUsersShell || !seeking {
		return nil
	}
	places, _ := contest{s}.eligible()
	if at := slices.IndexFunc(places, (*queue.Place).IsThisComputer); at >= 0 {
		return places[at]
	}
	return nil
}

// giveUpThisComputer leaves the run its other places, or ends it.
func (s *supervisor) giveUpThisComputer(context.Context) error {
	place, reason := s.placeWithoutShell(), msg.ShellGone.With()
	if places, withMarket := (contest{s}).eligible(); len(places) == 1 && !withMarket {
		return msg.RunItAgain.With("detail", reason)
	}
	place.Dropped = reason
	s.log.Warn(msg.SharedDropped.With("place", place, "detail", reason))
	return nil
}
