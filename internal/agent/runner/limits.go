package runner

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// idleLoad is the load, in percent, up to which a card does no work.
const idleLoad = 2

// limitReached is the cause that ends a job's context.
type limitReached struct{ *msg.Message }

// withinLimits returns a context that ends when only the reserve is left.
func (a *agent) withinLimits(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	switch first := a.meter.read(a.Now()).First(); {
	case first.Reason == nil:
	case first.Left <= 0:
		cancel(limitReached{first.Reason})
	default:
		a.background.Go(func() {
			if reason := a.awaitLimit(ctx, first.Reserve()); reason != nil {
				cancel(limitReached{reason})
			}
		})
	}
	return ctx, cancel
}

// awaitLimit returns the limit that has only margin left, or nil if the context ends first.
func (a *agent) awaitLimit(ctx context.Context, margin time.Duration) *msg.Message {
	for {
		first := a.meter.read(a.Now()).First()
		if first.Left <= margin {
			return first.Reason
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(first.Left-margin, protocol.Beat)): // a new price may change what is left
		}
	}
}

// watchForIdleness calls stop once the job's cards have all been idle for long enough. A load that is not known is not idle.
func (a *agent) watchForIdleness(ctx context.Context, stop context.CancelCauseFunc) {
	patience := a.spec.Limits.IdleStop
	// The load figure covers under a second, so it is sampled often.
	for since := a.Now(); patience > 0 && clock.Sleep(ctx, min(patience/20, 5*time.Second)) == nil; {
		if !a.cardsIdle(ctx) {
			since = a.Now()
		} else if a.Now().Sub(since) >= patience {
			stop(limitReached{msg.IdleLimit.With("duration", patience)})
		}
	}
}

func (a *agent) cardsIdle(ctx context.Context) bool {
	reading, _ := a.Lab.Read(ctx, false) // then no card is seen idle
	idle := 0
	for _, now := range reading.Cards {
		for _, card := range a.cards {
			if now.Key() == card.Key() && now.LoadPercent != nil && *now.LoadPercent <= idleLoad {
				idle++
			}
		}
	}
	return idle > 0 && idle == len(a.cards)
}

// endBillAtLimit shuts a rented machine down when its time is up, whatever is going on there.
func (a *agent) endBillAtLimit(ctx context.Context) {
	if reason := a.awaitLimit(ctx, 0); reason != nil && !a.superseded() {
		a.standDown(ctx, msg.LimitShutdown.With("instance", a.spec.Instance, "reason", reason))
	}
}

// In a queue, the time that each attempt had its cards is kept in its mark, for the later ones to count.

func (a *agent) markTimeUsed(since time.Time) {
	_ = os.WriteFile(a.attemptMark(), []byte(a.Now().Sub(since).String()), 0o600) // then it goes uncounted
}

func timeUsed(mark string) time.Duration {
	text, _ := os.ReadFile(mark) // an attempt that was killed left none
	used, _ := time.ParseDuration(strings.TrimSpace(string(text)))
	return used
}

func limitOf(ctx context.Context) *msg.Message {
	limit, _ := errors.AsType[limitReached](context.Cause(ctx))
	return limit.Message
}
