package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// guest is the placement on a named rental. Another run holds the machine, so the end of this one changes nothing for it.
type guest struct{ *rented }

func (g guest) next() stepFunc {
	switch h := g.h; {
	case h.lease.State == model.Stopping:
		return g.leave
	case h.run.At(model.Ended):
		return g.deliver
	}
	return g.rented.next()
}

// turnOn returns how many of a machine's cards a guest takes: all, unless it has said otherwise.
func turnOn(h *holding) *protocol.Turn {
	wanted, all := h.run.Job.GPUs, h.lease.GPUs
	return &protocol.Turn{Min: cmp.Or(wanted.Min, all), Max: cmp.Or(wanted.Max, all)}
}

// deliver brings the results home and tells the chat.
func (g guest) deliver(ctx context.Context) error {
	// A job that is over before its user has looked away is no news.
	const worthTelling = 2 * time.Minute
	h := g.h
	undelivered := h.collect(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	tell, _ := h.takeOver(ctx)
	h.log.Conclude(delivered(attempt.OutcomeOf(h.attempt.Result), undelivered))
	if tell && h.env.Now().Sub(h.lease.Began) >= worthTelling {
		h.log.Tell(h.log.Stamp(h.attempt.Result), undelivered)
	}
	closeGuest(h.session)
	return nil
}

// leave ends a guest that is given up before its job has ended.
func (g guest) leave(ctx context.Context) error {
	h := g.h
	// Best effort: if the runner does not get this, it times out waiting for its files.
	if client, connected := h.keeper.Client(); connected {
		_, _ = client.TakeOver(ctx, h.attempt.Number)
		_ = client.Ask(ctx, protocol.Stop)
	}
	closeGuest(h.session)
	return nil
}

// closeGuest closes the live lease, which is a guest's. It makes no call.
func closeGuest(s *session) {
	l := s.run.Live()
	l.Ended, l.LeftOn = s.env.Now(), !l.Off()
	s.log.MoveLease(model.Closed)
	s.log.Commit()
}

// foundOff ends the run. Whether the machine is started again is for its user to say.
func (g guest) foundOff(ctx context.Context, instance provider.Claim) error {
	g.letGo()
	p := g.recovery().postMortem
	found, err := p.examine(ctx, instance)
	if err != nil {
		return err
	}
	switch {
	case found == nothingOpen:
	case p.run.StopRequested && found == jobCutOff:
		p.log.Conclude(interrupted())
	case found == jobCutOff:
		p.concludeSwitchedOff(ctx, instance)
	default:
		p.log.Emit(&event.Lost{Message: p.concludeUnknown()})
	}
	p.work.RecoverLog(ctx, p.run.Attempt())
	closeGuest(p.session)
	return nil
}

func (g guest) detach(ctx context.Context) {
	h := g.h
	if client, connected := h.keeper.Client(); connected {
		sayLeaving(ctx, client)
	}
	h.log.Notice(msg.DetachedFromMachine.With("name", h.run.Job.Machine, "run", h.run.Name))
}

// needsMachine is the step of a guest without a lease. It never rents.
func (s *supervisor) needsMachine(context.Context) error {
	return msg.RunOnMachineAgain.With("name", s.run.Job.Machine)
}

// isGuest reports whether the run is a job on a named rental.
func (s *session) isGuest() bool { return s.run.Job.Machine != "" && len(s.run.Pool.Markets) > 0 }
