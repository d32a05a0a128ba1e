package pool

import (
	"cmp"
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/provider"
)

// refresher learns what has become of a run that nobody drives, and records that. Its world is read-only,
// so it cannot order, stop or delete anything. It keeps its connection from one refresh to the next.
type refresher struct {
	*session
	// watch is the live rental's, and client its connection. Either may be zero.
	watch  *market.Watch
	client agent.Client
	// guard is what the guard of an idle rental has said, or nil.
	guard *protocol.Report
	// onlyLog is as in [readOnlyView].
	onlyLog bool
}

// readOnlyView refreshes one run from time to time.
type readOnlyView struct {
	env *engine.Env
	r   *refresher
	// onlyLog spares the market a request about a machine whose job's log is all here.
	onlyLog bool
}

func newReadOnlyView(env *engine.Env) *readOnlyView {
	quiet := env.ReadOnly()
	quiet.Show = func(event.Event) {}
	return &readOnlyView{env: quiet}
}

func (v *readOnlyView) close() {
	if v.r != nil {
		v.r.disconnect()
		v.r.close()
	}
}

// refresh brings the ledger up to date, unless a process that drives the run is doing that.
func (v *readOnlyView) refresh(ctx context.Context, id string) (run *model.State, driven bool, err error) {
	lock, err := v.env.Ledger.Files().TryLock(id)
	if lock != nil {
		defer lock.Close()
	}
	run, findErr := v.env.Ledger.Find(id)
	if err = errors.Join(err, findErr); err != nil {
		return nil, false, err
	}
	if lock == nil || !run.Closed.IsZero() {
		return run, lock == nil, nil
	}
	if v.r == nil {
		opened, err := reopenSession(v.env, id)
		if err != nil {
			return run, false, err
		}
		v.r = &refresher{session: opened}
	}
	v.r.load(run)
	v.r.onlyLog = v.onlyLog
	err = v.r.catchUp(ctx)
	if now, findErr := v.env.Ledger.Find(id); findErr == nil { // this has its tickets as they are now
		return now, false, err
	}
	return new(*v.r.run), false, err
}

// load takes the records as another process may have left them.
func (r *refresher) load(run *model.State) {
	run.Job.Private = r.run.Job.Private
	*r.run = *run
	r.places.Load(run.Pool.Tickets)
	switch l := r.run.Live(); {
	case l != nil && r.watch != nil && r.watch.Lease.Number == l.Number:
		r.watch.Lease = l
	case l != nil && l.Rented():
		r.disconnect()
		r.watch = r.accounts.Watch(l)
	}
}

func (r *refresher) disconnect() {
	if r.client.Link != nil {
		_ = r.client.Link.Close() // it may be broken already
		r.client = agent.Client{}
	}
	if r.watch != nil {
		r.watch.ForgetLogin()
	}
	for _, place := range r.places.All {
		place.Disconnect()
	}
}

// catchUp takes the steps that only read.
func (r *refresher) catchUp(ctx context.Context) error {
	if err := r.accounts.CheckAccount(ctx); err != nil {
		return err
	}
	for next := r.nextStep(); next != nil; next = r.nextStep() {
		err := next(ctx)
		if off, ok := errors.AsType[step.MachineOff](err); ok {
			err = r.foundOff(ctx, off.Instance)
		}
		switch err = cmp.Or(err, r.log.Fault()); {
		case err == nil:
		case errors.Is(err, step.ErrCaughtUp), errors.Is(err, queue.ErrTicketOver):
			return nil
		case r.run.Live() == nil && r.places.Committed() == nil && r.run.Outcome == nil && step.Permanent(err): // its ticket has ended for good
			r.fail(err)
		default:
			r.disconnect()
			return err
		}
	}
	return nil
}

// nextStep returns nil when nothing more can be learned.
func (r *refresher) nextStep() stepFunc {
	run := r.run
	switch l := run.Live(); {
	case run.Pool.State == model.PoolClosed || run.Pool.HasPendingOrder():
		return nil
	case l == nil && run.Pool.State == model.PoolDraining:
		return r.closePool
	case l != nil && l.Rented():
		return r.nextOnMarket(l)
	case r.places.Committed() == nil:
		return nil
	case l == nil:
		return r.refreshTicket
	}
	return r.nextInTurn()
}

func (r *refresher) nextOnMarket(l *model.Lease) stepFunc {
	// A machine that looks off, or is not listed, may only be new.
	mayStillBoot := l.State == model.Copying || l.State == model.Booting || l.State == model.Stopping && l.SSH == ""
	switch {
	case l.Ownership == model.Guest && r.run.At(model.Ended) && !r.hasOutputToFetch():
		return r.concludeGuest
	case mayStillBoot, r.onlyLog && (l.State.Kept() || r.run.At(model.Ended)):
		return nil
	case r.run.At(model.Running):
		return r.refreshRental
	case l.State == model.Idle:
		return r.askGuard
	}
	return r.observe
}

func (r *refresher) nextInTurn() stepFunc {
	switch run := r.run; {
	case run.Live().State == model.Stopping, run.At(model.Ended) && goesOn(r.session):
		return func(ctx context.Context) error { return endTurn(ctx, r.session) }
	case run.At(model.Staging):
		return r.noteGo
	case run.At(model.Ended) && r.hasOutputToFetch():
		return nil
	case run.At(model.Ended):
		return r.concludeTurn
	}
	return r.refreshTurn
}

// closePool closes the tickets without a call: the agent of each has ended, or was never told to go and gives up by itself.
func (r *refresher) closePool(context.Context) error {
	if timer, key := cleanupLeft(r.session); timer || key {
		return step.ErrCaughtUp
	}
	for _, place := range r.places.All {
		place.CloseTicket()
	}
	r.markClosed()
	return nil
}

func (r *refresher) observe(ctx context.Context) error {
	if err := r.watch.Observe(ctx); err != nil {
		return err
	}
	if r.watch.Lease.Rebooted && !r.run.At(model.Ended) {
		return step.MachineOff{}
	}
	return step.ErrCaughtUp
}

func (r *refresher) refreshRental(ctx context.Context) (err error) {
	if r.client.Link == nil {
		if r.client, err = r.watch.ConnectOnce(ctx); err != nil {
			return err
		}
	}
	feed := r.openFeed()
	defer feed.Close()
	gone, err := r.peek(ctx, r.client, feed, func(update protocol.Update) error {
		if update.Gone && r.watch.Lease.Rebooted {
			return step.MachineOff{}
		}
		return nil
	})
	if gone != nil {
		return agentGoneFrom(ctx, r.watch, feed, gone)
	}
	return err
}

func (r *refresher) refreshTurn(ctx context.Context) error {
	turn := turnOf(r.session)
	client, err := turn.Reach(ctx)
	if err != nil {
		return err
	}
	feed := r.openFeed()
	defer feed.Close()
	gone, err := r.peek(ctx, client, feed, func(update protocol.Update) error { return turn.Tend(ctx, client, update) })
	if gone != nil {
		return agentLeftTurn(ctx, r.session, feed, gone)
	}
	return err
}

func (r *refresher) openFeed() *attempt.Feed {
	l := r.run.Live()
	return r.work.OpenFeed(r.run.Attempt(), func(e event.Event) { lease.Apply(r.log, l, e) })
}

// peek reads the agent's updates until the lease or the attempt moves on. isGone says whether the place knows that the agent no longer runs.
func (r *refresher) peek(ctx context.Context, client agent.Client, feed *attempt.Feed, isGone func(protocol.Update) error) (gone, err error) {
	l, a := r.run.Live(), r.run.Attempt()
	leaseState, attemptState := l.State, a.State
	err = step.Peek(ctx, client, feed.Offsets, func(update protocol.Update) (bool, error) {
		gone = cmp.Or(isGone(update), agentDied(update))
		alive := gone == nil
		if alive {
			feed.Take(update)
		}
		return !alive || l.State != leaseState || a.State != attemptState, nil
	})
	return gone, err
}

func (r *refresher) refreshTicket(ctx context.Context) error {
	place := r.places.Committed()
	verified, err := place.Peek(ctx, queue.EarlyKills(r.run))
	switch {
	case err == nil:
		beginTurn(r.session, place, verified)
	case step.Permanent(err) && !errors.Is(err, step.ErrCaughtUp):
		return place.Explain(err)
	}
	return err
}

// noteGo marks the attempt as running, for a ticket that was told to go before it had cards and so begins by itself.
func (r *refresher) noteGo(ctx context.Context) error {
	if !r.run.Job.HasWork() {
		return leaveCardsHeld(ctx, r.session)
	}
	r.log.MoveAttempt(model.Running)
	r.log.Commit()
	return nil
}

func (r *refresher) concludeGuest(context.Context) error {
	r.work.Results.NoteCollected(r.run.Attempt())
	r.log.Conclude(attempt.OutcomeOf(r.run.Attempt().Result))
	closeGuest(r.session)
	return nil
}

func (r *refresher) concludeTurn(ctx context.Context) error {
	r.work.Results.NoteCollected(r.run.Attempt())
	r.log.Conclude(attempt.OutcomeOf(r.run.Attempt().Result))
	return endTurn(ctx, r.session)
}

// foundOff closes the lease of a machine that is off for good. One that may wake, or be replaced, is left to whoever resumes the run.
func (r *refresher) foundOff(ctx context.Context, instance provider.Claim) error {
	r.disconnect()
	l, a := r.watch.Lease, r.run.Attempt()
	p := postMortem{r.session, r.watch, &lease.Contact{}, func(context.Context) bool { return false }}
	found, err := p.examine(ctx, instance)
	if err != nil {
		return err
	}
	defer r.work.RecoverLog(ctx, a)
	mayBeLost := l.Preemptible() || instance.State == provider.Failed
	undecided := instance.State == provider.Stopping && !r.run.StopRequested
	switch {
	case found == nothingOpen:
	case found == endUnknown:
		r.log.Notice(p.concludeUnknown())
	case found != jobCutOff || mayBeLost || undecided:
		r.log.Commit()
		return step.ErrCaughtUp
	case r.run.StopRequested:
		r.log.Conclude(interrupted())
	default:
		p.concludeSwitchedOff(ctx, instance)
	}

	// Nobody has stopped a machine that has failed, so it may come back with its host.
	mayComeBack := r.watch.MayWake(instance) && instance.State == provider.Failed
	mayRunAgain := r.watch.MayWake(instance) && l.Spot() && a.Result == nil
	if (mayComeBack || mayRunAgain || r.watch.Lingers(instance)) && l.MayStop() {
		if staysKept := mayComeBack && !mayRunAgain && l.State == model.Idle; !staysKept {
			r.log.MoveLease(model.Stopping)
		}
		r.log.Commit()
		return step.ErrCaughtUp
	}
	r.watch.NoteFoundOff(instance)
	l.CleanupDue = true
	r.watch.Close(instance, l.OffSince, scopeOf(r.session).OnlyOnDisk)
	return nil
}
