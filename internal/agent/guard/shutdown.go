package guard

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// ShutdownTime is how long a machine may take to go after it was told to.
	ShutdownTime  = time.Minute
	shutdownTries = 3
	// These are how long the bill waits for a slow chat.
	hurriedChat, unhurriedChat = 2 * time.Second, 30 * time.Second
)

// shutdown is a stop of the machine that has been decided on. Its methods take nil for none.
type shutdown struct {
	callOff context.CancelFunc
	atLimit bool
	// overdue is set once the chat has been told that the machine is still on, and givenUp if it is not tried again.
	overdue, givenUp atomic.Bool
}

func (s *shutdown) underWay() bool { return s != nil && !s.overdue.Load() }
func (s *shutdown) failed() bool   { return s != nil && s.givenUp.Load() }

// shutDown begins to stop the machine in that job's way, unless that has begun. why, if any, is told to the chat first.
func (g *guard) shutDown(ctx context.Context, j *job, why event.Body, chatTimeout time.Duration) {
	if g.stopping != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	stopping, events := &shutdown{callOff: cancel}, g.eventsOf(j)
	g.stopping = stopping
	var told <-chan struct{}
	if why != nil {
		told = g.announce(j, why)
	}
	off, instance, run := offSwitch{System: g.System, Power: j.Power}, j.Instance, j.Origin.RunID
	expendable := g.state.expendable()
	g.background.Go(func() {
		if told != nil {
			select {
			case <-told:
			case <-time.After(chatTimeout):
			}
		}
		problem := retry.Policy{Tries: shutdownTries}.Do(ctx, func() error { return off.press(ctx) })
		if erasing, can := off.erasing(); can && expendable && ctx.Err() == nil {
			events.Tell(events.EmitTold(&event.Warning{Message: msg.DeletesItself.With("instance", instance, "run", run, "detail", problem)}))
			off = erasing
			problem = off.press(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		stopping.overdue.Store(true)
		events.Tell(events.EmitTold(&event.Billing{Instance: instance, Reason: msg.StillBilling.With("instance", instance, "run", run, "detail", problem)}))
		// A market that does not answer now may do so later. A command that has failed will fail again.
		if off.Shutdown == "" {
			_ = retry.Policy{}.Do(ctx, func() error { return off.press(ctx) })
		}
		stopping.givenUp.Store(true)
	})
}

func (g *guard) callOffShutdown() {
	if g.stopping != nil {
		g.stopping.callOff()
		g.stopping = nil
	}
}
