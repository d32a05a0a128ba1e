package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

var (
	// ErrTicketOver means that the ticket has ended without cards, and another may be taken.
	ErrTicketOver = errors.New("the ticket is over")
	// ErrQueued means that the ticket needs no more of this process.
	ErrQueued = errors.New("queued")
)

// Rules say how one wait goes.
type Rules struct {
	// Spec is the agent's, but for what depends on the place.
	Spec protocol.Spec
	// Sole is set if no other place competes, so that the ticket may be told to go at once.
	// Detach then ends the wait with [ErrQueued].
	Sole, Detach bool
	// Stopping is set if the run is to end, unless the ticket turns out to have begun its job.
	Stopping bool
	// Deadline and MaxPolls end the wait, unless they are zero.
	Deadline time.Time
	MaxPolls int
	// EarlyKills counts the latest attempts in a row that were killed soon after they began.
	EarlyKills int
}

// lapsed is a ticket that will get no cards. It has to be closed, and reason then ends the wait.
type lapsed struct {
	reason error
	// stillQueued is set if the scheduler has yet to be told.
	stillQueued bool
}

func (l lapsed) Error() string { return l.reason.Error() }

// Wait waits until the place's agent has cards, and returns the event that says so, unread.
func (p *Place) Wait(ctx context.Context, r Rules) (protocol.Update, error) {
	for pause, warned := time.Second, false; ; pause = min(2*pause, time.Minute) {
		began := time.Now()
		verified, err := p.waitOnce(ctx, r)
		decided := err == nil || step.Permanent(err) || errors.Is(err, ErrTicketOver) || errors.Is(err, ErrQueued)
		if decided || ctx.Err() != nil || r.Stopping {
			return verified, err
		}
		p.Disconnect()
		if time.Since(began) > 2*time.Minute {
			pause, warned = time.Second, false
		}
		if !warned {
			p.log.AppendWarning(msg.SharedHiccup.With("place", p, "detail", err))
			warned = true
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return verified, err
		}
	}
}

func (p *Place) waitOnce(ctx context.Context, r Rules) (protocol.Update, error) {
	if err := p.join(ctx, r); err != nil {
		return protocol.Update{}, err
	}
	if r.Sole && r.Detach && !r.Stopping {
		return protocol.Update{}, ErrQueued
	}
	stop := func() {}
	if p.Ticket.Go && !r.Stopping {
		stop = p.work.Attend(ctx, *p.Ticket, p.client())
	}
	verified, err := p.awaitCards(ctx, step.Follow, r)
	stop()
	if lapse, ok := errors.AsType[lapsed](err); ok {
		return verified, cmp.Or(p.withdraw(ctx), lapse.reason)
	}
	return verified, err
}

// Peek is [Place.Wait] for a command that only reads, at a place whose ticket is queued.
func (p *Place) Peek(ctx context.Context, earlyKills int) (protocol.Update, error) {
	if _, err := p.Reach(ctx); err != nil {
		return protocol.Update{}, err
	}
	verified, err := p.awaitCards(ctx, step.Peek, Rules{EarlyKills: earlyKills})
	switch lapse, ok := errors.AsType[lapsed](err); {
	case !ok:
		return verified, err
	case lapse.stillQueued:
		return verified, step.ErrCaughtUp
	default:
		p.CloseTicket()
		return verified, lapse.reason
	}
}

// join makes sure that the place has a ticket in its queue. Every part of it may be repeated.
func (p *Place) join(ctx context.Context, r Rules) error {
	client, err := p.Reach(ctx)
	if err != nil {
		return err
	}
	if !p.hasOpenTicket() {
		if err := p.takeTicket(ctx); err != nil {
			return err
		}
		client = p.client()
	}
	if p.Ticket.State != model.TicketQueued {
		if err := p.admission.enqueue(ctx, r.Spec); err != nil {
			return err
		}
	}
	if !r.Sole && !p.Ticket.Go {
		return nil
	}
	if err := p.sendFiles(ctx); err != nil {
		return err
	}
	return p.LetGo(ctx, client)
}

func (p *Place) takeTicket(ctx context.Context) error {
	if err := p.Validate(ctx); err != nil {
		return err
	}
	// Files are sent once: a later attempt must not pick up the user's edits since.
	sent := p.Ticket != nil && p.Ticket.Sent
	p.Ticket = &model.Ticket{Number: int(p.tickets.Add(1)), Account: p.Account, Host: p.Host, Sent: sent}
	p.admission.reset()
	p.save(model.TicketPreparing)
	return nil
}

// fit completes a spec for this place, and notes the job's folder.
func (p *Place) fit(ctx context.Context, spec protocol.Spec) (protocol.Spec, error) {
	facts, err := p.client().Hello(ctx, p.Config.Dir)
	if err != nil {
		return spec, err
	}
	spec = p.work.Fit(spec, p.SharedAccount, facts)
	p.Ticket.Dir = spec.Dir
	return spec, nil
}

func (p *Place) sendFiles(ctx context.Context) error {
	if p.Ticket.Sent {
		return nil
	}
	if err := p.work.Send(ctx, p.SharedAccount, p.client(), p.Ticket.Dir); err != nil {
		return err
	}
	p.Ticket.Sent = true
	p.save(p.Ticket.State)
	return nil
}

// awaitCards reads the ticket's events. Its log is left for the attempt to read.
func (p *Place) awaitCards(ctx context.Context, listen step.Listener, r Rules) (verified protocol.Update, err error) {
	from := func() protocol.Offsets { return protocol.Offsets{Log: protocol.NoLog, Events: p.Ticket.EventsRead} }
	err = listen(ctx, p.client(), from, func(update protocol.Update) (bool, error) {
		switch {
		case update.Gone && update.CrashOutput != "":
			return true, lapsed{reason: msg.AgentDied.With("detail", update.CrashOutput)}
		case update.Gone:
			return true, lapsed{reason: ErrTicketOver}
		case update.Quiet() && r.Stopping:
			return true, step.ErrCaughtUp
		case update.Quiet() && !r.Deadline.IsZero() && p.env.Now().After(r.Deadline):
			return true, msg.TimedOut.With()
		case update.Quiet():
			return false, p.admission.whileQueued(ctx, update, r)
		case update.Event == nil:
			return false, nil
		}
		if _, ok := update.Event.Body.(*event.Verified); ok {
			verified = update
			return true, nil
		}
		return false, p.takeEvent(update)
	})
	return verified, err
}

func (p *Place) takeEvent(update protocol.Update) error {
	p.Ticket.EventsRead = update.Next.Events
	rejected, gaveUp := update.Event.Body.(*event.Rejected)
	switch {
	case gaveUp && (rejected.Reason == nil || msg.ControllerGone.Is(rejected.Reason)):
		return lapsed{reason: ErrTicketOver}
	case gaveUp:
		return lapsed{reason: rejected.Reason}
	}
	update.Event.Attempt = 0
	p.save(p.Ticket.State, *update.Event)
	return nil
}
