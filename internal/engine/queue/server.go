package queue

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model"
)

// server is a shared server, where the ticket's agent waits for idle cards in snipe's own queue.
type server struct{ *Place }

func (s server) validate(ctx context.Context) error {
	survey, err := s.client().Survey(ctx, gpu.Idleness{})
	if err != nil {
		return err
	}
	return survey.Check(s.work.Want(s.SharedAccount))
}

func (s server) enqueue(ctx context.Context, spec protocol.Spec) error {
	spec, err := s.fit(ctx, spec)
	if err != nil {
		return err
	}
	if err := s.client().Start(ctx, spec); err != nil {
		return err
	}
	s.save(model.TicketQueued)
	return nil
}

// The agent itself says all that there is to know of a server, and nothing else would start it again.

func (server) whileQueued(context.Context, protocol.Update, Rules) error         { return nil }
func (server) whileRunning(context.Context, agent.Client, protocol.Update) error { return nil }
func (server) cancel(context.Context) error                                      { return nil }
func (server) reset()                                                            {}
