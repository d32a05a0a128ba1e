package control

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/allowance"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Left returns what the caller may still spend, or nil if it has no allowance. It is counted from the ledger alone:
// a run that is over counts at its cost, and any other at its whole budget, which its machine holds it to.
func (c *Control) Left() (*bidding.Money, error) {
	if c.caller.Spend == nil {
		return nil, nil
	}
	cfg, err := c.env.Config("")
	if err != nil {
		return nil, err
	}
	left, err := c.inCurrency(*c.caller.Spend, cfg)
	runs, runsErr := c.env.Ledger.OfCaller(c.caller.Name)
	sweeps, sweepsErr := c.env.Ledger.Sweeps().OfCaller(c.caller.Name)
	if err := cmp.Or(err, runsErr, sweepsErr); err != nil {
		return nil, err
	}
	count := counter{rates: cfg.Rates(), currency: left.Currency, now: c.env.Now(), since: c.caller.Since}
	for _, run := range runs {
		left.Amount -= count.spent(&run, true)
		if run.Closed.IsZero() {
			left.Amount -= max(count.amount(run.Job.Budget)-count.spent(&run, false), 0)
		}
	}
	for _, sweep := range sweeps {
		unspent, open := count.amount(sweep.Run.Job.Budget), sweep.Outcome == nil
		for _, run := range runs {
			if run.Job.InSweep.ID == sweep.ID {
				unspent, open = unspent-count.spent(&run, false), open || run.Closed.IsZero()
			}
		}
		if open {
			left.Amount -= max(unspent, 0)
		}
	}
	if count.lacksRate {
		return nil, msg.LimitNeedsRate.With("what", "spend", "currency", left.Currency)
	}
	left.Amount = max(left.Amount, 0)
	return new(allowance.Rounded(left)), nil
}

// counter adds money up in one currency.
type counter struct {
	rates      bidding.Rates
	currency   string
	now, since time.Time
	lacksRate  bool
}

func (c *counter) amount(money bidding.Money) bidding.Decimal {
	converted, ok := c.rates.Convert(money, c.currency)
	c.lacksRate = c.lacksRate || !ok && !money.IsZero()
	return converted.Amount
}

// spent is what a run has cost. With onlyCounted it leaves out what came before the caller's period.
func (c *counter) spent(run *model.State, onlyCounted bool) (sum bidding.Decimal) {
	for _, l := range run.Pool.Leases {
		cost, _ := l.ExactCost(clock.Later(c.now, l.Ended))
		if before, _ := l.ExactCost(c.since); onlyCounted && !c.since.IsZero() {
			cost.Amount -= before.Amount
		}
		sum += c.amount(cost)
	}
	return sum
}

// inCurrency gives a bare allowance the currency of the caller's markets, if they have only one.
func (c *Control) inCurrency(amount bidding.Money, cfg *config.Config) (bidding.Money, error) {
	if amount.Currency != "" {
		return amount, nil
	}
	places, _ := account.Choose(cfg, c.env.Drivers, nil) // without a market, nothing costs anything
	return c.onMarkets("spend", amount, cfg, slices.DeleteFunc(places.Markets, c.mayNotUse))
}

func (c *Control) onMarkets(what string, amount bidding.Money, cfg *config.Config, markets []string) (bidding.Money, error) {
	var currencies []string
	for _, name := range markets {
		opened, err := c.env.OpenAccount(cfg, name, func(*msg.Message) {})
		if err != nil {
			return amount, err
		}
		if currency := opened.Provider.Traits().Currency; !slices.Contains(currencies, currency) {
			currencies = append(currencies, currency)
		}
	}
	if amount.Currency == "" && len(currencies) > 1 {
		return amount, msg.WhichCurrency.With("flag", what, "currencies", currencies)
	}
	amount.Currency = cmp.Or(append([]string{amount.Currency}, currencies...)...)
	return amount, nil
}

// fitBudget refuses a budget that is more than the caller has left. In place of none it returns all that is left.
func (c *Control) fitBudget(budget bidding.Money, cfg *config.Config, markets []string) (bidding.Money, error) {
	left, err := c.Left()
	switch {
	case left == nil:
		return budget, err
	case left.IsZero():
		return budget, msg.AllowanceSpent.With()
	case budget.IsZero():
		return *left, nil
	}
	if budget, err = c.onMarkets("--budget", budget, cfg, markets); err != nil {
		return budget, err
	}
	switch wanted, ok := cfg.Rates().Convert(budget, left.Currency); {
	case !ok:
		return budget, msg.WrongCurrency.With("flag", "--budget", "given", budget.Currency, "currency", left.Currency)
	case wanted.Amount > left.Amount:
		return budget, msg.BeyondAllowance.With("budget", budget, "left", *left)
	}
	return budget, nil
}
