package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// shared is the placement on a shared server or a cluster. Its agent has been running since the ticket was taken.
type shared struct {
	h    *holding
	sup  *supervisor
	turn queue.Turn
}

func newShared(sup *supervisor, h *holding) *shared {
	turn := turnOf(sup.session)
	h.keeper = lease.NewKeeper(turn, h.log, turn.Lend())
	return &shared{h, sup, turn}
}

func (s *shared) holding() *holding { return s.h }

func (s *shared) next() stepFunc {
	switch run := s.h.run; {
	case s.h.lease.State == model.Stopping:
		return func(ctx context.Context) error { return endTurn(ctx, s.h.session) }
	case run.At(model.Staging):
		return s.stage
	case run.At(model.Ended):
		return s.deliver
	case run.At(model.Running) && !s.h.attempt.JobStarted && !run.StopRequested && !s.turn.ToldGo():
		return s.sayGo // the go is recorded before it is sent, and an earlier process may have died in between
	}
	return s.sup.follow
}

func (s *shared) onEvent(e event.Event) { lease.Apply(s.h.log, s.h.lease, e) }

func (*shared) afterUpdate(context.Context, agent.Client, protocol.Update) {}

func (s *shared) afterFeed(ctx context.Context, feed *attempt.Feed, gone error) error {
	if gone == nil {
		return nil
	}
	return agentLeftTurn(ctx, s.h.session, feed, gone)
}

// letGo gives the connection back to the place, whose ticket may get cards again or has to be withdrawn.
func (s *shared) letGo() {
	if link := s.h.keeper.HandBack(); link != nil {
		s.turn.TakeBack(link)
	}
}

// stage sends the files, unless the ticket has had them, and lets the job begin.
func (s *shared) stage(ctx context.Context) error {
	h, ticket := s.h, s.turn.Ticket
	if !ticket.Sent {
		// Its data does not come through the store: such a place costs nothing while it waits, and may not reach one.
		if err := h.send(ctx, s.turn.Host == "", nil); err != nil {
			return err
		}
		ticket.Sent = true
	}
	if err := s.sayGo(ctx); err != nil {
		return err
	}
	if !h.run.Job.HasWork() {
		return leaveCardsHeld(ctx, h.session)
	}
	h.markRunning()
	return nil
}

func (s *shared) sayGo(ctx context.Context) error {
	return s.h.keeper.Call(ctx, lease.SSHTimeout, func(client agent.Client) error { return s.turn.LetGo(ctx, client) })
}

// deliver brings the results home and tells the chat.
func (s *shared) deliver(ctx context.Context) error {
	h := s.h
	if goesOn(h.session) {
		if tell, _ := h.takeOver(ctx); tell {
			h.log.Tell(h.log.Stamp(h.attempt.Result))
		}
		return endTurn(ctx, h.session)
	}
	undelivered := h.collect(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	tell, _ := h.takeOver(ctx)
	h.log.Conclude(delivered(attempt.OutcomeOf(h.attempt.Result), undelivered))
	if tell {
		h.log.Tell(h.log.Stamp(h.attempt.Result), undelivered)
	}
	return endTurn(ctx, h.session)
}

func (s *shared) detach(ctx context.Context) {
	client, connected := s.h.keeper.Client()
	detachFrom(ctx, s.h.session, s.turn.Place, client, connected)
}

func detachFrom(ctx context.Context, s *session, place *queue.Place, client agent.Client, connected bool) {
	if connected {
		sayLeaving(ctx, client)
	}
	s.log.Notice(msg.DetachedShared.With("place", place, "run", s.run.Name))
	if place.IsCluster() {
		s.log.Notice(msg.NeedsResume.With("run", s.run.Name))
	}
}
