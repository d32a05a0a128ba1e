package pool

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
)

// owner answers the questions of package market.
type owner struct{ s *supervisor }

func (o owner) Scope() market.Scope { return scopeOf(o.s.session) }
func (o owner) Working() bool       { return o.s.run.At(model.Running) }
func (o owner) Stopping() bool      { return o.s.run.StopRequested }

func (o owner) InUse(ctx context.Context, other *model.State) bool {
	if other.Outcome == nil && Refresh(ctx, o.s.env, other).Outcome == nil {
		return true
	}
	finishStop(ctx, o.s.env, other.ID)
	finishCleanup(ctx, o.s.env, other.ID)
	return false
}

func (o owner) Admit(ctx context.Context, m *market.Market, rental model.Rental, record func() error) error {
	return allowances{o.s.session, m.Traits().Currency}.admit(ctx, rental, record)
}

func (o owner) Open(l *model.Lease) {
	l.Number = o.s.run.NextAttempt()
	o.s.run.Assign(l)
	o.s.hold(l, o.s.hunter.IsOpen())
}

func (o owner) NeverUsed(instance string) bool {
	d := disks{session: o.s.session}
	if r := o.s.rented(); r != nil {
		d.rental = r.rental
	}
	ok, _ := d.mayDelete(context.Background(), instance, neverUsed) // for neverUsed no store is asked, so no context is needed
	return ok
}

func (o owner) Pulse(ctx context.Context) (at time.Time, asked bool, err error) {
	notes := o.s.work.Store.Notes(o.s.run.Attempt())
	if notes == nil {
		return at, false, nil
	}
	at, err = notes.Pulse(ctx)
	return at, true, err
}

func (o owner) Connected(ctx context.Context, client agent.Client, facts protocol.Facts) error {
	return o.s.rented().keys().give(ctx, client, facts)
}

func (o owner) Ended(ctx context.Context) { o.s.rented().keys().revoke(ctx) }
