package monitor

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	// horizon is how long a run without limits is taken to go on.
	horizon = 6 * time.Hour
	// recovery is how far the balance must rise above a step before that step is warned of again.
	// It is more than the estimate swings on a market that charges once an hour.
	recovery = 2 * time.Hour
	anyTime  = time.Duration(math.MaxInt64)
)

// balanceSteps say when to warn of a balance that is too low: when it has this long left.
var balanceSteps = []time.Duration{anyTime, 3 * time.Hour, time.Hour}

// checkBalance makes a request only while a run spends on the account.
func (m *market) checkBalance(ctx context.Context) time.Duration {
	wallet, ok := provider.As[provider.Wallet](m.Provider)
	if !ok {
		return day
	}
	runs := m.spenders()
	if len(runs) == 0 {
		return checkEvery / 2
	}
	balance, ok := ask(ctx, m, wallet.Balance)
	if !ok {
		return checkEvery
	} else if balance.Currency == "" { // the market does not tell this account's balance
		return day
	}

	perHour, needed, lasts := runs.perHour(), runs.costWithin(anyTime), runs.timeToSpend(balance.Amount)
	ample := balance.Amount >= needed+cost(perHour, recovery)
	var due []string
	for _, step := range balanceSteps {
		for _, r := range runs {
			if told := key("balance", m.Name, r.Run, step); ample || lasts-recovery > step && lasts != anyTime {
				m.announcer.unmark(told)
			} else if balance.Amount < needed && lasts <= step {
				due = append(due, told)
			}
		}
	}
	money := func(amount bidding.Decimal) bidding.Money {
		const cent = bidding.One / 100
		return bidding.Money{Amount: (amount + cent/2) / cent * cent, Currency: balance.Currency}
	}
	m.announcer.once(m.Name, msg.BalanceShort.With("account", m.Name, "balance", money(balance.Amount), "duration", lasts.Round(time.Minute),
		"price", money(perHour), "runs", runs.names(), "needed", money(needed)), due...)
	return checkEvery
}

// spenders are the runs that spend on an account, in the order in which they will end.
type spenders []pool.Spending

func (m *market) spenders() (runs spenders) {
	cfg := m.options.Config()
	open, _ := m.env.Ledger.Recent(0) // on an error, the runs are counted at the next check
	for _, state := range open {
		// A run with another configuration file may mean another account by this name.
		if spending, ok := pool.SpendingOf(m.env, cfg, &state, m.Name, m.Provider.Traits().Currency); ok && state.Pool.Config == cfg.Path {
			spending.Left = cmp.Or(spending.Left, horizon)
			runs = append(runs, spending)
		}
	}
	slices.SortFunc(runs, func(a, b pool.Spending) int { return cmp.Compare(a.Left, b.Left) })
	return runs
}

func cost(perHour bidding.Decimal, d time.Duration) bidding.Decimal {
	return bidding.Money{Amount: perHour}.Cost(1, d).Amount
}

func (runs spenders) perHour() (total bidding.Decimal) {
	for _, r := range runs {
		total += r.PerHour
	}
	return total
}

func (runs spenders) costWithin(d time.Duration) (total bidding.Decimal) {
	for _, r := range runs {
		total += cost(r.PerHour, min(r.Left, d))
	}
	return total
}

// timeToSpend returns when the runs will have spent that much, or anyTime if they never will.
func (runs spenders) timeToSpend(balance bidding.Decimal) time.Duration {
	var passed time.Duration
	for i, r := range runs {
		if runs.costWithin(r.Left) > balance {
			hours := float64(max(balance-runs.costWithin(passed), 0)) / float64(runs[i:].perHour())
			return passed + time.Duration(hours*float64(time.Hour))
		}
		passed = r.Left
	}
	return anyTime
}

func (runs spenders) names() (names []string) {
	const maxNamed = 5
	for i, r := range runs {
		if i == maxNamed {
			return append(names, "…")
		}
		names = append(names, r.Run)
	}
	return names
}
