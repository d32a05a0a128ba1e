package lease

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// MinUsefulTime is about what a machine takes to come up. With less left, none is ordered.
const MinUsefulTime = time.Minute

// Meter counts a pool's leases against --max-time, --until and --budget.
type Meter struct {
	Pool    *model.Pool
	Request *job.Request
	Rates   bidding.Rates
	Now     clock.Clock
}

// For returns what the limits leave for such a machine, after all leases so far.
func (m Meter) For(r model.Rental) protocol.Limits {
	limits, now := protocol.Limits{IdleStop: m.Request.IdleStop}, m.Now()
	if maxTime := m.Request.MaxTime; maxTime > 0 {
		limits.Time = protocol.Allowance{Left: maxTime, Reason: msg.TimeLimit.With("duration", maxTime)}
		for _, l := range m.Pool.Leases {
			_, on := l.Cost(now)
			limits.Time.Left -= on
		}
	}
	if !m.Request.StopAt.IsZero() {
		limits.Until = protocol.Allowance{Left: m.Request.StopAt.Sub(now), Reason: msg.UntilLimit.With("time", m.Request.Until)}
	}
	if !m.Request.Budget.IsZero() && r.PerHour() != 0 {
		limits.Budget = m.budgetFor(r, now)
	}
	return limits
}

// budgetFor leaves nothing if an exchange rate has been taken out of the configuration since preflight.
func (m Meter) budgetFor(r model.Rental, now time.Time) protocol.Allowance {
	const century = 100 * 365 * 24
	budget := m.Request.Budget
	budget.Currency = cmp.Or(budget.Currency, r.Currency())
	allowance := protocol.Allowance{Reason: msg.BudgetLimit.With("budget", budget)}
	left, ok := m.Rates.Convert(budget, r.Currency())
	for _, l := range m.Pool.Leases {
		cost, on := l.ExactCost(clock.Later(now, l.Ended))
		if l.Bills() && l.GPUs > 0 && l.Price.IsZero() { // the market never showed its price, so this machine's stands in
			cost = r.Price.ExactCost(l.GPUs, on)
		}
		spent, converted := m.Rates.Convert(cost, r.Currency())
		left.Amount, ok = left.Amount-spent.Amount, ok && converted
	}
	if ok {
		allowance.Left = time.Duration(min(float64(left.Amount)/float64(r.PerHour()), century) * float64(time.Hour))
	}
	return allowance
}

// Of returns the limits for a lease's agent.
func (m Meter) Of(l *model.Lease) protocol.Limits {
	limits := m.For(l.Rental)
	inherited := protocol.Allowance{Left: l.Limit.At.Sub(m.Now()), Reason: l.Limit.Reason}
	if inherited.Reason != nil && (limits.Until.Reason == nil || inherited.Left < limits.Until.Left) {
		limits.Until = inherited
	}
	if l.Spot() && !l.Price.IsZero() {
		limits.Rise = float64(l.Ceiling.Amount) / float64(l.Price.Amount)
	}
	return limits
}

// CheckAffordable refuses a machine on which the limits leave no useful time.
func (m Meter) CheckAffordable(r model.Rental) error {
	if first := m.For(r).First(); first.Reason != nil && first.Left < MinUsefulTime {
		return msg.LimitSpent.With("reason", first.Reason)
	}
	return nil
}
