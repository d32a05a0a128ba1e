package agent

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Limits end a run whether or not its controller is there.
type Limits struct {
	// Left is the machine time that the run still has, and Reason the limit that says so. Without a Reason there is none.
	// It is a length of time, because the machine's clock may differ from the controller's.
	Left   time.Duration `json:"left,omitempty"`
	Reason *msg.Message  `json:"reason,omitempty"`
	// IdleStop ends a job whose cards have had no load for that long.
	IdleStop time.Duration `json:"idle_stop,omitempty"`
}

// idleLoad is the load, in percent, up to which a card does no work.
const idleLoad = 2

// limitReached is the cause that ends a job's context.
type limitReached struct{ *msg.Message }

// reserve is the end of the time that is kept for the job's own save, the last checkpoint and the results.
func (l Limits) reserve() time.Duration { return min(l.Left/10, 10*time.Minute) }

// withinLimits returns a context that ends when only the reserve is left until the deadline.
func (a *agent) withinLimits(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if limits := a.spec.Limits; limits.Reason != nil {
		left := a.deadline.Sub(a.Now()) - limits.reserve()
		if left <= 0 {
			cancel(limitReached{limits.Reason})
		}
		timer := time.AfterFunc(left, func() { cancel(limitReached{limits.Reason}) })
		context.AfterFunc(ctx, func() { timer.Stop() })
	}
	return ctx, cancel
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

// endBillAtDeadline shuts a rented machine down when its time is up, whatever is going on there.
func (a *agent) endBillAtDeadline(ctx context.Context) {
	if clock.Sleep(ctx, a.deadline.Sub(a.Now())) != nil || a.superseded() {
		return
	}
	e := a.emit(&event.Error{Message: msg.LimitShutdown.With("instance", a.spec.Instance, "reason", a.spec.Limits.Reason)})
	told := make(chan struct{})
	go func() {
		defer close(told)
		a.tell(e)
	}()
	select {
	case <-told:
	case <-time.After(linger): // the bill does not wait for a slow chat
	}
	a.shutDown(ctx)
	<-told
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
