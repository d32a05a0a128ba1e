// Package allowance shares out the limits that several pools have in common: the monthly limit, the number of machines, and a sweep's budget.
//
// A pool's machine is told what it may spend, and stops itself there. All that machines have been told counts as set aside,
// so the limits hold with nobody watching. Whoever takes more does so under a lock, and writes it down before the lock ends.
package allowance

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// Book counts from the ledger, in one currency.
type Book struct {
	Ledger   *ledger.Ledger
	Limits   config.Limits
	Rates    bidding.Rates
	Now      time.Time
	Currency string
}

// Lock keeps every other process from taking a share until it is closed.
func Lock(ctx context.Context, book *ledger.Ledger) (io.Closer, error) {
	for {
		// The name cannot clash with a run's lock, because no run's id has a hyphen.
		if lock, err := book.Files().TryLock("shared-limits"); lock != nil || err != nil {
			return lock, err
		}
		if err := clock.Sleep(ctx, 5*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Offer is what a pool may spend from now on.
type Offer struct {
	// Reason is nil if only its own limits bind it.
	Reason *msg.Message
	Left   bidding.Decimal
	// Share is its part of a sweep's budget once the other machines have come down to theirs. It is zero outside of such a budget.
	Share bidding.Decimal
}

// OfferTo returns what a run may spend on that instance, which is empty for a new one. sweepBudget is zero unless the run shares one.
func (b Book) OfferTo(run *model.State, instance string, sweepBudget bidding.Money) (offer Offer, err error) {
	if !sweepBudget.IsZero() {
		if offer, err = b.shareOfSweep(run, sweepBudget); err != nil {
			return offer, err
		}
	}
	if b.Limits.Monthly.IsZero() {
		return offer, nil
	}
	month, err := b.Month(func(other *model.State) bool { return isOwn(other, run, instance) })
	if err != nil {
		return offer, err
	}
	free := max(month.Free(), 0)
	wanted, hasBudget := offer.Left, offer.Reason != nil
	if !run.Job.Budget.IsZero() {
		wanted, hasBudget = b.unspent(run, run.Job.Budget), true
	}
	switch {
	case hasBudget && wanted <= free:
		return offer, nil
	case (!hasBudget || !sweepBudget.IsZero()) && b.Limits.Machines != 1: // offer only half, so that the first machine leaves money for the others
		free /= 2
	}
	offer.Left, offer.Reason = free, msg.MonthlyShare.With("limit", month.Limit)
	return offer, nil
}

// isOwn reports whether other is run itself, or holds the instance that run is about to take over.
func isOwn(other, run *model.State, instance string) bool {
	return other.ID == run.ID || other.Live() != nil && other.Live().Instance == instance
}

// CheckMachines refuses a further machine if as many as the limit allows may be billing.
func (b Book) CheckMachines(run *model.State, instance string) error {
	if b.Limits.Machines == 0 {
		return nil
	}
	open, err := b.Ledger.Recent(0)
	holders := map[string]string{}
	for _, other := range open {
		switch l := other.Live(); {
		case !other.Pool.MayBill() || isOwn(&other, run, instance) || other.Job.Fetches != "" || other.Job.Renews:
		case l != nil:
			holders[l.Account+" "+l.Instance] = other.Name
		default:
			holders[other.ID] = other.Name
		}
	}
	if err == nil && len(holders) >= b.Limits.Machines {
		return msg.TooManyMachines.With("limit", b.Limits.Machines, "runs", slices.Compact(slices.Sorted(maps.Values(holders))))
	}
	return err
}

// Spent returns what a run's machines have cost, as far as that can be had in the book's currency.
func (b Book) Spent(run *model.State) bidding.Decimal {
	spent, _ := b.meter(run).Spent(b.Currency)
	return spent.Amount
}

func (b Book) meter(run *model.State) lease.Meter {
	return lease.Meter{Pool: &run.Pool, Request: &run.Job.Request, Rates: b.Rates, Now: func() time.Time { return b.Now }}
}

// unspent returns what a run has left of an amount.
func (b Book) unspent(run *model.State, amount bidding.Money) bidding.Decimal {
	if l := run.Live(); l != nil {
		amount.Currency = cmp.Or(amount.Currency, l.Currency())
	}
	converted, _ := b.Rates.Convert(amount, b.Currency) // without a rate, what it has spent is refused first
	return max(converted.Amount-b.Spent(run), 0)
}

// promised returns what a run's machine may still spend without asking.
// It is 0 for a run with neither a budget nor an allowance, such as one that began before the limit was set.
func (b Book) promised(run *model.State) bidding.Decimal {
	var left []bidding.Decimal
	if !run.Job.Budget.IsZero() {
		left = append(left, b.unspent(run, run.Job.Budget))
	}
	if given := run.Pool.Allowance; given.Reason != nil {
		left = append(left, b.unspent(run, given.Amount))
	}
	if len(left) == 0 || !run.Pool.MayBill() {
		return 0
	}
	return slices.Min(left)
}

func (b Book) money(amount bidding.Decimal) bidding.Money {
	return bidding.Money{Amount: amount, Currency: b.Currency}
}
