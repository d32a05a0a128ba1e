package autodl

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// order is the body that the console's own page sends, empty fields included.
type order struct {
	Source   string `json:"instance_uuid,omitempty"`
	Instance struct {
		Host       string `json:"machine_id"`
		ChargeType string `json:"charge_type"`
		GPUs       int    `json:"req_gpu_amount"`
		origin
		Name      string `json:"instance_name"`
		ExtraDisk int64  `json:"expand_data_disk"`
		*cloneOptions
	} `json:"instance_info"`
	Price orderPrice `json:"price_info"`
}

// origin names the image that an instance is made from.
type origin struct {
	BaseImage       string          `json:"base_image_uuid"`
	PrivateImage    string          `json:"private_image_uuid"`
	Reproduction    string          `json:"reproduction_uuid"`
	ReproductionID  int             `json:"reproduction_id"`
	Application     string          `json:"cg_application_uuid"`
	ApplicationInfo applicationInfo `json:"cg_application_info"`
}

type applicationInfo struct {
	ImageName string `json:"image_name"`
	VersionID int    `json:"current_version_id"`
	Version   string `json:"current_version"`
	ImageID   int    `json:"image_id"`
}

type orderPrice struct {
	Coupons    []int  `json:"coupon_id_list"`
	Host       string `json:"machine_id"`
	ChargeType string `json:"charge_type"`
	Duration   int    `json:"duration"`
	GPUs       int    `json:"num"`
	ExtraDisk  int64  `json:"expand_data_disk"`
}

func (s *search) priceOn(host string) orderPrice {
	return orderPrice{Coupons: []int{}, Host: host, ChargeType: "payg", Duration: 1, GPUs: s.query.Idle, ExtraDisk: s.extraDisk}
}

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	chosen := slices.IndexFunc(s.images, func(i image) bool { return i.name() == offer.Image })
	if chosen < 0 {
		return "", provider.Wrap(provider.ErrRefused, msg.NoImageForHost.With())
	}
	var body order
	if image := s.images[chosen]; image.private {
		body.Instance.PrivateImage = image.id
	} else {
		body.Instance.BaseImage = image.id
	}
	return s.place(ctx, "/order/instance/create/payg", body, offer, name)
}

// place completes an order with what all have in common, and sends it.
func (s *search) place(ctx context.Context, path string, body order, offer provider.Offer, name string) (string, error) {
	body.Price = s.priceOn(offer.Host)
	info := &body.Instance
	info.Host, info.ChargeType, info.GPUs, info.Name, info.ExtraDisk = offer.Host, "payg", s.query.Idle, name, s.extraDisk
	if s.cache != nil { // after the order, which must not wait for the disk
		defer s.cache.Put(orderedPrice+offer.Host, fmt.Append(nil, int64(offer.Price.Amount*1000/bidding.One)))
	}
	return s.Create(ctx, path, body)
}
