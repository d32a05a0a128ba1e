package runner

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// limits says how long a job may still run.
type limits struct {
	// folder is set on a rental, where the guard counts the limits and publishes the deadline there. own is used until it has.
	folder protocol.Folder
	own    protocol.Deadline
	// extendedIn is set on a machine that is not rented. It is the folder in which the controller records the time that the user has added.
	// extended is the part of that time which own already includes.
	extendedIn protocol.Folder
	extended   time.Duration
	// outer is set for a trial, to the limits of its machine. The machine's runner ends the trial when those are reached.
	outer *limits
}

func (l limits) left(now time.Time) protocol.Allowance {
	var given protocol.Deadline
	if l.folder != "" && protocol.ReadJSON(l.folder.Path(protocol.DeadlineFile), &given) == nil {
		return given.Allowance(now)
	}
	left, extended := l.own.Allowance(now), l.extended
	if l.extendedIn != "" && protocol.ReadJSON(l.extendedIn.Path(protocol.ExtendedFile), &extended) == nil {
		left.Left += max(extended-l.extended, 0)
	}
	return left
}

// grace returns how long a job may take to end, or 0 for the usual time.
func (l limits) grace(now time.Time) time.Duration {
	first := l.left(now)
	if l.outer != nil {
		first = protocol.Limits{Time: first, Budget: l.outer.left(now)}.First()
	}
	if first.Reason == nil {
		return 0
	}
	return min(max(first.Reserve()/3, time.Second), jobshell.StopGrace)
}

// limitReached is the cause that ends a job's context.
type limitReached struct{ *msg.Message }

// withinLimits returns a context that ends when only the reserve is left.
func (w *worker) withinLimits(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	counted := w.limits
	first := counted.left(w.Now())
	switch {
	case first.Reason == nil:
	case first.Left <= 0:
		cancel(limitReached{first.Reason})
	default:
		w.background.Go(func() {
			reason := w.awaitLimit(ctx, counted, first)
			if reason != nil {
				cancel(limitReached{reason})
			}
		})
	}
	return ctx, cancel
}

// awaitLimit waits until a limit has only first.Reserve() left, and returns that limit, or nil if the context ends first.
// It warns beforehand, and warns again if the limit has been extended since.
func (w *worker) awaitLimit(ctx context.Context, counted limits, first protocol.Allowance) *msg.Message {
	for warned := false; ; {
		now := counted.left(w.Now())
		left := now.Left - first.Reserve()
		if left <= 0 {
			return now.Reason
		}
		near := left <= first.Notice()
		if near && !warned && w.spec.Trial == nil { // a trial's own limit cannot be extended
			w.alert(msg.LimitNear.With("left", left.Round(time.Minute), "reason", now.Reason, "run", w.spec.Origin.RunID))
		}
		warned = near || warned && left < first.Notice()+time.Minute
		// A new price or an extension may change what is left.
		if clock.Sleep(ctx, min(left, protocol.Beat)) != nil {
			return nil //nolint:nilerr // the job has ended, and no limit was reached
		}
	}
}

// In a queue, the time that each attempt had its cards is kept in its mark, for the later ones to count.

func (q *queued) markTimeUsed(since time.Time) {
	// Best effort: if this fails, later attempts do not count this one's time.
	_ = os.WriteFile(q.attemptMark(), []byte(q.Now().Sub(since).String()), 0o600)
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
