package pool

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Spending is what an open run is expected to take from an account.
type Spending struct {
	Run     string
	PerHour bidding.Decimal
	// Left is how long its limits let it go on, or 0 if it has none.
	Left time.Duration
}

// SpendingOf reports false for a run that takes nothing from the account, or whose price cannot be told.
// A hunt counts at its --max-price, if it can end nowhere else.
func SpendingOf(env *engine.Env, cfg *config.Config, run *model.State, account, currency string) (Spending, bool) {
	var rental model.Rental
	var left []time.Duration
	huntsOnlyThere := run.Outcome == nil && len(run.Pool.SharedAccounts) == 0 && slices.Equal(run.Pool.Markets, []string{account})
	switch l := run.Live(); {
	case l == nil && huntsOnlyThere:
		rental.GPUs = run.Job.Cards()
		rental.Price, _ = cfg.Rates().Convert(run.Job.MaxPrice, currency) // it is zero without a rate
	case l == nil || !l.Bills() || l.Account != account || l.Off() || l.State == model.Stopping || run.Job.Renews:
		return Spending{}, false
	default:
		rental = l.Rental
		if !l.HoldUntil.IsZero() {
			left = append(left, l.HoldUntil.Sub(env.Now()))
		}
	}
	spending := Spending{Run: run.ID, PerHour: rental.PerHour()}
	meter := lease.Meter{Pool: &run.Pool, Request: &run.Job.Request, Rates: cfg.Rates(), Now: env.Now}
	if first := meter.For(rental).First(); first.Reason != nil {
		left = append(left, first.Left)
	}
	if len(left) > 0 {
		spending.Left = max(slices.Min(left), lease.MinUsefulTime)
	}
	return spending, spending.PerHour > 0
}

// costSoFar words what a run's machines have cost, or returns nil if that is nothing or not known.
func costSoFar(s *session) *msg.Message {
	costs := s.run.Pool.Costs(s.env.Now())
	if len(costs) == 0 {
		return nil
	}
	return msg.RunCost.With("cost", event.Sum(costs))
}
