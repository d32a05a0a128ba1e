package runpod

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/docker"
	"github.com/gpu-snipe/snipe/provider/internal/round"
)

const (
	defaultImage     = "runpod/pytorch:1.0.2-cu1281-torch280-ubuntu2404"
	defaultImageCUDA = "12.8"

	containerGB                    = 40
	defaultVolumeGB, leastVolumeGB = 40, 10
)

type order struct {
	Name        string    `json:"name"`
	Image       string    `json:"image"`
	GPU         gpuConfig `json:"gpu"`
	Cloud       cloud     `json:"cloud"`
	DataCenters []string  `json:"dataCenterIds,omitempty"`
	DiskGB      int64     `json:"disk"`
	Mounts      mounts    `json:"mounts"`
	Ports       []string  `json:"ports"`
	StartSSH    bool      `json:"startSsh"`
	Env         struct {
		// PublicKey takes the place of the account's keys on this pod alone.
		PublicKey string `json:"PUBLIC_KEY"`
	} `json:"env"`
}

type gpuConfig struct {
	ID      string `json:"id"`
	Count   int    `json:"count"`
	MinCUDA string `json:"minCudaVersion,omitempty"`
}

type mounts struct {
	Persistent mount   `json:"persistent"`
	Network    []mount `json:"network,omitempty"`
}

type mount struct {
	SizeGB int64  `json:"size"`
	Path   string `json:"path"`
}

type search struct {
	*account
	models, regions []string
	// order lacks only its name and its pool.
	order order
}

func (a *account) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	s := &search{account: a, models: request.Models, order: order{
		Image: cmp.Or(request.Image, defaultImage), GPU: gpuConfig{Count: max(request.GPUs, 1)}, Cloud: a.cloud,
		DiskGB: containerGB, Ports: []string{"22/tcp"}, StartSSH: true,
	}}
	volumeGB := max(cmp.Or(round.GiB(request.DiskBytes), defaultVolumeGB), leastVolumeGB)
	s.order.Mounts.Persistent, s.order.Env.PublicKey = mount{volumeGB, home + volumeDir}, strings.TrimSpace(request.PublicKey)
	if s.order.Image == defaultImage {
		s.order.GPU.MinCUDA = defaultImageCUDA
	} else if !docker.Reference.MatchString(s.order.Image) {
		return nil, &provider.NameError{Field: "image", Name: s.order.Image, Known: []string{defaultImage}}
	}
	var err error
	if s.regions, err = a.dataCenterIDs(ctx, request.Regions); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *search) Look(ctx context.Context, _ int) (provider.Page, error) {
	query := url.Values{"include": {"AVAILABILITY"}, "product": {"POD"}, "count": {strconv.Itoa(s.order.GPU.Count)}, "cloud": {string(s.cloud)}}
	if cuda := s.order.GPU.MinCUDA; cuda != "" {
		query.Set("minCudaVersion", cuda)
	}
	types, err := s.gpuTypes(ctx, "?"+query.Encode())
	if err != nil {
		return provider.Page{}, err
	}
	page := provider.Page{Pages: 1, Skipped: types.Skipped()}
	for _, g := range types.Sound {
		if !g.soldIn(s.cloud) || len(s.models) > 0 && !slices.Contains(s.models, g.ID) {
			continue
		}
		if len(s.regions) == 0 { // without a region, the market picks among all
			page.Offers = append(page.Offers, s.offer(g, ""))
		}
		for _, region := range s.regions {
			page.Offers = append(page.Offers, s.offer(g, region))
		}
	}
	return page, nil
}

// offer has just the cards that were asked for idle, or none: the market gives no counts.
func (s *search) offer(g gpuType, region string) provider.Offer {
	offer := provider.Offer{
		Host: pool(s.cloud, g.ID, region), Region: region, Model: g.model(), Total: g.MaxCount.in(s.cloud), Image: s.order.Image,
		Price: g.Price.in(s.cloud).per(1), DiskPrice: diskPrice(containerGB, s.order.Mounts.Persistent.SizeGB, true),
	}
	if g.availableIn(region) {
		offer.Idle = s.order.GPU.Count
	}
	if offer.Price.IsZero() {
		offer.Obstacle = provider.Closed
	}
	return offer
}

// availableIn goes by the whole market's hint where the data centres' are missing.
func (g gpuType) availableIn(region string) bool {
	hints := func(level string) bool { return level != "" && level != "NONE" }
	if region == "" || g.DataCenters == nil {
		return hints(g.Availability)
	}
	return slices.ContainsFunc(g.DataCenters, func(d dataCenter) bool { return d.ID == region && hints(d.Availability) })
}

func pool(tier cloud, model, region string) string { return path.Join(string(tier), model, region) }

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	body := s.order
	body.Name, body.GPU.ID = name, offer.Model.Name
	if offer.Region != "" {
		body.DataCenters = []string{offer.Region}
	}
	if body.Env.PublicKey == "" {
		return "", provider.Errorf(provider.ErrRefused, "the request has no key to log in with")
	}
	var made receipt
	if err := s.call(ctx, http.MethodPost, podsPath, body, &made); err != nil {
		return "", err
	}
	return made.ID, nil
}
