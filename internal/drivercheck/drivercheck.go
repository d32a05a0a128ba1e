// Package drivercheck is the harmless part of the drivers' conformance suite: it only reads, so it may be run on a real account.
package drivercheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts. A check is skipped if it had nothing to judge.
const (
	Pass Verdict = "pass"
	Fail Verdict = "fail"
	Skip Verdict = "skip"
)

// Result is the outcome of one check.
type Result struct {
	Check   string       `json:"check"`
	Verdict Verdict      `json:"result"`
	Detail  *msg.Message `json:"detail"`
}

// Subject is a driver to be checked.
type Subject struct {
	provider.Provider
	// Request returns what to look for.
	Request func() (provider.Request, error)
	// Stranger returns the driver with a token that is not valid. It is called last, and is nil if there is no token.
	Stranger func() (provider.Provider, error)
	// Explain gives an error of the driver's its remedy.
	Explain func(error) error
}

type checker struct {
	Subject
	models []provider.Model
}

// Run makes every check, with about one request each.
func Run(ctx context.Context, subject Subject) (results []Result) {
	c := &checker{Subject: subject}
	for _, check := range []struct {
		name string
		run  func(context.Context) (Verdict, *msg.Message)
	}{
		{"models", c.listsModels}, {"offers", c.offersMatch}, {"instances", c.listsInstances}, {"balance", c.tellsBalance}, {"wrong token", c.refusesStranger},
	} {
		verdict, detail := check.run(ctx)
		results = append(results, Result{check.name, verdict, detail})
	}
	return results
}

func (c *checker) failed(err error) (Verdict, *msg.Message) { return Fail, msg.From(c.Explain(err)) }

func (c *checker) listsModels(ctx context.Context) (Verdict, *msg.Message) {
	models, err := c.Models(ctx)
	if err != nil {
		return c.failed(err)
	}
	if len(models) == 0 || slices.ContainsFunc(models, func(m provider.Model) bool { return m.Name == "" || m.MemoryBytes < 0 }) {
		return Fail, msg.CheckNoModels.With()
	}
	c.models = models
	return Pass, msg.CheckCounted.With("count", len(models))
}

func (c *checker) offersMatch(ctx context.Context) (Verdict, *msg.Message) {
	if c.models == nil {
		return Skip, msg.CheckNeedsModels.With()
	}
	request, err := c.Request()
	if err != nil {
		return c.failed(err)
	}
	search, err := c.Search(ctx, request)
	if err != nil {
		return c.failed(err)
	}
	page, err := search.Look(ctx, 1)
	switch {
	case err != nil:
		return c.failed(err)
	case len(page.Skipped) > 0:
		return Fail, msg.CheckPartUnread.With("part", page.Skipped[0].Part, "detail", page.Skipped[0].Detail)
	case len(page.Offers) == 0:
		return Skip, msg.CheckNoOffers.With()
	}
	for _, offer := range page.Offers {
		listed := slices.ContainsFunc(c.models, func(m provider.Model) bool { return m.Name == offer.Model.Name })
		if !listed || len(request.Models) > 0 && !slices.Contains(request.Models, offer.Model.Name) {
			return Fail, msg.CheckStrangeModel.With("host", offer.Host, "model", offer.Model.Name)
		}
		if page.Pages < 1 || !soundOffer(offer, request, c.Traits()) {
			return Fail, msg.CheckBadOffer.With("offer", fmt.Sprintf("%+v", offer))
		}
	}
	return Pass, msg.CheckCounted.With("count", len(page.Offers))
}

func soundOffer(offer provider.Offer, request provider.Request, traits provider.Traits) bool {
	priced := !offer.Price.IsZero() && offer.Price.Currency == traits.Currency
	rightKind := (offer.Spot || offer.Discounted) == request.Spot
	rightlyPriced := priced != traits.Blind || offer.Idle == 0
	return offer.Host != "" && offer.Idle >= 0 && rightKind && rightlyPriced
}

func (c *checker) listsInstances(ctx context.Context) (Verdict, *msg.Message) {
	instances, err := c.Claims(ctx)
	if err != nil {
		return c.failed(err)
	} else if len(instances) == 0 {
		return Pass, msg.CheckNoInstances.With()
	}
	seen := map[string]bool{"": true}
	for _, instance := range instances {
		login := instance.Login
		halfLogin := instance.State == provider.Running && login.Port != 0 && (login.User == "" || login.Host == "")
		wrongCurrency := !instance.Price.IsZero() && instance.Price.Currency != c.Traits().Currency
		if seen[instance.ID] || halfLogin || wrongCurrency {
			return Fail, msg.CheckBadInstance.With("instance", cmp.Or(instance.ID, instance.Name))
		}
		seen[instance.ID] = true
	}
	return Pass, msg.CheckCounted.With("count", len(instances))
}

func (c *checker) tellsBalance(ctx context.Context) (Verdict, *msg.Message) {
	wallet, ok := provider.As[provider.Wallet](c.Provider)
	if !ok {
		return Skip, msg.CheckNoAbility.With()
	}
	balance, err := wallet.Balance(ctx)
	switch {
	case err != nil:
		return c.failed(err)
	case balance == bidding.Money{}:
		return Skip, msg.CheckNoBalance.With()
	case balance.Currency != c.Traits().Currency:
		return Fail, msg.CheckBadBalance.With("balance", balance, "currency", c.Traits().Currency)
	}
	return Pass, msg.CheckBalance.With("balance", balance)
}

// refusesStranger catches the worst of faults, a failed listing that passes for an empty account.
func (c *checker) refusesStranger(ctx context.Context) (Verdict, *msg.Message) {
	if c.Stranger == nil {
		return Skip, msg.CheckNoToken.With()
	}
	stranger, err := c.Stranger()
	if err == nil {
		_, err = stranger.Claims(ctx)
	}
	switch {
	case err == nil:
		return Fail, msg.CheckStrangerListed.With()
	case !errors.Is(err, provider.ErrCredentials):
		return Fail, msg.CheckStrangerKind.With("detail", err)
	}
	return Pass, msg.CheckStrangerRefused.With()
}
