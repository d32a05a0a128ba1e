package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// leastUsefulTime is about what a machine takes to come up. With less left, none is ordered.
const leastUsefulTime = time.Minute

// limits returns what --max-time, --until and --budget leave for such a machine, after all attempts so far.
func (c *controller) limits(r model.Rental) agent.Limits {
	limits, now := agent.Limits{IdleStop: c.Job.IdleStop}, c.env.Now()
	if c.Job.MaxTime > 0 {
		limits.Time = agent.Allowance{Left: c.Job.MaxTime, Reason: msg.TimeLimit.With("duration", c.Job.MaxTime)}
		for _, a := range c.Attempts {
			_, on := a.Cost(now)
			limits.Time.Left -= on
		}
	}
	if !c.Job.StopAt.IsZero() {
		limits.Until = agent.Allowance{Left: c.Job.StopAt.Sub(now), Reason: msg.UntilLimit.With("time", c.Job.Until)}
	}
	perHour := r.PerHour()
	if c.Job.Budget.IsZero() || perHour == 0 {
		return limits
	}
	rates, budget := c.config.Rates(), c.Job.Budget
	budget.Currency = cmp.Or(budget.Currency, r.Currency())
	// Should a rate have been taken out of the configuration since preflight, nothing is left.
	left, ok := rates.Convert(budget, r.Currency())
	for _, cost := range c.Costs(now) {
		spent, converted := rates.Convert(cost, r.Currency())
		left.Amount, ok = left.Amount-spent.Amount, ok && converted
	}
	const century = 100 * 365 * 24
	if limits.Budget.Reason = msg.BudgetLimit.With("budget", budget); ok {
		limits.Budget.Left = time.Duration(min(float64(left.Amount)/float64(perHour), century) * float64(time.Hour))
	}
	return limits
}

// checkAffordable refuses a machine on which the limits leave no useful time.
func (c *controller) checkAffordable(r model.Rental) error {
	if first := c.limits(r).First(); first.Reason != nil && first.Left < leastUsefulTime {
		return msg.LimitSpent.With("reason", first.Reason)
	}
	return nil
}

// limitsOf are the limits for an attempt's agent.
func (c *controller) limitsOf(a *model.Attempt) agent.Limits {
	limits := c.limits(a.Rental)
	if a.Spot() && !a.Price.IsZero() {
		limits.Rise = float64(a.Ceiling.Amount) / float64(a.Price.Amount)
	}
	return limits
}

// checkMoney refuses amounts that cannot be compared with every market's prices.
func (c *controller) checkMoney() error {
	currencies := c.currencies()
	for _, given := range []struct {
		flag   string
		amount bidding.Money
	}{{"--max-price", c.Job.MaxPrice}, {"--budget", c.Job.Budget}} {
		if !given.amount.IsZero() && given.amount.Currency == "" && len(currencies) > 1 {
			return msg.WhichCurrency.With("flag", given.flag, "currencies", currencies)
		}
	}
	if err := c.checkAffordable(model.Rental{}); err != nil && len(c.seats) == 0 {
		return err
	}
	for _, m := range c.markets {
		if _, err := c.limitFor(m, true); err != nil {
			return err
		}
		if _, ok := c.config.Rates().Convert(c.Job.Budget, m.traits().Currency); !ok {
			return msg.WrongCurrency.With("flag", "--budget", "given", c.Job.Budget.Currency, "currency", m.traits().Currency)
		}
	}
	return nil
}

func (c *controller) currencies() (all []string) {
	for _, m := range c.markets {
		if currency := m.traits().Currency; !slices.Contains(all, currency) {
			all = append(all, currency)
		}
	}
	return all
}
