package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// stepFunc is one step of the life cycle. It blocks until the records have moved on.
type stepFunc func(context.Context) error

// supervisor drives a pool of one run: it gets a lease, gives the run an attempt on it, and gives the lease back.
type supervisor struct {
	*session
	hunter   *market.Hunter
	steering *steering
	// held is the placement of the latest lease. It is nil until this process first needs it.
	held placement
	// warm is set while the run is about to begin on a machine that is on already.
	warm *warmStart
	// leaving is set once this process has been asked to leave the run to a later one.
	leaving  bool
	letSleep func()
}

func newSupervisor(s *session) *supervisor {
	sup := &supervisor{session: s, hunter: market.NewHunter(s.accounts), letSleep: func() {}}
	sup.steering = &steering{policy: &policy{session: s, hunter: sup.hunter}}
	s.accounts.Owner = owner{sup}
	return sup
}

func (s *supervisor) close() {
	s.dropWarm()
	if s.held != nil {
		s.held.letGo()
	}
	s.letSleep()
	s.session.close()
}

// placement returns the pool's side of the latest lease, which there must be.
func (s *supervisor) placement() placement {
	if l := s.run.Pool.Lease(); s.held == nil || s.held.holding().lease != l {
		s.hold(l, false)
	}
	return s.held
}

// hold takes a lease up. ordered is set if this process has made its order.
func (s *supervisor) hold(l *model.Lease, ordered bool) {
	if s.held != nil {
		s.held.letGo()
	}
	h := &holding{session: s.session, lease: l, attempt: s.run.AttemptOn(l), contact: &lease.Contact{Ordered: ordered}}
	switch {
	case l.Ownership == model.Guest:
		s.held = guest{newRented(s, h)}
	case l.Rented():
		s.held = newRented(s, h)
	default:
		s.held = newShared(s, h)
	}
}

// rented returns the latest lease's placement if that is on a market, and otherwise nil.
func (s *supervisor) rented() *rented {
	if s.run.Pool.Lease() == nil {
		return nil
	}
	if r, ok := s.placement().(onMarket); ok {
		return r.rentedPart()
	}
	return nil
}

// drive takes steps until the run is over or has to be left, and returns the exit status.
func (s *supervisor) drive(ctx context.Context) int {
	if s.config.KeepAwake() && s.hasRemotePlace() && !s.jobCanDoWithoutUs() {
		s.letSleep = sync.OnceFunc(s.env.KeepAwake())
	}
	for {
		next := s.nextStep()
		if next == nil {
			return s.run.Outcome.Status
		}
		if s.run.Live() != nil || s.run.Outcome != nil {
			s.places.WithdrawOthers(ctx, s.places.Of(s.run.Live()))
		}
		err := s.take(ctx, s.whileNeeded(next))
		detach, detaches := errors.AsType[step.Detach](err)
		switch {
		case err == nil:
		case detaches:
			return detach.Status
		case ctx.Err() != nil:
			return msg.StatusInterrupted
		case errors.Is(err, errExtensionAsked):
			s.answerExtension(ctx)
		case errors.Is(err, errStopRequested):
			s.run.StopRequested = true
		case s.places.Committed() != nil && s.run.Outcome == nil && msg.From(err).Status() != msg.StatusGaveUp:
			// Its job may be in good health, so trouble at this end is no reason to stop it.
			s.log.Warn(msg.From(err))
			_ = s.detach(ctx, msg.StatusFailed) // it returns that status
			return msg.StatusFailed
		default:
			s.fail(err)
		}
	}
}

// take takes one step, and deals with a machine that it finds gone, a token that is refused, and a command that cuts it short.
func (s *supervisor) take(ctx context.Context, next stepFunc) error {
	err := s.interruptible(ctx, func(ctx context.Context) error { return s.survive(ctx, next(ctx)) })
	if s.held != nil && s.held.holding().lease.State == model.Closed {
		s.held.letGo()
	}
	if cut, ok := errors.AsType[interruption](err); ok {
		err = s.obey(ctx, cut.Command)
	}
	return cmp.Or(err, s.log.Fault())
}

func (s *supervisor) survive(ctx context.Context, err error) error {
	if off, ok := errors.AsType[step.MachineOff](err); ok {
		return s.placement().(onMarket).foundOff(ctx, off.Instance) //nolint:forcetypeassert // only a market shows a machine as off
	}
	if silent, ok := errors.AsType[step.MachineSilent](err); ok {
		s.rented().recovery().foundSilent(ctx, silent)
		return nil
	}
	if s.hunter.AwaitsToken(err) && s.places.Committed() == nil {
		return s.hunter.AwaitToken(ctx, err)
	}
	return err
}

// nextStep returns nil when nothing is left to do.
func (s *supervisor) nextStep() stepFunc {
	run := s.run
	switch live := run.Live() != nil; {
	case run.Pool.HasPendingOrder():
		return s.hunter.Orders().Reconcile
	case !live && run.Pool.State == model.PoolClosed:
		return nil
	case !live && run.Pool.State == model.PoolDraining:
		return s.closePool
	// Clean up after the last lease before getting another, because closePool cleans up only after the latest.
	case !live && run.Pool.Lease() != nil && run.Pool.Lease().CleanupDue:
		return s.rented().cleanUp
	// A ticket that was told to go may be at work already.
	case run.StopRequested && (!live || run.BeforeJob()) && s.places.Committed() == nil:
		return s.abort
	case s.placeWithoutShell() != nil:
		return s.giveUpThisComputer
	case s.mayLeaveNow():
		return s.leave
	case live:
		return s.placement().next()
	case s.hasHadItsMachine():
		return s.retireHolder
	case s.warm != nil:
		return s.startWarm
	case s.isGuest():
		return s.needsMachine
	case run.Job.HasDeadline():
		return s.steering.hunt
	}
	return contest{s}.hold
}

// jobCanDoWithoutUs reports whether a job is running that needs this process neither for another machine nor to end its bill.
func (s *supervisor) jobCanDoWithoutUs() bool {
	return s.run.At(model.Running) && !s.mayChangeMachine() && s.run.Live().SelfStopping
}

// mayChangeMachine reports whether the live job may well need another machine, which only a running snipe can get it.
func (s *supervisor) mayChangeMachine() bool {
	return s.run.Live().Preemptible() || s.run.Job.HasDeadline()
}

// abort ends, at the user's wish, a run whose job has not begun.
func (s *supervisor) abort(ctx context.Context) error {
	s.log.Conclude(interrupted())
	if l := s.run.Live(); l != nil {
		// Best effort: if the agent does not get this, it times out waiting for its files.
		if client, connected := s.placement().holding().keeper.Client(); connected && l.Rented() && (!l.MayStop() || l.TakesOver != "") {
			_ = client.Ask(ctx, protocol.Stop)
			_, _ = client.TakeOver(ctx, s.run.Attempt().Number)
		}
		s.log.MoveLease(model.Stopping)
		if s.run.Job.Trials != nil && l.Rented() { // a sweep that no longer needs a machine must not leave a disk that bills
			l.Delete, _ = s.rented().disks().mayDelete(ctx, l.Instance, neverUsed)
		}
	}
	s.log.Notice(s.run.Outcome.Reason)
	return nil
}

// closePool is the last step.
func (s *supervisor) closePool(ctx context.Context) error {
	s.places.AwaitWithdrawals()
	if s.places.Committed() != nil { // its job may run, or start, with nobody watching
		s.log.Emit(&event.Error{Message: msg.StopIncomplete.With("run", s.run.Name)})
		return step.Detach{Status: cmp.Or(s.run.Outcome.Status, msg.StatusFailed)}
	}
	if l := s.run.Pool.Lease(); l != nil && l.CleanupDue {
		if err := s.rented().cleanUp(ctx); err != nil {
			return err
		}
	}
	s.accounts.Leaks().CheckAtTheEnd(ctx)
	namesakes{s.session}.retireReplaced(ctx)
	s.markClosed()
	return nil
}

// detach leaves the job, or the ticket that will run it, to the agent.
func (s *supervisor) detach(ctx context.Context, status int) error {
	if s.run.Live() != nil {
		s.placement().detach(ctx)
	} else {
		place := s.places.Committed()
		client, connected := place.Connected()
		detachFrom(ctx, s.session, place, client, connected)
	}
	return step.Detach{Status: status}
}
