package run

import (
	"math"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// leastUsefulTime is about what a machine takes to come up. With less left, none is ordered.
const leastUsefulTime = time.Minute

// limits returns what --max-time and --budget leave for a machine of that price, after all attempts so far.
func (c *controller) limits(price bidding.Money, gpus int) agent.Limits {
	var used time.Duration
	var spent bidding.Decimal
	for _, a := range c.Attempts {
		cost, billed := a.Cost(c.env.Now())
		used, spent = used+billed, spent+cost.Amount
	}
	limits := agent.Limits{Left: math.MaxInt64, IdleStop: c.Job.IdleStop}
	if c.Job.MaxTime > 0 {
		limits.Left, limits.Reason = c.Job.MaxTime-used, msg.TimeLimit.With("duration", c.Job.MaxTime)
	}
	if budget := c.Job.Budget; !budget.IsZero() && !price.IsZero() {
		const century = 100 * 365 * 24
		hours := min(float64(budget.Amount-spent)/float64(price.Amount)/float64(gpus), century)
		if left := time.Duration(hours * float64(time.Hour)); left < limits.Left {
			budget.Currency = price.Currency
			limits.Left, limits.Reason = left, msg.BudgetLimit.With("budget", budget)
		}
	}
	if limits.Reason == nil {
		limits.Left = 0
	}
	return limits
}

// checkBudget refuses a budget that cannot be compared with the market's prices.
func (c *controller) checkBudget() error {
	if given := c.Job.Budget.Currency; c.account != nil && given != "" && given != c.traits().Currency {
		return msg.WrongCurrency.With("flag", "--budget", "given", given, "currency", c.traits().Currency)
	}
	return nil
}
