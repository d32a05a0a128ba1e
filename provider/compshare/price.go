package compshare

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// yuan is an hour's price, for a whole instance.
type yuan float64

// per returns one of that many shares, rounded up.
func (y yuan) per(shares int) bidding.Money {
	return round.Share(bidding.Money{Amount: bidding.Decimal(math.Round(float64(y) * float64(bidding.One))), Currency: currency}, shares)
}

// product is what has one price.
type product struct {
	zone
	shape
	model, chargeType string
}

func (p product) params() params {
	return p.zone.params().with(params{
		"GpuType": p.model, "GPU": strconv.Itoa(p.GPUs), "CPU": strconv.Itoa(p.CPUs), "Memory": strconv.Itoa(p.MemoryGB << 10), "ChargeType": p.chargeType,
	})
}

func (p product) cacheKey() string { return fmt.Sprint("price", p.params()) }

type price struct {
	ChargeType                                   string
	Instance, Disks, SystemDisks, CompShareImage yuan
	// InstanceDiscountType is set at night and on holidays.
	InstanceDiscountType int
}

// priceReply is whole if it has a price that lasts.
type priceReply struct {
	PriceDetails, OriginalPriceDetails []price
	chargeType                         string
}

func (r *priceReply) whole() bool { return r.lasting().Instance > 0 }

// lasting is the price without a discount that ends by the clock: each hour is billed at that hour's price.
func (r *priceReply) lasting() price {
	ours := func(prices []price) price {
		if at := slices.IndexFunc(prices, func(p price) bool { return p.ChargeType == r.chargeType }); at >= 0 {
			return prices[at]
		}
		return price{}
	}
	now := ours(r.PriceDetails)
	if now.InstanceDiscountType != 0 {
		now.Instance = ours(r.OriginalPriceDetails).Instance
	}
	return now
}

// price returns the most that an hour of a product costs, whatever the time of day.
func (m *market) price(ctx context.Context, p product) (price, error) {
	known := m.cachedPrice(p)
	if known.Instance <= 0 {
		reply := priceReply{chargeType: p.chargeType}
		if err := m.call(ctx, wire.Reads, "GetCompShareInstanceUserPrice", p.params(), &reply); err != nil {
			return price{}, err
		}
		known = reply.lasting()
		if encoded, err := json.Marshal(known); err == nil && m.cache != nil {
			m.cache.Put(p.cacheKey(), encoded)
		}
	}
	m.quoted.Store(p.cacheKey(), known.Instance)
	return known, nil
}

// lastQuoted is what price last returned, or 0. A hunt may outlast the cache, and a process its hunt.
func (m *market) lastQuoted(p product) yuan {
	stored, _ := m.quoted.Load(p.cacheKey())
	if quoted, ok := stored.(yuan); ok {
		return quoted
	}
	return m.cachedPrice(p).Instance
}

func (m *market) cachedPrice(p product) (known price) {
	if m.cache != nil {
		cached, _ := m.cache.Get(p.cacheKey())
		_ = json.Unmarshal(cached, &known) // on an error, the price stays unknown
	}
	return known
}

func (m *market) Quote(ctx context.Context, claim provider.Claim) (bidding.Money, error) {
	p, err := m.productOf(ctx, claim.ID)
	if err != nil {
		return bidding.Money{}, err
	} else if !p.hourly() {
		return bidding.Money{}, provider.Wrap(provider.ErrRefused, msg.Prepaid.With("kind", p.chargeType))
	}
	quoted, err := m.price(ctx, p)
	return quoted.Instance.per(p.GPUs), err
}

func (p product) hourly() bool { return p.chargeType == postpay || p.chargeType == spot }
