package compshare

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type search struct {
	*market
	// latest is never nil. It is made anew at each poll for as long as a part of it has failed.
	latest atomic.Pointer[survey]
}

func (m *market) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	zones, err := m.zonesNamed(ctx, request.Regions)
	if err != nil {
		return nil, err
	}
	first := &survey{market: m, request: request, zones: zones}
	first.run(ctx)
	if err := first.failed.forAll(); err != nil {
		return nil, err
	}
	if len(first.pools) == 0 {
		return nil, cmp.Or(first.failed.mildest(), first.noImage,
			provider.Wrap(provider.ErrRefused, msg.NoZoneHasCards.With("gpus", max(request.GPUs, 1), "models", strings.Join(request.Models, " or "))))
	}
	s := &search{market: m}
	s.latest.Store(first)
	return s, nil
}

// pools asks again for whatever has failed so far.
func (s *search) pools(ctx context.Context) ([]pool, failures) {
	last := s.latest.Load()
	if len(last.failed) == 0 {
		return last.pools, nil
	}
	next := &survey{market: s.market, request: last.request, zones: last.zones, earlier: last.pools}
	if next.run(ctx); next.failed.forAll() == nil {
		s.latest.Store(next)
	}
	return next.pools, slices.Clone(next.failed)
}

// Look costs a request for each pool. The one call that covers them all is up to five minutes old.
func (s *search) Look(ctx context.Context, _ int) (provider.Page, error) {
	pools, failed := s.pools(ctx)
	var offers []provider.Offer
	for _, p := range pools {
		if failed.forAll() != nil {
			break
		}
		offer, err := s.check(ctx, p)
		if failed.add(p.offer.Host, err); err == nil {
			offers = append(offers, offer)
		}
	}
	if err := failed.forAll(); err != nil {
		return provider.Page{}, err
	}
	if !slices.ContainsFunc(offers, func(o provider.Offer) bool { return o.Obstacle == "" }) {
		return provider.Page{}, cmp.Or(failed.mildest(), provider.Wrap(provider.ErrRefused, msg.NoZoneFits.With()))
	}
	return provider.Page{Offers: offers, Pages: 1, Skipped: failed.skipped()}, nil
}

// check gives as idle cards the largest instance that the pool has room for.
func (s *search) check(ctx context.Context, p pool) (provider.Offer, error) {
	type spec struct {
		shape
		ResourceEnough bool
	}
	offer := p.offer
	if offer.Obstacle != "" {
		return offer, nil
	}
	specs, err := readList[spec](ctx, s.market, "CheckCompShareResourceCapacity", p.machine(), "Specs")
	if refusal, ok := errors.AsType[retCodeError](err); ok && slices.Contains(imageCodes, refusal.code) {
		offer.Obstacle, err = provider.NoImage, nil
	}
	fits := slices.Contains(specs, spec{p.shape, true})
	for _, spec := range specs {
		if spec.ResourceEnough && (fits || spec.GPUs < p.GPUs) {
			offer.Idle = max(offer.Idle, spec.GPUs)
		}
	}
	return offer, err
}

type orderReply struct {
	IDs []string `json:"UHostIds"`
}

func (r *orderReply) whole() bool { return len(r.IDs) == 1 && r.IDs[0] != "" }

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	p, err := s.poolOf(ctx, offer)
	if err != nil {
		return "", err
	}
	var reply orderReply
	if err := s.call(ctx, wire.Spends, "CreateCompShareInstance", p.machine().with(p.params()).with(params{"Name": name}), &reply); err != nil {
		return "", err
	}
	s.products.Store(reply.IDs[0], p.product)
	return reply.IDs[0], nil
}

// poolOf makes requests only for an offer of another search, whose pool this one has not been able to read.
func (s *search) poolOf(ctx context.Context, offer provider.Offer) (pool, error) {
	offered := func(p pool) bool { return p.offer.Host == offer.Host && p.offer.Discounted == offer.Discounted }
	pools, failed := s.latest.Load().pools, failures{}
	if !slices.ContainsFunc(pools, offered) {
		pools, failed = s.pools(ctx)
	}
	if at := slices.IndexFunc(pools, offered); at >= 0 {
		return pools[at], nil
	}
	return pool{}, cmp.Or(failed.mildest(), provider.Errorf(provider.ErrRefused, "%s is not among this search's offers", offer.Host))
}
