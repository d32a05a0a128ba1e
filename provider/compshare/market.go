package compshare

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const defaultDiskGB = 100

// pool is a model in a zone.
type pool struct {
	product
	image string
	offer provider.Offer
}

type search struct {
	*market
	pools  []pool
	diskGB int64
}

func (m *market) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	s := &search{market: m, diskGB: cmp.Or(round.GiB(request.DiskBytes), defaultDiskGB)}
	zones, err := m.zonesNamed(ctx, request.Regions)
	if err != nil {
		return nil, err
	}
	// A model that has no spot is offered at its usual price.
	for _, chargeType := range []string{spot, postpay} {
		if chargeType == postpay || request.Spot {
			if err := s.addPools(ctx, request, zones, chargeType); err != nil {
				return nil, err
			}
		}
	}
	if len(s.pools) == 0 {
		return nil, provider.Errorf(provider.ErrRefused, "no zone that was asked for has instances of %d × %s", max(request.GPUs, 1), strings.Join(request.Models, " or "))
	}
	return s, nil
}

func (s *search) addPools(ctx context.Context, request provider.Request, zones []zone, chargeType string) error {
	types, err := s.machineTypes(ctx, zones, chargeType)
	if err != nil {
		return err
	}
	for _, t := range types {
		size, sold := t.smallest(max(request.GPUs, 1))
		asSpot := slices.ContainsFunc(s.pools, func(p pool) bool { return p.model == t.Name && p.chargeType != chargeType })
		otherModel := len(request.Models) > 0 && !slices.Contains(request.Models, t.Name)
		if !sold || asSpot || otherModel {
			continue
		}
		p := product{zones[slices.IndexFunc(zones, func(z zone) bool { return z.Zone == t.Zone })], size, t.Name, chargeType}
		image, err := s.image(ctx, p.Region, request.Image)
		if err != nil {
			return err
		}
		price, err := s.price(ctx, p)
		if err != nil {
			return err
		}
		offer := provider.Offer{
			Host: t.Name + "@" + t.Zone, Region: t.Zone, Model: t.model(), Image: image.Name, Discounted: chargeType == spot,
			Price: price.Instance.per(size.GPUs), DiskPrice: (price.Disks + price.SystemDisks + price.CompShareImage).per(1),
		}
		for _, sold := range t.MachineSizes {
			offer.Total = max(offer.Total, sold.Gpu)
		}
		s.pools = append(s.pools, pool{p, image.ID, offer})
	}
	return nil
}

// machine has what a check of the capacity and an order have in common.
func (s *search) machine(p pool) params {
	return p.zone.params().with(params{
		"GpuType": p.model, "MachineType": "G", "MinimalCpuPlatform": "Auto", "CompShareImageId": p.image, "ChargeType": p.chargeType,
		"Disks.0.IsBoot": "true", "Disks.0.Type": "CLOUD_SSD", "Disks.0.Size": strconv.FormatInt(s.diskGB, 10),
	})
}

// Look costs a request for each pool. The one call that covers them all is up to five minutes old.
func (s *search) Look(ctx context.Context, _ int) (provider.Page, error) {
	page := provider.Page{Pages: 1}
	for _, p := range s.pools {
		offer, err := s.check(ctx, p)
		if err != nil {
			return provider.Page{}, err
		}
		page.Offers = append(page.Offers, offer)
	}
	if !slices.ContainsFunc(page.Offers, func(o provider.Offer) bool { return o.Obstacle == "" }) {
		return provider.Page{}, provider.Errorf(provider.ErrRefused, "image %s supports none of these GPUs: choose another with --image", page.Offers[0].Image)
	}
	return page, nil
}

// check gives as idle cards the largest instance that the pool has room for.
func (s *search) check(ctx context.Context, p pool) (provider.Offer, error) {
	type spec struct {
		shape
		ResourceEnough bool
	}
	offer := p.offer
	specs, err := readList[spec](ctx, s.market, "CheckCompShareResourceCapacity", s.machine(p), "Specs")
	if errors.Is(err, errImageUnfit) {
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
	at := slices.IndexFunc(s.pools, func(p pool) bool { return p.offer.Host == offer.Host && p.offer.Discounted == offer.Discounted })
	if at < 0 {
		return "", provider.Errorf(provider.ErrRefused, "%s is not among this search's offers", offer.Host)
	}
	p := s.pools[at]
	var reply orderReply
	if err := s.call(ctx, wire.Spends, "CreateCompShareInstance", s.machine(p).with(p.params()).with(params{"Name": name}), &reply); err != nil {
		return "", err
	}
	s.products.Store(reply.IDs[0], p.product)
	return reply.IDs[0], nil
}
