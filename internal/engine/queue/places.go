package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// common is what all of a pool's places share.
type common struct {
	env    *engine.Env
	log    *journal.Journal
	work   Work
	poolID string
	// tickets counts those that have been taken.
	tickets atomic.Int64
}

// Places are the shared servers and clusters of one pool.
type Places struct {
	All []*Place

	*common
	withdrawals sync.WaitGroup
}

// Open returns a pool's places, each with the ticket that it had there. It makes no connection.
func Open(env *engine.Env, cfg *config.Config, pool *model.Pool, log *journal.Journal, work Work) (*Places, error) {
	places := &Places{common: &common{env: env, log: log, work: work, poolID: pool.ID}}
	if len(pool.SharedAccounts) == 0 {
		return places, nil
	}
	if env.Ledger.IsOtherHost(pool.TiedTo()) {
		return nil, msg.RunOnOtherHost.With("run", pool.ID, "host", pool.Computer)
	}
	chosen, err := account.Choose(cfg, env.Drivers, pool.SharedAccounts)
	if err != nil {
		return nil, err
	}
	for _, shared := range chosen.SharedAccounts {
		if shared.IsThisComputer() && env.Ledger.IsOtherHost(pool.Computer) {
			continue
		}
		if pool.Pinned == nil || *pool.Pinned == (model.Pin{Account: shared.Account, Host: shared.Host}) {
			places.All = append(places.All, newPlace(shared, places.common))
		}
	}
	places.Load(pool.Tickets)
	if l := pool.Live(); l != nil && !l.Rented() && places.Of(l) == nil {
		return nil, msg.HostNotConfigured.With("host", l.Host, "account", l.Account)
	}
	return places, nil
}

// Load gives each place the latest of its tickets.
func (ps *Places) Load(tickets []model.Ticket) {
	for _, ticket := range tickets {
		ps.tickets.Store(int64(ticket.Number))
		if p := ps.find(ticket.Account, ticket.Host); p != nil {
			p.Ticket = &ticket
		}
	}
}

func (ps *Places) find(account, host string) *Place {
	for _, p := range ps.All {
		if p.Account == account && p.Host == host {
			return p
		}
	}
	return nil
}

// Of returns the place that a lease came from. It returns nil for a rental, and for a nil lease.
func (ps *Places) Of(l *model.Lease) *Place {
	if l == nil || l.Rented() {
		return nil
	}
	return ps.find(l.Account, l.Host)
}

// Committed returns the place whose ticket may start the job at any moment, or nil.
func (ps *Places) Committed() *Place {
	for _, p := range ps.All {
		if !p.withdrawing && p.hasOpenTicket() && p.Ticket.Go {
			return p
		}
	}
	return nil
}

// WithdrawOthers withdraws, in the background, every ticket but that of the kept place, which may be nil. A dead host then delays nothing.
func (ps *Places) WithdrawOthers(ctx context.Context, kept *Place) {
	const timeout = 45 * time.Second
	for _, p := range ps.All {
		if p.withdrawing || !p.hasOpenTicket() || p == kept {
			continue
		}
		p.withdrawing = true
		ps.withdrawals.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			defer p.Disconnect()
			err := p.withdraw(ctx)
			if err != nil && !step.Permanent(err) && ctx.Err() == nil { // its connection may have gone stale
				p.Disconnect()
				err = p.withdraw(ctx)
			}
			if err != nil {
				ps.log.AppendWarning(msg.NotWithdrawn.With("place", p, "detail", err))
			}
		})
	}
}

// AwaitWithdrawals returns when [Places.WithdrawOthers] has done what it can.
func (ps *Places) AwaitWithdrawals() {
	ps.withdrawals.Wait()
	for _, p := range ps.All {
		p.withdrawing = false
	}
}

// Close closes every connection.
func (ps *Places) Close() {
	ps.AwaitWithdrawals()
	for _, p := range ps.All {
		p.Disconnect()
	}
}

// ValidateAny returns as soon as one place is known to be able to serve, so that a dead host delays no other.
// With a market to fall back on, none has to.
func (ps *Places) ValidateAny(ctx context.Context, hasMarket bool) error {
	type verdict struct {
		place *Place
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	verdicts := make(chan verdict, len(ps.All))
	for _, p := range ps.All {
		running.Go(func() { verdicts <- verdict{p, p.Validate(ctx)} })
	}
	for left := len(ps.All) - 1; left >= 0; left-- {
		switch v := <-verdicts; {
		case v.err == nil || ctx.Err() != nil:
			return ctx.Err()
		case left == 0 && !hasMarket:
			return v.place.Explain(v.err)
		case step.Permanent(v.err):
			v.place.Dropped = v.err
			ps.log.Warn(msg.SharedDropped.With("place", v.place, "detail", v.err))
		default:
			ps.log.Warn(msg.SharedHiccup.With("place", v.place, "detail", v.err))
		}
	}
	return nil
}
