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

// Meter counts a pool's leases against --max-time, --until, --budget and its allowance.
type Meter struct {
	Pool    *model.Pool
	Request *job.Request
	Rates   bidding.Rates
	Now     clock.Clock
}

// For returns what the limits leave for such a machine, after all leases so far.
func (m Meter) For(r model.Rental) protocol.Limits {
	limits, now := protocol.Limits{IdleStop: m.Request.IdleStop, Extended: m.Request.Extended}, m.Now()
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
	if r.PerHour() == 0 {
		return limits
	}
	if budget := m.Request.Budget; !budget.IsZero() {
		budget.Currency = cmp.Or(budget.Currency, r.Currency())
		limits.Budget = m.timeWithin(budget, msg.BudgetLimit.With("budget", budget), r)
	}
	if given := m.Pool.Allowance; given.Reason != nil {
		limits.Budget = protocol.Limits{Time: limits.Budget, Budget: m.timeWithin(given.Amount, given.Reason, r)}.First()
	}
	return limits
}

// timeWithin returns how long such a machine may be on before the pool has cost that amount.
// It leaves nothing if an exchange rate has been taken out of the configuration since preflight.
func (m Meter) timeWithin(amount bidding.Money, reason *msg.Message, r model.Rental) protocol.Allowance {
	const century = 100 * 365 * 24
	allowance := protocol.Allowance{Reason: reason}
	all, ok := m.Rates.Convert(amount, r.Currency())
	if spent, counted := m.spent(r.Currency(), r.Price); ok && counted {
		allowance.Left = time.Duration(min(float64(all.Amount-spent.Amount)/float64(r.PerHour()), century) * float64(time.Hour))
	}
	return allowance
}

// Spent returns what the pool's leases have cost. It reports false if it has left some out for want of an exchange rate.
func (m Meter) Spent(currency string) (bidding.Money, bool) {
	return m.spent(currency, bidding.Money{})
}

// spent counts a lease whose price the market never showed at usualPrice.
func (m Meter) spent(currency string, usualPrice bidding.Money) (sum bidding.Money, ok bool) {
	sum.Currency, ok = currency, true
	for _, l := range m.Pool.Leases {
		cost, on := l.ExactCost(clock.Later(m.Now(), l.Ended))
		if l.Bills() && l.GPUs > 0 && l.Price.IsZero() {
			cost = usualPrice.ExactCost(l.GPUs, on)
		}
		converted, known := m.Rates.Convert(cost, currency)
		sum.Amount, ok = sum.Amount+converted.Amount, ok && known
	}
	return sum, ok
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
