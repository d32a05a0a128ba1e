package pool

import (
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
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
func SpendingOf(env *engine.Env, cfg *config.Config, state *model.State, account, currency string) (Spending, bool) {
	var rental model.Rental
	var left []time.Duration
	switch a := state.Live(); {
	case a == nil && state.Outcome == nil && len(state.Sites) == 0 && slices.Equal(state.Markets, []string{account}):
		rental.GPUs = state.Job.Cards()
		rental.Price, _ = cfg.Rates().Convert(state.Job.MaxPrice, currency) // zero without a rate
	case a == nil || a.Account != account || !a.OffSince.IsZero() || a.Phase == model.Stopping || state.Job.Renews:
		return Spending{}, false
	default:
		if rental = a.Rental; !a.HoldUntil.IsZero() {
			left = append(left, a.HoldUntil.Sub(env.Now()))
		}
	}
	spending := Spending{Run: state.ID, PerHour: rental.PerHour()}
	if first := (&controller{State: state, env: env, config: cfg}).limits(rental).First(); first.Reason != nil {
		left = append(left, first.Left)
	}
	if len(left) > 0 {
		spending.Left = max(slices.Min(left), leastUsefulTime)
	}
	return spending, spending.PerHour > 0
}
