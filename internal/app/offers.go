package app

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Offer is a host, or a pool of them. Its JSON is that of `snipe offers --json`.
type Offer struct {
	Account   string `json:"account"`
	Host      string `json:"host"`
	Region    string `json:"region"`
	GPU       string `json:"gpu"`
	MemoryMiB int64  `json:"memory_mib"`
	Idle      int    `json:"idle"`
	Total     int    `json:"total"`
	event.Price
	// Spot is set if the price is the lowest bid that wins.
	Spot bool `json:"spot,omitempty"`
	// Discounted is set for a fixed spot price. Blind is set where only an order tells stock and price.
	Discounted bool          `json:"discounted,omitempty"`
	Blind      bool          `json:"blind,omitempty"`
	Image      string        `json:"image,omitempty"`
	Refused    event.Refusal `json:"refused,omitempty"`

	rank int
}

func offerOf(account string, c hunt.Candidate, pooled bool) Offer {
	memory, _ := gpu.Memory(c.Model.Name, c.Model.MemoryBytes)
	if c.Blind {
		c.Idle = 0
	}
	if pooled { // its total is the size of one machine
		c.Total = 0
	}
	return Offer{account, c.Host, c.Region, c.Model.Name, memory >> 20, c.Idle, c.Total, event.Price(c.Price), c.Spot, c.Discounted, c.Blind, c.Image, c.Refused, c.Rank}
}

// IdleText writes how many cards are idle, and of how many where that is known.
func (o Offer) IdleText() string {
	switch {
	case o.Blind:
		return "?"
	case o.Total > 0:
		return fmt.Sprint(o.Idle, "/", o.Total)
	case o.Idle == 0:
		return "0"
	}
	return fmt.Sprint(o.Idle, "+") // a pool does not say how large it is
}

// OffersRequest says which offers to list.
type OffersRequest struct {
	Job job.Job
	// Pages is how many pages of each market to read, at a request each.
	Pages int
	// All includes hosts with no idle card.
	All bool
}

// OfferList is the offers of all accounts, best first.
type OfferList struct {
	Offers []Offer
	// Partial is set if an account could not be asked.
	Partial bool
}

// accountOffers is what one account offers.
type accountOffers struct {
	offers  []Offer
	unknown account.Unknown
	// lacks is set if it has nothing of the kind, which is no failure while another has.
	lacks error
	// noStock explains offers whose stock and price are unknown until ordered.
	noStock *msg.Message
	// skipped names the parts of the market that could not be read.
	skipped []*msg.Message
}

// Offers compares the accounts' idle cards.
func (m Markets) Offers(ctx context.Context, request OffersRequest) (OfferList, error) {
	answers, err := askMarkets(m.app, request.Job.On, func(env *engine.Env, opened *account.Account) (accountOffers, error) {
		return request.ask(ctx, env, opened)
	})
	if err != nil {
		return OfferList{}, err
	}
	if !slices.ContainsFunc(answers.each, func(answer accountOffers) bool { return answer.lacks == nil }) {
		return OfferList{}, answers.each[0].lacks
	}
	list := OfferList{Offers: []Offer{}, Partial: answers.partial}
	var unknown []account.Unknown
	for _, answer := range answers.each {
		if answer.noStock != nil {
			m.app.options.Say(answer.noStock)
		}
		for _, warning := range answer.skipped {
			m.app.options.Say(warning)
		}
		if answer.lacks != nil {
			m.app.options.Say(msg.From(answer.lacks))
		} else {
			unknown = append(unknown, answer.unknown)
		}
		list.Offers = append(list.Offers, answer.offers...)
	}
	sortOffers(list.Offers, answers.config.Rates())
	return list, market.KnownNowhere(unknown)
}

func (r *OffersRequest) ask(ctx context.Context, env *engine.Env, opened *account.Account) (accountOffers, error) {
	watch, unknown, err := openWatch(ctx, env, opened, &r.Job)
	if msg.UnknownName.Is(err) || msg.NoCardThatLarge.Is(err) {
		return accountOffers{lacks: err}, nil
	} else if err != nil {
		return accountOffers{}, err
	}
	candidates, err := watch.Gather(ctx, env.Now, r.Pages, func([]hunt.Candidate) bool { return false })
	answer, traits := accountOffers{unknown: unknown, skipped: watch.Warnings()}, opened.Provider.Traits()
	if traits.Blind {
		answer.noStock = msg.NoOfferSearch.With("account", opened.Name)
	}
	for _, c := range candidates {
		if r.All || c.Idle > 0 {
			answer.offers = append(answer.offers, offerOf(opened.Name, c, traits.Pooled))
		}
	}
	return answer, err
}

func openWatch(ctx context.Context, env *engine.Env, opened *account.Account, j *job.Job) (*hunt.Watch, account.Unknown, error) {
	cfg, err := env.Config("")
	if err != nil {
		return nil, nil, err
	}
	limit, err := j.Limit(opened.Provider, cfg.Rates())
	if err != nil {
		return nil, nil, err
	}
	plan := j.Plan(env.Now(), j.BidsAt(opened.Provider))
	if limit.ByModel, err = pricehistory.Tariffs(env.Ledger, opened.Name, opened.Provider.Traits().Currency, &j.Request, plan); err != nil {
		return nil, nil, err
	}
	search, err := market.OpenSearch(ctx, opened, &j.Request)
	if err != nil {
		return nil, nil, err
	}
	return &hunt.Watch{Account: opened, Source: search.Market, Limit: limit}, search.Unknown, nil
}

// sortOffers puts first what can be taken, then goes by the user's models and by price.
// Currencies with no rate between them stay apart, in the order of the accounts.
func sortOffers(offers []Offer, rates bidding.Rates) {
	var bases []string
	worth := map[event.Price][2]int64{}
	for _, o := range offers {
		price := bidding.Money(o.Price)
		base := slices.IndexFunc(bases, func(base string) bool { _, ok := rates.Convert(price, base); return ok })
		if price.IsZero() {
			worth[o.Price] = [2]int64{math.MaxInt64}
			continue
		} else if base < 0 {
			base, bases = len(bases), append(bases, price.Currency)
		}
		converted, _ := rates.Convert(price, bases[base])
		worth[o.Price] = [2]int64{int64(base), int64(converted.Amount)}
	}
	slices.SortStableFunc(offers, func(x, y Offer) int {
		xPrice, yPrice := worth[x.Price], worth[y.Price]
		return cmp.Or(min(len(x.Refused), 1)-min(len(y.Refused), 1), x.rank-y.rank, slices.Compare(xPrice[:], yPrice[:]))
	})
}
