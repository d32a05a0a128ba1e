package pool

import (
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// This file keeps the records of a turn on a shared server or a cluster. It makes no call, so a refresh uses it too.

// turnOf returns the live lease's turn.
func turnOf(s *session) queue.Turn {
	return queue.Turn{Place: s.places.Of(s.run.Live()), Lease: s.run.Live()}
}

// beginTurn gives the run an attempt on a ticket that has got its cards.
func beginTurn(s *session, place *queue.Place, verified protocol.Update) {
	l, acquired := place.NewLease(verified, s.run.NextAttempt())
	a := s.run.Assign(l)
	a.Dir, a.EventsRead = place.Ticket.Dir, place.Ticket.EventsRead
	e := s.log.Stamp(acquired)
	e.Time = verified.Event.Time
	s.log.Commit(e)
	if !verified.Told {
		s.log.Tell(e)
	}
}

// endTurn closes the live lease. The ticket goes on from the event that the attempt has reached.
func endTurn(ctx context.Context, s *session) error {
	turn := turnOf(s)
	turn.Ticket.EventsRead = s.run.Attempt().EventsRead
	return turn.Release(ctx)
}

// leaveCardsHeld ends a run that has no command. The agent keeps the cards for a while, and there is nothing to watch.
func leaveCardsHeld(ctx context.Context, s *session) error {
	place := turnOf(s).Place
	s.log.Conclude(model.Outcome{})
	s.log.MoveAttempt(model.Done)
	s.log.Notice(msg.CardsHeld.With("duration", s.run.Job.Hold))
	defer place.CloseTicket()
	return endTurn(ctx, s)
}

// goesOn reports whether the live job, which has ended, was only cut short by a queue and is to have another attempt.
func goesOn(s *session) bool {
	place, ending := s.places.Of(s.run.Live()), s.run.Attempt().Result.Ending
	return place != nil && (ending == event.TimeLimit || ending == event.Terminated && place.IsCluster())
}

// agentLeftTurn ends a turn whose agent is gone without a word. A batch job that was not itself to blame goes on.
func agentLeftTurn(ctx context.Context, s *session, feed *attempt.Feed, cause error) error {
	turn := turnOf(s)
	switch left, batch := errors.AsType[queue.JobLeft](cause); {
	case feed.AcceptExit():
	case !batch:
		s.fail(turn.Explain(cause))
	case left.Job.State == provider.JobCancelled:
		s.fail(msg.JobCancelled.With("job", turn.Ticket.Job))
	case left.Job.State == provider.JobFailed:
		s.fail(msg.BatchJobFailed.With("job", turn.Ticket.Job, "status", left.Job.Status, "output", left.Output))
	default:
		s.log.Emit(&event.Lost{Message: msg.JobEvicted.With("job", turn.Ticket.Job, "status", left.Job.Status)})
		return endTurn(ctx, s)
	}
	return nil
}
