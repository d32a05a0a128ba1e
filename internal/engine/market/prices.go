package market

import (
	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
)

// Limit returns the request's price limit on a market, for a bid or for a fixed price. They differ only in a run with a deadline, which has both.
// A tariff's file is read once.
func (as *Accounts) Limit(m *Market, bid bool) (bidding.Limit, error) {
	bidsHere := bid && as.Request.BidsAt(m.Provider)
	if as.Request.HasDeadline() && !bidsHere {
		return as.fixedLimit(m)
	}
	return as.ownLimit(m)
}

func (as *Accounts) ownLimit(m *Market) (bidding.Limit, error) {
	if m.limit == nil {
		limit, err := as.Request.Limit(m.Provider, as.Config.Rates())
		if err != nil {
			return limit, err
		}
		// These are the tariffs of --tariff learned. A history that cannot be read is as good as none.
		limit.ByModel, _ = pricehistory.Tariffs(as.Env.Ledger, m.Name, m.Traits().Currency, as.Request, as.PlanOn(m))
		m.limit = &limit
	}
	return *m.limit, nil
}

func (as *Accounts) fixedLimit(m *Market) (bidding.Limit, error) {
	if m.fixedLimit == nil {
		request := as.Request.OnDemand()
		limit, err := request.Limit(m.Provider, as.Config.Rates())
		if err != nil {
			return limit, err
		}
		m.fixedLimit = &limit
	}
	return *m.fixedLimit, nil
}

// PlanOn describes the request to a learned tariff on that market.
func (as *Accounts) PlanOn(m *Market) bidding.Plan {
	return as.Request.Plan(as.Created(), as.Request.BidsAt(m.Provider))
}

// ceiling returns how far a bid may be raised to win its machine back: --max-price, or else twice the bid.
// Beyond that, another machine is the better buy.
// With a budget it is never more than twice the bid, so that the agent's count of the cost stays close.
func (as *Accounts) ceiling(m *Market, bid bidding.Money) bidding.Money {
	limit, _ := as.ownLimit(m) // without one, no bid is raised
	bid.Amount *= 2
	if !limit.Max.IsZero() && (!as.hasBudget() || limit.Max.Amount < bid.Amount) {
		return limit.Max
	}
	return bid
}
