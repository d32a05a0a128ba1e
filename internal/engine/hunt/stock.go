package hunt

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// stock counts a later page together with the first: free hosts are sorted to the front, so alone it would seem sold out.
func (m *Market) stock(r reply) ledger.Poll {
	if firstUnread := r.number > 1 && len(m.first.Offers) == 0; m.Blind || firstUnread {
		return ledger.Poll{}
	}
	offers := m.first.Offers
	if r.number > 1 {
		offers = slices.Concat(offers, r.page.Offers)
	}
	byModel := map[string]ledger.Stock{}
	// A model that is not listed is sold out, unless the free hosts may go on beyond this page.
	if r.page.Pages <= r.number || len(offers) == 0 || offers[len(offers)-1].Idle == 0 {
		for _, model := range m.Request.Models {
			byModel[model] = ledger.Stock{GPU: model}
		}
	}
	for _, offer := range offers {
		stock, idle := byModel[offer.Model.Name], offer.Idle
		if offer.Obstacle != "" || idle < m.Request.GPUs {
			idle = 0
		}
		cheaper := stock.Price.IsZero() || !offer.Price.IsZero() && offer.Price.Amount < stock.Price.Amount
		if (idle > 0) == (stock.Idle > 0) && cheaper || idle > 0 && stock.Idle == 0 {
			stock.Price = offer.Price
		}
		stock.GPU, stock.Idle = offer.Model.Name, stock.Idle+idle
		byModel[stock.GPU] = stock
	}
	return ledger.Poll{Spot: m.Request.Spot, Stock: slices.Collect(maps.Values(byModel))}
}

// stock keeps each instance's host apart from the market's cards of its model.
func (s *Instances) stock(r reply) (poll ledger.Poll) {
	for _, instance := range r.instances {
		at := slices.IndexFunc(s.Wanted, func(want Instance) bool { return want.ID == instance.ID })
		if at < 0 || !instance.State.Off() || instance.HostIdle < 0 {
			continue
		}
		stock := ledger.Stock{GPU: instance.Model + " @ " + cmp.Or(instance.Name, instance.ID), Price: instance.Price.Or(s.Wanted[at].Price)}
		if instance.HostIdle >= instance.GPUs {
			stock.Idle = instance.HostIdle
		}
		poll.Stock = append(poll.Stock, stock)
	}
	return poll
}
