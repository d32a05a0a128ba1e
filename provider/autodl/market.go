package autodl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// freeDataDisk comes with every instance; an order names only the bytes beyond it.
const freeDataDisk = 50 << 30

type hostQuery struct {
	autodlapi.Paging
	ChargeType   string   `json:"charge_type"`
	Regions      []string `json:"region_sign_list"`
	Models       []string `json:"gpu_type_name"`
	Idle         int      `json:"gpu_idle_num"` // sorts; does not filter
	DefaultOrder bool     `json:"default_order"`
	Host         string   `json:"machine_id,omitempty"`
}

type hostRow struct {
	ID           string              `json:"machine_id"`
	Alias        string              `json:"machine_alias"`
	Region       string              `json:"region_sign"`
	Model        string              `json:"gpu_name"`
	Memory       int64               `json:"gpu_memory"`
	Total        int                 `json:"gpu_number"`
	Idle         int                 `json:"gpu_idle_num"`
	Online       int                 `json:"on_line"`
	MaxInstances int                 `json:"max_instance_num"`
	Instances    int                 `json:"binding_instance_num"`
	Hourly       *bool               `json:"payg"`
	Price        autodlapi.MilliYuan `json:"payg_price"`
	NewestCUDA   string              `json:"highest_cuda_version"`
	RentMode     string              `json:"rent_mode"`
	MaxExtraDisk int64               `json:"max_data_disk_expand_size"`
	Arch         string              `json:"cpu_arch"`
}

func (r hostRow) Flaw() string {
	return wire.Lacks("machine_id or gpu_name", r.ID != "" && r.Model != "")
}

type hostPage struct {
	Rows  wire.Rows[hostRow] `json:"list"`
	Pages *int               `json:"max_page"`
}

// Flaw allows an empty list to be null.
func (p hostPage) Flaw() string {
	return cmp.Or(wire.Lacks("list", p.Pages != nil || p.Rows.Sound != nil), p.Rows.Flaw())
}

func (c *console) hosts(ctx context.Context, query hostQuery, index int) (hostPage, error) {
	query.Paging, query.ChargeType, query.DefaultOrder = autodlapi.PageAt(index), "payg", true
	var reply hostPage
	if err := c.Read(ctx, "/user/machine/list", query, &reply); err != nil {
		return reply, err
	}
	for _, host := range reply.Rows.Sound {
		c.hostPrices.Store(host.ID, host.Price)
	}
	return reply, nil
}

type search struct {
	*console
	query     hostQuery
	cards     map[string]gpuType
	images    []image
	extraDisk int64
}

func (c *console) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	s := &search{console: c, cards: map[string]gpuType{}, extraDisk: max(request.DiskBytes-freeDataDisk, 0)}
	s.query = hostQuery{Models: []string{}, Idle: max(request.GPUs, 1)}

	types, err := c.gpuTypes(ctx)
	if err != nil {
		return nil, err
	}
	if s.query.Regions, err = c.regionSigns(ctx, request.Regions); err != nil {
		return nil, err
	}
	if s.images, err = c.images(ctx, request.Image); err != nil {
		return nil, err
	}

	usable := false
	for _, card := range types {
		if len(request.Models) == 0 || slices.Contains(request.Models, card.Name) {
			s.cards[card.Name] = card
			s.query.Models = append(s.query.Models, card.Name)
			usable = usable || slices.ContainsFunc(s.images, func(i image) bool { return i.runsOn(card, nil) })
		}
	}
	if !usable {
		return nil, provider.Wrap(provider.ErrRefused, msg.ImageCannotDrive.With("image", s.images[0].name(), "models", strings.Join(request.Models, " or ")))
	}
	return s, nil
}

func (s *search) Look(ctx context.Context, index int) (provider.Page, error) {
	reply, err := s.hosts(ctx, s.query, index)
	if err != nil {
		return provider.Page{}, err
	}
	result := provider.Page{Pages: 1, Skipped: reply.Rows.Skipped()}
	if reply.Pages != nil {
		result.Pages = max(*reply.Pages, 1)
	}
	for _, host := range reply.Rows.Sound {
		card, wanted := s.cards[host.Model]
		if wanted && x86(host.Arch) && slices.Contains(s.query.Regions, host.Region) {
			result.Offers = append(result.Offers, s.offer(host, card))
		}
	}
	return result, nil
}

func (s *search) offer(host hostRow, card gpuType) provider.Offer {
	offer := provider.Offer{
		Host: host.ID, HostName: host.Alias, Region: host.Region,
		Model: provider.Model{Name: host.Model, MemoryBytes: cmp.Or(host.Memory, card.Memory)},
		Idle:  max(host.Idle, 0), Total: host.Total, Price: host.Price.Money(),
	}
	offer.Image = bestImage(s.images, card, parseVersion(host.NewestCUDA)).name()
	soldOut := host.Online >= 3 && host.Online <= 6
	switch {
	case soldOut, host.MaxInstances <= host.Instances, host.Hourly != nil && !*host.Hourly, host.Price <= 0:
		offer.Obstacle = provider.Closed
	case !rentModeAllows(host.RentMode, s.query.Idle):
		offer.Obstacle = provider.CardCount
	case offer.Image == "":
		offer.Obstacle = provider.NoImage
	case s.extraDisk > host.MaxExtraDisk:
		offer.Obstacle = provider.SmallDisk
	}
	return offer
}

// rentModeAllows reads "Base4" as at least four cards, and any other mode with a number as multiples of it.
func rentModeAllows(mode string, gpus int) bool {
	number := parseVersion(mode)
	switch {
	case number == nil || number[0] == 0:
		return true
	case strings.HasPrefix(mode, "Base"):
		return gpus >= number[0]
	}
	return gpus%number[0] == 0
}
