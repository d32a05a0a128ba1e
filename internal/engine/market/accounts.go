package market

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Options are what a pool's markets are opened with.
type Options struct {
	Env     *engine.Env
	Config  *config.Config
	Log     *journal.Journal
	Pool    *model.Pool
	Request *job.Request
	Purpose Purpose
	// Name is what messages call the pool's run, and Created returns when that began.
	Name    string
	Created func() time.Time
	// SharesBudget is set if the pool spends from the monthly limit or from a sweep's budget.
	SharesBudget bool
	// SharesListings is set for a pool whose machine boots beside others of this process, so that one listing serves them all.
	SharesListings bool
	// Owner may be nil if only a [Watch] is used.
	Owner Owner
}

// Accounts are the markets of one pool.
type Accounts struct {
	Options
	All []*Market

	// orderedAt is when the latest order was sent, or else when this process resumed the pool. It is monotonic.
	orderedAt time.Time
	// reported has the leaked instances that the user has been told of.
	reported map[string]bool
	// tokenChanged is set once a market has a newer token than the hunts.
	tokenChanged bool
}

// Open opens a pool's markets, and makes no request.
func Open(options Options) (*Accounts, error) {
	as := &Accounts{Options: options, orderedAt: time.Now(), reported: map[string]bool{}}
	for _, name := range as.Pool.Markets {
		m, err := as.open(name)
		switch {
		case err == nil:
			as.All = append(as.All, m)
		// An account that has lost its token must not keep anyone from stopping a machine on another.
		case len(as.Pool.Leases) == 0 || as.hasUsed(name):
			return nil, err
		}
	}
	return as, nil
}

func (as *Accounts) open(name string) (*Market, error) {
	opened, err := as.Env.OpenAccount(as.Config, name, as.Log.AppendNotice)
	if err != nil {
		return nil, err
	}
	m := &Market{Account: opened}
	return m, m.loadKey(as.Env.Ledger.Home())
}

func (as *Accounts) hasUsed(name string) bool {
	ordered := as.Pool.Order != nil && as.Pool.Order.Account == name
	return ordered || slices.ContainsFunc(as.Pool.Leases, func(l *model.Lease) bool { return l.Account == name })
}

// Named returns the market of that account, or nil.
func (as *Accounts) Named(name string) *Market {
	if at := slices.IndexFunc(as.All, func(m *Market) bool { return m.Name == name }); at >= 0 {
		return as.All[at]
	}
	return nil
}

// Current returns where the pending order went, or else where the latest lease is. It is nil if that is no market.
func (as *Accounts) Current() *Market {
	if as.Pool.HasPendingOrder() {
		return as.Named(as.Pool.Order.Account)
	}
	if l := as.Pool.Lease(); l != nil {
		return as.Named(l.Account)
	}
	return nil
}

// Explain gives the current market's errors their remedies.
func (as *Accounts) Explain(err error) error {
	if m := as.Current(); m != nil {
		return m.Explain(err)
	}
	return err
}

// Meter counts the pool's leases against its limits.
func (as *Accounts) Meter() lease.Meter {
	return lease.Meter{Pool: as.Pool, Request: as.Request, Rates: as.Config.Rates(), Now: as.Env.Now}
}

// hasBudget reports whether the pool's spending is limited, so that its prices have to be known.
func (as *Accounts) hasBudget() bool {
	return !as.Request.Budget.IsZero() || as.SharesBudget || as.Pool.Allowance.Reason != nil
}

// Currencies lists those that the markets charge in.
func (as *Accounts) Currencies() (all []string) {
	for _, m := range as.All {
		if currency := m.Traits().Currency; !slices.Contains(all, currency) {
			all = append(all, currency)
		}
	}
	return all
}

// Keep narrows a pool that has not begun to those markets.
func (as *Accounts) Keep(markets ...*Market) {
	as.All, as.Pool.Markets = markets, nil
	for _, m := range markets {
		as.Pool.Markets = append(as.Pool.Markets, m.Name)
	}
}

// KeepThoseThatPass narrows a pool that has not begun to the markets that pass a check. It is an error if none does.
func (as *Accounts) KeepThoseThatPass(ctx context.Context, check func(context.Context, *Market) error) error {
	passed, err := as.checkEach(ctx, as.All, check)
	if err == nil {
		as.Keep(passed...)
	}
	return err
}

// checkEach checks the markets side by side, and returns those that pass. One that fails is named and left out, unless all do.
func (as *Accounts) checkEach(ctx context.Context, markets []*Market, check func(context.Context, *Market) error) ([]*Market, error) {
	errs := make([]error, len(markets))
	var checking sync.WaitGroup
	for i, m := range markets {
		checking.Go(func() { errs[i] = m.Explain(check(ctx, m)) })
	}
	checking.Wait()
	if allFailed := len(markets) > 0 && !slices.Contains(errs, nil); allFailed || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), cmp.Or(errs...))
	}
	var passed []*Market
	for i, m := range markets {
		if errs[i] == nil {
			passed = append(passed, m)
		} else {
			as.Log.Warn(msg.SharedDropped.With("place", m.Name, "detail", errs[i]))
		}
	}
	return passed, nil
}

// WarnOfBill says loudly what may still bill, when snipe has to go without a confirmed stop.
func (as *Accounts) WarnOfBill(cause error) {
	if as.Pool.HasPendingOrder() {
		what := cmp.Or(as.Pool.Order.Name, as.Pool.Order.Instance)
		as.Log.Emit(&event.Billing{Instance: what, Reason: msg.OrderUnsettled.With("instance", what, "run", as.Name, "detail", cause)})
	} else if l := as.Pool.Live(); l != nil && l.Bills() {
		as.Log.Emit(&event.Billing{Instance: l.Instance, Reason: msg.StillBilling.With("instance", l.Instance, "run", as.Name, "detail", cause)})
	}
}
