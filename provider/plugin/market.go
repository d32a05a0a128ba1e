package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
)

var (
	_ provider.Partial      = (*market)(nil)
	_ provider.Starter      = (*market)(nil)
	_ provider.Releaser     = (*market)(nil)
	_ provider.Timer        = (*market)(nil)
	_ provider.Wallet       = (*market)(nil)
	_ provider.KeyInstaller = (*market)(nil)
)

func (m *market) Models(ctx context.Context) ([]provider.Model, error) {
	var said catalogue
	if err := m.call(ctx, callModels, params{}, &said); err != nil {
		return nil, err
	}
	m.catalogue.Store(&said)
	models := make([]provider.Model, len(said.Models))
	for i, each := range said.Models {
		models[i] = each.model()
	}
	return models, nil
}

// want is a request as a plug-in gets it: with every field, and no null.
type want struct {
	Models  []string `json:"models"`
	GPUs    int      `json:"gpus"`
	Regions []string `json:"regions"`
	Image   string   `json:"image"`
	DiskGiB int64    `json:"disk_gib"`
}

type search struct {
	*market
	want      want
	models    []model
	publicKey string
}

func (m *market) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	if request.Spot {
		return nil, provider.Errorf(provider.ErrRefused, "a plug-in rents on demand only")
	}
	if m.catalogue.Load() == nil {
		if _, err := m.Models(ctx); err != nil {
			return nil, err
		}
	}
	known := m.catalogue.Load()
	for _, region := range request.Regions {
		if len(known.Regions) > 0 && !slices.Contains(known.Regions, region) {
			return nil, &provider.NameError{Field: "region", Name: region, Known: known.Regions}
		}
	}
	if request.Image != "" && len(known.Images) > 0 && !slices.Contains(known.Images, request.Image) {
		return nil, &provider.NameError{Field: "image", Name: request.Image, Known: known.Images}
	}
	s := &search{market: m, models: known.Models, want: want{
		Models: append([]string{}, request.Models...), Regions: append([]string{}, request.Regions...),
		GPUs: max(request.GPUs, 1), Image: request.Image, DiskGiB: round.GiB(request.DiskBytes),
	}}
	if m.traits.KeyAtOrder {
		s.publicKey = strings.TrimSpace(request.PublicKey)
	}
	return s, nil
}

// Look does the filtering, so that a plug-in need not.
func (s *search) Look(ctx context.Context, number int) (provider.Page, error) {
	var said page
	if err := s.call(ctx, callLook, params{Want: &s.want, Page: number}, &said); err != nil {
		return provider.Page{}, err
	}
	among := func(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	found := provider.Page{Pages: max(said.Pages, 1)}
	for _, part := range said.skipped {
		found.Skipped = append(found.Skipped, provider.Skipped{Part: part.Part, Detail: s.head([]byte(part.Detail))})
	}
	for _, o := range said.Offers.Sound {
		if !among(s.want.Models, o.Model) || !among(s.want.Regions, o.Region) {
			continue
		}
		card := model{Name: o.Model}
		if at := slices.IndexFunc(s.models, func(m model) bool { return m.Name == o.Model }); at >= 0 {
			card = s.models[at]
		}
		found.Offers = append(found.Offers, provider.Offer{
			ID: o.ID, Host: o.Host, Region: o.Region, Model: card.model(), Idle: o.Idle, Total: max(o.Total, o.Idle),
			Price: price(o.Price, s.traits), DiskPrice: price(o.DiskPrice, s.traits), Image: cmp.Or(o.Image, s.want.Image),
		})
	}
	return found, nil
}

func (s *search) Acquire(ctx context.Context, o provider.Offer, name string) (string, error) {
	number := func(m bidding.Money) float64 { return float64(m.Amount) / float64(bidding.One) }
	taken := offer{
		ID: o.ID, Host: o.Host, Region: o.Region, Model: o.Model.Name, Idle: o.Idle, Total: o.Total,
		Price: number(o.Price), DiskPrice: number(o.DiskPrice), Image: o.Image,
	}
	said := receipt{before: s.listing.Load()}
	if err := s.call(ctx, callOrder, params{Want: &s.want, Offer: &taken, Name: name, PublicKey: s.publicKey}, &said); err != nil {
		return "", err
	}
	return said.ID, nil
}

func (m *market) Claims(ctx context.Context) ([]provider.Claim, error) {
	var said listing
	if err := m.call(ctx, callList, params{}, &said); err != nil {
		return nil, err
	}
	m.listing.Store(&said)
	claims := make([]provider.Claim, len(said.Instances))
	for i, each := range said.Instances {
		claims[i] = each.claim(m.traits)
	}
	return claims, nil
}

func (m *market) Stop(ctx context.Context, id string) error {
	return m.call(ctx, callStop, params{ID: id}, &done{})
}

// Quote takes the listing's word: a stopped instance's price is what it will cost.
func (m *market) Quote(_ context.Context, claim provider.Claim) (bidding.Money, error) {
	if claim.Price.IsZero() {
		return bidding.Money{}, provider.Errorf(provider.ErrRefused, "%s lists no price for %s", m.program, claim.ID)
	}
	return claim.Price, nil
}

func (m *market) Start(ctx context.Context, id string) error {
	return m.call(ctx, callStart, params{ID: id}, &done{})
}

func (m *market) Release(ctx context.Context, id string) error {
	return m.call(ctx, callRelease, params{ID: id}, &done{})
}

// StopAt rounds up to a whole minute, so that a market that drops the seconds does not stop early.
func (m *market) StopAt(ctx context.Context, id string, at time.Time) error {
	when := "null"
	if !at.IsZero() {
		when = strconv.Quote(at.Add(time.Minute - 1).Truncate(time.Minute).UTC().Format(time.RFC3339))
	}
	return m.call(ctx, callStopAt, params{ID: id, At: json.RawMessage(when)}, &done{})
}

func (m *market) Balance(ctx context.Context) (bidding.Money, error) {
	var said funds
	if err := m.call(ctx, callBalance, params{}, &said); err != nil || said.amount == nil {
		return bidding.Money{}, err
	}
	return money(*said.amount, m.traits), nil
}

func (m *market) InstallKey(ctx context.Context, id, publicKey string) error {
	return m.call(ctx, callInstallKey, params{ID: id, PublicKey: strings.TrimSpace(publicKey)}, &done{})
}
