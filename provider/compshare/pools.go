package compshare

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
)

const defaultDiskGB = 100

// pool is a model in a zone, with all that an order for it needs.
type pool struct {
	product
	image    string
	diskType string
	diskGB   int64
	offer    provider.Offer
}

// machine has what a check of the capacity and an order have in common.
func (p pool) machine() params {
	return p.zone.params().with(params{
		"GpuType": p.model, "MachineType": "G", "MinimalCpuPlatform": "Auto", "CompShareImageId": p.image, "ChargeType": p.chargeType,
		"Disks.0.IsBoot": "true", "Disks.0.Type": p.diskType, "Disks.0.Size": strconv.FormatInt(p.diskGB, 10),
	})
}

func poolName(model, zone string) string { return model + "@" + zone }

// survey is one walk through the catalogues for the pools that could meet a request.
type survey struct {
	*market
	request provider.Request
	zones   []zone
	// earlier are the pools of the last survey, which need no requests.
	earlier []pool

	pools  []pool
	failed failures
	// noImage is the complaint of a zone that lacks the image. Such a zone has no pools.
	noImage error
}

// listed is a machine type that is sold in that way.
type listed struct {
	machineType
	product
}

func (s *survey) run(ctx context.Context) {
	var all []listed
	for _, region := range regionsOf(s.zones) {
		types, err := s.listedIn(ctx, region)
		s.failed.add(region, err)
		if all = append(all, types...); hitsAllZones(err) {
			return
		}
	}
	for _, t := range all {
		// Only a model that has no spot is offered at its usual price.
		if t.chargeType == postpay && slices.ContainsFunc(all, func(other listed) bool { return other.Name == t.Name && other.chargeType == spot }) {
			continue
		}
		p, err := s.pool(ctx, t)
		if _, lacks := errors.AsType[*provider.NameError](err); lacks {
			s.noImage = cmp.Or(s.noImage, err)
		} else if err == nil {
			s.pools = append(s.pools, p)
		} else if s.failed.add(poolName(t.Name, t.product.Zone), err); hitsAllZones(err) {
			return
		}
	}
}

// listedIn returns what a region has of the request's models and size, as spot first if that is wanted.
func (s *survey) listedIn(ctx context.Context, region string) (all []listed, err error) {
	chargeTypes := []string{postpay}
	if s.request.Spot {
		chargeTypes = []string{spot, postpay}
	}
	for _, chargeType := range chargeTypes {
		types, err := s.machineTypes(ctx, region, chargeType)
		if err != nil {
			return all, err
		}
		for _, t := range types {
			size, sold := t.smallest(max(s.request.GPUs, 1))
			at := slices.IndexFunc(s.zones, func(z zone) bool { return z.Region == region && z.Zone == t.Zone })
			if sold && at >= 0 && (len(s.request.Models) == 0 || slices.Contains(s.request.Models, t.Name)) {
				all = append(all, listed{t, product{s.zones[at], size, t.Name, chargeType}})
			}
		}
	}
	return all, nil
}

func (s *survey) pool(ctx context.Context, t listed) (pool, error) {
	p := t.product
	if at := slices.IndexFunc(s.earlier, func(known pool) bool { return known.cacheKey() == p.cacheKey() }); at >= 0 {
		return s.earlier[at], nil
	}
	image, err := s.image(ctx, p.zone, s.request.Image)
	if err != nil {
		return pool{}, err
	}
	price, err := s.price(ctx, p)
	if err != nil {
		return pool{}, err
	}
	offer := provider.Offer{
		Host: poolName(p.model, p.Zone), Region: p.Zone, Model: t.machineType.model(), Image: image.Name, Discounted: p.chargeType == spot,
		Price: price.Instance.per(p.GPUs), DiskPrice: (price.Disks + price.SystemDisks + price.CompShareImage).per(1),
	}
	for _, sold := range t.MachineSizes {
		offer.Total = max(offer.Total, sold.Gpu)
	}
	disk := t.bootDisk()
	diskGB := max(cmp.Or(round.GiB(s.request.DiskBytes), defaultDiskGB), disk.MinimalSize)
	if disk.MaximalSize > 0 && diskGB > disk.MaximalSize {
		offer.Obstacle = provider.SmallDisk
	}
	return pool{p, image.ID, disk.Name, diskGB, offer}, nil
}
