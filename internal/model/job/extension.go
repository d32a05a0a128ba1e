package job

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

// Extension is what is added to the limits of a run that is under way.
type Extension struct {
	Time   time.Duration `json:"time,omitempty"`
	Budget bidding.Money `json:"budget,omitzero"`
}

// RaiseBudget returns a budget with the extension's added. currency is what the budget is in if it names none.
// It reports false for want of an exchange rate.
func (e Extension) RaiseBudget(budget bidding.Money, currency string, rates bidding.Rates) (bidding.Money, bool) {
	added, ok := e.Budget, true
	if added.Currency != "" {
		budget.Currency = cmp.Or(budget.Currency, currency, added.Currency)
		added, ok = rates.Convert(added, budget.Currency)
	}
	budget.Amount += added.Amount
	return budget, ok
}

// AddTime puts off --max-time and --until, where the request has them.
func (r *Request) AddTime(more time.Duration) {
	r.Extended += more
	if r.MaxTime > 0 {
		r.MaxTime += more
	}
	if !r.StopAt.IsZero() {
		r.StopAt = r.StopAt.Add(more)
		r.Until = r.StopAt.In(r.Zone()).Format("15:04")
	}
}
