package app

import (
	"cmp"
	"context"
	"math"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app/view"
	"github.com/gpu-snipe/snipe/internal/engine/allowance"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
)

// Costs adds up the estimated spending of all runs, with the disks of the machines that they left stopped.
func (s *Service) Costs(ctx context.Context, by view.Grouping) ([]view.Cost, error) {
	runs, err := s.env.Ledger.Recent(math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for i, run := range runs { // a machine may have stopped itself meanwhile
		runs[i] = *s.refresh(ctx, &run).State
	}
	pool.RefreshDisks(ctx, s.Showing(NoticesTo(s.say)).env, runs, s.say)
	stops, err := s.env.Ledger.Stops()
	if err != nil {
		return nil, err
	}
	costs := view.Costs(runs, stops, by, s.Now())
	for i, row := range costs {
		switch {
		case by == view.BySweep:
			costs[i].Left = s.leftOfSweep(row.Key, row.Currency)
		case by == view.ByMonth && row.Key == view.MonthOf(s.Now()):
			if month := s.Month(row.Currency); month != nil {
				costs[i].Left = new(month.Left())
			}
		}
	}
	return costs, nil
}

// Month is where the monthly limit stands.
type Month = allowance.Month

// Month returns nil if there is no monthly limit, or it cannot be counted. currency is for a limit that names none.
func (s *Service) Month(currency string) *Month {
	cfg, err := s.env.Config("")
	if err != nil || cfg.Limits().Monthly.IsZero() {
		return nil
	}
	book := allowance.Book{Ledger: s.env.Ledger, Limits: cfg.Limits(), Rates: cfg.Rates(), Now: s.Now(), Currency: cmp.Or(cfg.Limits().Monthly.Currency, currency)}
	month, err := book.Month(func(*model.State) bool { return false })
	if err != nil {
		return nil
	}
	return &month
}

// leftOfSweep returns nil if the sweep has no budget, or that cannot be counted.
func (s *Service) leftOfSweep(id, currency string) *bidding.Money {
	found, _ := s.env.Ledger.Sweeps().Find(id)
	if found == nil || found.Run.Job.Budget.IsZero() {
		return nil
	}
	var rates bidding.Rates
	if cfg, err := s.env.Config(found.Pool.Config); err == nil {
		rates = cfg.Rates()
	}
	left := found.Run.Job.Budget
	left.Currency = cmp.Or(left.Currency, currency)
	for _, cost := range sweep.Costs(s.env.Ledger, found, s.Now()) {
		converted, ok := rates.Convert(cost, left.Currency)
		if !ok {
			return nil
		}
		left.Amount = max(left.Amount-converted.Amount, 0)
	}
	return new(allowance.Rounded(left))
}
