package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/provider"
)

// firstLook marks the opening of a hunt in preflight, when the user is there to be asked.
type firstLook struct{ dryRun bool }

// openHunt fetches everything that a look and an order need. first is nil for a run that is under way.
func (c *controller) openHunt(ctx context.Context, first *firstLook) (err error) {
	markets, j := c.markets, c.Job
	if j.HasDeadline() {
		j.Request = j.OnDemand()
	}
	if bound := c.boundTo(); bound != nil {
		markets = []*market{c.marketNamed(bound.Account)}
		if c.onlyOnDisk() {
			j.Instances = []string{bound.Instance}
		} else if len(j.Instances) == 0 {
			j.Regions = []string{bound.Region}
		}
	}
	if c.hunter, markets, err = c.newHunt(ctx, markets, j, first); err == nil && first != nil {
		c.keepMarkets(markets)
	}
	return err
}

// newHunt also returns the markets that take part.
func (c *controller) newHunt(ctx context.Context, markets []*market, j job.Job, first *firstLook) (_ *hunt.Hunt, _ []*market, err error) {
	var sources map[*market]hunt.Source
	if len(j.Instances) == 0 {
		sources, err = c.openShelves(ctx, markets, &j, first)
	} else {
		sources, err = c.openInstances(ctx, markets, j.Instances, first)
		if err == nil && j.CloneAfter > 0 {
			err = c.openClones(ctx, sources, j.Instances[0], first)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	markets = slices.DeleteFunc(slices.Clone(markets), func(m *market) bool { return sources[m] == nil })
	hunter := &hunt.Hunt{
		Rates: c.config.Rates(), Eager: j.Eager, MaxLooks: j.MaxRetries,
		Commons: c.env.Commons, Now: c.env.Now, Random: c.env.Random, Emit: func(body event.Body) { c.emit(body) },
	}
	for _, m := range markets {
		limit, err := c.limitFor(m, j.Spot)
		if err != nil {
			return nil, nil, err
		}
		hunter.Watches = append(hunter.Watches, &hunt.Watch{Account: m.Account, Source: sources[m], Limit: limit, Looks: c.Looks})
	}
	return hunter, markets, nil
}

func (c *controller) openShelves(ctx context.Context, markets []*market, j *job.Job, first *firstLook) (map[*market]hunt.Source, error) {
	shelves := make([]Shelves, len(markets))
	passed, err := c.eachMarket(ctx, markets, func(ctx context.Context, m *market) (err error) {
		s := &shelves[slices.Index(markets, m)]
		key := ""
		if m.traits().KeyAtOrder && (first == nil || !first.dryRun) {
			key = remote.PublicKey(m.key.PublicKey())
		}
		question := fmt.Sprintf("%q %q %d %#v %s", j.Types, j.Avoid, j.MinVRAM, requestFor(m.Account, j), key)
		*s, err = account.Recall(ctx, c.env.Memo, m.Account, question, func(ctx context.Context) (Shelves, error) { return shelvesFor(ctx, m.Account, j, key) })
		if err != nil {
			return err
		}
		s.Market = new(*s.Market) // each hunt keeps its own place in the pages
		if err := c.readyAgents(ctx, s.Market); err != nil || first != nil && first.dryRun {
			return err
		}
		memo := c.env.Memo
		if c.Intent != nil { // the listing must be newer than its orders
			memo = nil
		}
		claims, err := account.Share(ctx, memo, m.Account, "claims", m.Provider.Claims)
		m.remember(claims)
		return err
	})
	if err != nil {
		return nil, err
	}
	sources := map[*market]hunt.Source{}
	var unknown []account.Unknown
	for _, m := range passed {
		s := shelves[slices.Index(markets, m)]
		sources[m], unknown = s.Market, append(unknown, s.Unknown)
		m.models = slices.SortedFunc(maps.Keys(s.Wanted), func(a, b string) int { return cmp.Or(s.Wanted[a].Rank-s.Wanted[b].Rank, cmp.Compare(a, b)) })
	}
	if first == nil || len(passed) < len(markets) { // the name may be one of a market that is left out
		return sources, nil
	}
	return sources, KnownNowhere(unknown)
}

// Shelves is a market that is ready to be looked at.
type Shelves struct {
	*hunt.Market
	// Unknown are the job's models and regions that it does not have.
	Unknown account.Unknown
}

// OpenShelves checks a job's models, regions and image against a market. It must have one of each kind that are named.
func OpenShelves(ctx context.Context, a *account.Account, j *job.Job) (Shelves, error) {
	return shelvesFor(ctx, a, j, "")
}

// shelvesFor takes the key that what is ordered there is to admit.
func shelvesFor(ctx context.Context, a *account.Account, j *job.Job, publicKey string) (Shelves, error) {
	wanted, unknown, err := a.Models(ctx, j.Types, j.MinVRAM)
	if err != nil {
		return Shelves{}, err
	}
	request := requestFor(a, j)
	request.Models, request.PublicKey = slices.Sorted(maps.Keys(wanted)), publicKey
	for {
		var name *provider.NameError
		search, err := account.Ask(ctx, a, func(ctx context.Context) (provider.Search, error) {
			search, err := a.Provider.Search(ctx, request)
			name, _ = errors.AsType[*provider.NameError](err)
			return search, err
		})
		if name == nil || name.Field != "region" || len(request.Regions) < 2 || !slices.Contains(request.Regions, name.Name) {
			return Shelves{&hunt.Market{Search: search, Wanted: wanted, Request: request, Unwanted: j.Avoid, Blind: a.Provider.Traits().Blind}, unknown}, err
		}
		unknown[name.Name], request.Regions = err, slices.DeleteFunc(request.Regions, func(r string) bool { return r == name.Name })
	}
}

// requestFor lacks the models, whose names only the market knows.
func requestFor(a *account.Account, j *job.Job) provider.Request {
	return provider.Request{
		GPUs: j.Cards(), Regions: slices.Clone(j.Regions), Image: cmp.Or(j.Image, a.Config.Image), DiskBytes: j.Disk, Spot: spotAt(j, a.Provider),
	}
}

// KnownNowhere returns the complaint about a name that none of the accounts has: it is a typo.
func KnownNowhere(accounts []account.Unknown) error {
	for _, unknown := range accounts[:min(len(accounts), 1)] {
		for _, name := range slices.Sorted(maps.Keys(unknown)) {
			if !slices.ContainsFunc(accounts, func(other account.Unknown) bool { return other[name] == nil }) {
				return unknown[name]
			}
		}
	}
	return nil
}
