package autodlpro

import (
	"context"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
)

const (
	maxGPUs = 4
	// systemDiskGB comes with every instance; an order names only what is beyond it.
	systemDiskGB, maxExtraGB = 30, 500
)

type order struct {
	Spec    string      `json:"gpu_spec_uuid"`
	Image   string      `json:"image_uuid"`
	GPUs    int         `json:"req_gpu_amount"`
	ExtraGB int64       `json:"expand_system_disk_by_gb"`
	CUDA    cudaVersion `json:"cuda_v_from"`
	Centres []string    `json:"data_center_list,omitempty"`
	Name    string      `json:"instance_name"`
}

type search struct {
	*pro
	order order
	pools []provider.Offer
}

func (p *pro) Search(ctx context.Context, request provider.Request) (_ provider.Search, err error) {
	s := &search{pro: p, order: order{GPUs: max(request.GPUs, 1), ExtraGB: max(round.GiB(request.DiskBytes)-systemDiskGB, 0)}}
	if s.order.GPUs > maxGPUs || s.order.ExtraGB > maxExtraGB {
		return nil, provider.Wrap(provider.ErrRefused, msg.InstanceTooLarge.With("gpus", maxGPUs, "disk", systemDiskGB+maxExtraGB))
	}
	if s.order.Centres, err = centreCodes(request.Regions); err != nil {
		return nil, err
	}
	if s.order.Image, err = p.imageID(ctx, request.Image); err != nil {
		return nil, err
	}
	for _, card := range p.specs {
		if len(request.Models) == 0 || slices.Contains(request.Models, card.name) {
			s.pools = append(s.pools, s.pool(card))
		}
	}
	if !slices.ContainsFunc(s.pools, func(o provider.Offer) bool { return o.Obstacle == "" }) {
		return nil, provider.Wrap(provider.ErrRefused, msg.DefaultImageTooOld.With("models", strings.Join(request.Models, " or ")))
	}
	return s, nil
}

// pool is one kind of card in all the regions that were asked for: an order may name several.
func (s *search) pool(card spec) provider.Offer {
	offer := provider.Offer{Host: card.id, Model: card.model(), Idle: s.order.GPUs, Image: s.order.Image}
	if len(s.order.Centres) == 1 {
		offer.Region = s.order.Centres[0]
	}
	if s.order.Image == defaultImage && card.oldestCUDA > defaultImageCUDA {
		offer.Obstacle = provider.NoImage
	}
	return offer
}

func (s *search) Look(context.Context, int) (provider.Page, error) {
	return provider.Page{Offers: slices.Clone(s.pools), Pages: 1}, nil
}

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	body := s.order
	body.Spec, body.Name, body.CUDA = offer.Host, name, max(s.cuda, s.spec(offer.Host).oldestCUDA)
	return s.Create(ctx, prefix+"/create", body)
}
