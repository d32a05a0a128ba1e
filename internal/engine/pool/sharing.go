package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Another job or a person may be using a rented machine too. Only its guard can see them.

// leaveIfInUse asks the guard before a stop. If something else is using the machine, it moves the lease from stopping to idle.
// A machine that cannot be asked is stopped.
func (r *rented) leaveIfInUse(ctx context.Context) (left bool) {
	const connectTimeout = 10 * time.Second
	h, l := r.h, r.h.lease
	if !r.shouldAskGuard() {
		return false
	}
	var report protocol.Report
	err := h.keeper.Call(ctx, connectTimeout, func(client agent.Client) (err error) {
		report, err = client.Vacate(ctx)
		return err
	})
	r.askedGuard = ctx.Err() == nil
	if err != nil || !report.InUse() || !l.MayStop() {
		return false
	}

	h.run.StopRequested, l.Delete, l.HoldUntil = false, false, time.Time{}
	if h.interruptedBeforeJob {
		h.log.CheckWrite(h.env.Ledger.StopFlags().RefuseStop(h.run.ID))
	}
	h.log.MoveLease(model.Idle)
	if !l.SelfStopping || report.StopsIn == nil {
		reason := msg.LeftInUse.With("instance", l.Instance, "use", protocol.MainUse(report.Uses).Message(), "run", h.run.ID)
		h.log.Emit(&event.Billing{Instance: l.Instance, Reason: reason})
		return true
	}
	l.HoldUntil = report.StopsAt(h.env.Now())
	h.log.Commit(h.log.Stamp(&event.Notice{Message: report.Message(l.Instance, h.run.ID, h.env.Now())}))
	return true
}

// shouldAskGuard reports whether this stop gives way to others who use the machine, and its guard is likely to answer.
func (r *rented) shouldAskGuard() bool {
	h, l := r.h, r.h.lease
	_, connected := h.keeper.Client()
	silent := !connected && !h.contact.Heard.IsZero() && !h.attached()
	hasGuard := l.Boot != "" && !l.Off() && !silent
	// The pool goes on with another machine, and must not pay for two.
	givenUp := l.Rejected || l.Lost || h.run.Outcome == nil
	// Ctrl-C before the job begins only calls the job off. It is no request to stop a machine that was on before.
	usersWord := h.run.StopRequested && (!h.interruptedBeforeJob || l.StartedByUs())
	limitNeedsUs := !l.SelfStopping && h.accounts.Meter().Of(l).First().Reason != nil
	return !r.askedGuard && l.MayStop() && hasGuard && !givenUp && !usersWord && !limitNeedsUs
}

// askGuard learns what keeps an idle rental on, and when it will stop.
func (r *refresher) askGuard(ctx context.Context) (err error) {
	if err := r.observe(ctx); !errors.Is(err, step.ErrCaughtUp) {
		return err
	}
	if r.client.Link == nil {
		r.client, err = r.watch.ConnectOnce(ctx)
		if err != nil {
			return err
		}
	}
	l, now := r.watch.Lease, r.env.Now()
	if l.Rebooted {
		return step.MachineOff{}
	}
	r.guard, err = r.client.Report(ctx)
	if err != nil {
		return err
	}
	if r.guard != nil && !l.HoldUntil.IsZero() {
		l.HoldUntil = cmp.Or(r.guard.StopsAt(now), now.Add(r.run.Job.Hold))
		r.log.Commit()
	}
	return step.ErrCaughtUp
}
