package market

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/provider"
)

// offerSearch opens a hunt for new instances.
type offerSearch struct {
	as      *Accounts
	request *job.Request
	first   *Preflight
}

func (o offerSearch) dryRun() bool { return o.first != nil && o.first.DryRun }

func (o offerSearch) open(ctx context.Context, markets []*Market) (map[*Market]hunt.Source, error) {
	searches := make([]Search, len(markets))
	passed, err := o.as.checkEach(ctx, markets, func(ctx context.Context, m *Market) (err error) {
		searches[slices.Index(markets, m)], err = o.openOn(ctx, m)
		return err
	})
	if err != nil {
		return nil, err
	}
	sources := map[*Market]hunt.Source{}
	var unknown []account.Unknown
	for _, m := range passed {
		s := searches[slices.Index(markets, m)]
		sources[m], unknown = s.Market, append(unknown, s.Unknown)
		m.Models = slices.SortedFunc(maps.Keys(s.Wanted), func(a, b string) int { return cmp.Or(s.Wanted[a].Rank-s.Wanted[b].Rank, cmp.Compare(a, b)) })
	}
	if o.first == nil || len(passed) < len(markets) { // skip the check for typos after preflight, or if a market that may know the name was left out
		return sources, nil
	}
	return sources, KnownNowhere(unknown)
}

func (o offerSearch) openOn(ctx context.Context, m *Market) (Search, error) {
	key, r, cache := "", o.request, o.as.Env.Cache
	if m.Traits().KeyAtOrder && !o.dryRun() {
		key = remote.PublicKey(m.key.PublicKey())
	}
	question := fmt.Sprintf("%q %q %d %v %#v %s", r.Types, r.Avoid, r.MinVRAM, r.ExpectedDuration(), requestFor(m.Account, r), key)
	search, err := account.Recall(ctx, cache, m.Account, question, func(ctx context.Context) (Search, error) {
		return account.WithCatalogues(ctx, m.Account, func(ctx context.Context) (Search, error) { return searchFor(ctx, m.Account, r, key) })
	})
	if err != nil {
		return search, err
	}
	search.Market = new(*search.Market) // each hunt keeps its own place in the pages
	if err := o.readyAgents(ctx, search.Market); err != nil || o.dryRun() {
		return search, err
	}
	instances, err := o.list(ctx, m)
	m.remember(instances)
	return search, err
}

// list returns the instances that exist before an order. One that a shared listing lacks is at worst reported as perhaps ours.
func (o offerSearch) list(ctx context.Context, m *Market) ([]provider.Claim, error) {
	if o.as.Pool.Order != nil { // the listing must be newer than the pool's orders
		return account.Ask(ctx, m.Account, m.Provider.Claims)
	}
	return m.sharedListing(ctx, time.Minute)
}

// Search is a market that is ready to be polled.
type Search struct {
	*hunt.Market
	// Unknown are the request's models and regions that it does not have.
	Unknown account.Unknown
}

// OpenSearch checks a request's models, regions and image against a market. It must have one of each kind that are named.
func OpenSearch(ctx context.Context, a *account.Account, asked *job.Request) (Search, error) {
	return searchFor(ctx, a, asked, "")
}

// searchFor builds a market's search for the request. publicKey is the SSH key that the ordered machines are to accept.
func searchFor(ctx context.Context, a *account.Account, asked *job.Request, publicKey string) (Search, error) {
	wanted, unknown, err := a.Models(ctx, asked.Types, asked.MinVRAM)
	if err != nil {
		return Search{}, err
	}
	request := requestFor(a, asked)
	request.Models, request.PublicKey = slices.Sorted(maps.Keys(wanted)), publicKey
	for {
		var name *provider.NameError
		search, err := account.Ask(ctx, a, func(ctx context.Context) (provider.Search, error) {
			search, err := a.Provider.Search(ctx, request)
			name, _ = errors.AsType[*provider.NameError](err)
			return search, err
		})
		if name == nil || name.Field != "region" || len(request.Regions) < 2 || !slices.Contains(request.Regions, name.Name) {
			return Search{&hunt.Market{
				Search: search, Wanted: wanted, Request: request, Unwanted: asked.Avoid, JobTime: asked.ExpectedDuration(), Blind: a.Provider.Traits().Blind,
			}, unknown}, err
		}
		unknown[name.Name], request.Regions = err, slices.DeleteFunc(request.Regions, func(r string) bool { return r == name.Name })
	}
}

// requestFor translates the request for a market. It leaves the models for the caller to add, under the market's own names.
func requestFor(a *account.Account, asked *job.Request) provider.Request {
	return provider.Request{
		GPUs: asked.Cards(), Regions: slices.Clone(asked.Regions), Image: cmp.Or(asked.Image, a.Config.Image), DiskBytes: asked.Disk, Spot: spotAt(asked, a.Provider),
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
