package autodl

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// copyOf goes by the data disk, which is copied after the system disk and while the clone may be running.
// An unknown status gives no information.
func copyOf(row instanceRow) provider.Copy {
	switch status := strings.ToLower(row.More.Copy); {
	case status == "succeed", status == "success":
		return provider.Copied
	case strings.Contains(status, "fail"), strings.Contains(status, "error"):
		return provider.CopyFailed
	case status == "running", row.Status == "created_cloning":
		return provider.Copying
	}
	return ""
}

type cloneOptions struct {
	CopyDataDisk bool `json:"copy_data_disk_after_clone"`
	// TakeAddress would move the source's service address to the clone.
	TakeAddress bool `json:"keep_src_user_service_address_after_clone"`
	// Sparse keeps sparse files so, which could otherwise overflow a disk of the same size.
	Sparse bool `json:"ft_sparse"`
}

// sourceRow is what an instance's row adds for a clone.
type sourceRow struct {
	ID        string `json:"uuid"`
	ExtraDisk *int64 `json:"expand_data_disk_size"`
	origin
}

type snapshot struct {
	ExtraDisk *int64 `json:"expand_data_disk_size"`
	Image     struct {
		Type string          `json:"image_type"`
		Name string          `json:"image_name"`
		Base string          `json:"base_image_uuid"`
		CUDA json.RawMessage `json:"cuda_version"`
	} `json:"image"`
	ApplicationInfo applicationInfo `json:"cg_application_info"`
}

func (s snapshot) Flaw() string { return wire.Lacks("image_type", s.Image.Type != "") }

type cloneSearch struct {
	*search
	source    provider.Claim
	origin    origin
	diskPrice bidding.Money
}

func (c *console) SearchClones(ctx context.Context, source provider.Claim) (provider.Search, error) {
	s := &cloneSearch{search: &search{console: c}, source: source}
	s.query = hostQuery{Models: []string{source.Model}, Idle: max(source.GPUs, 1)}
	types, err := c.gpuTypes(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(types, func(t gpuType) bool { return t.Name == source.Model })
	if at < 0 {
		return nil, provider.Wrap(provider.ErrRefused, msg.NoSuchModel.With("model", source.Model))
	}
	s.cards = map[string]gpuType{source.Model: types[at]}
	if s.query.Regions, err = c.signsBeside(ctx, source.Region); err != nil {
		return nil, err
	}
	if err := s.readSource(ctx); err != nil {
		return nil, err
	}
	s.diskPrice = s.quoteDisk(ctx)
	return s, nil
}

// signsBeside returns the signs that make up one region with this one.
func (c *console) signsBeside(ctx context.Context, sign string) ([]string, error) {
	regions, err := catalogue[region](ctx, c, "/region/list", nil)
	if at := slices.IndexFunc(regions, func(r region) bool { return r.Sign == sign && r.Name != "" }); at >= 0 {
		return c.regionSigns(ctx, []string{regions[at].Name})
	}
	return []string{sign}, err
}

// readSource learns the image and the disk's size, which the order has to repeat. It guesses neither.
func (s *cloneSearch) readSource(ctx context.Context) error {
	rows, err := listInstances(ctx, s.console, func(row sourceRow) string { return row.ID })
	if err != nil {
		return err
	}
	at := slices.IndexFunc(rows, func(row sourceRow) bool { return row.ID == s.source.ID })
	if at < 0 {
		return provider.Wrap(provider.ErrNotFound, msg.NoSuchInstance.With("instance", s.source.ID))
	}
	var shot snapshot
	if err := s.Read(ctx, "/instance/snapshot?instance_uuid="+url.QueryEscape(s.source.ID), nil, &shot); err != nil {
		return err
	}
	// The row comes first: a snapshot may date from before the disk was enlarged.
	size := cmp.Or(rows[at].ExtraDisk, shot.ExtraDisk)
	if size == nil || *size < 0 {
		return provider.Wrap(provider.ErrRefused, msg.DiskSizeUnknown.With())
	}
	s.extraDisk, s.origin = *size, rows[at].origin
	s.origin.BaseImage, s.origin.ApplicationInfo = "", shot.ApplicationInfo
	if shot.Image.Type == "public" {
		s.origin.BaseImage = cmp.Or(shot.Image.Base, shot.Image.Name)
	}
	name := cmp.Or(s.origin.BaseImage, s.origin.PrivateImage, s.origin.Reproduction, s.origin.Application)
	if name == "" {
		return provider.Wrap(provider.ErrRefused, msg.ImageUnknown.With("type", shot.Image.Type))
	}
	// It has run on this model, so only the new host's driver can be too old.
	cuda := imageCUDA(shot.Image.CUDA)
	if !s.cards[s.source.Model].runs(cuda) {
		cuda = nil
	}
	s.images = []image{{path: []string{name}, cuda: cuda}}
	return nil
}

// quoteDisk returns what an hour of the extra disk costs at the source's host, or zero if that cannot be had.
func (s *cloneSearch) quoteDisk(ctx context.Context) bidding.Money {
	var quote struct {
		Disk struct {
			Daily autodlapi.MilliYuan `json:"data_disk_deal_daily_price"`
		} `json:"data_disk_info"`
	}
	if s.extraDisk == 0 || s.Read(ctx, "/order/price/preview", s.priceOn(s.source.Host), &quote) != nil || quote.Disk.Daily <= 0 {
		return bidding.Money{}
	}
	price := quote.Disk.Daily.Money()
	price.Amount /= 24
	return price
}

func (s *cloneSearch) Look(ctx context.Context, index int) (provider.Page, error) {
	page, err := s.search.Look(ctx, index)
	page.Offers = slices.DeleteFunc(page.Offers, func(o provider.Offer) bool { return o.Host == s.source.Host })
	for i := range page.Offers {
		page.Offers[i].DiskPrice = s.diskPrice
	}
	return page, err
}

func (s *cloneSearch) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	body := order{Source: s.source.ID}
	body.Instance.origin, body.Instance.cloneOptions = s.origin, &cloneOptions{CopyDataDisk: true, Sparse: true}
	return s.place(ctx, "/order/instance/clone/payg", body, offer, name)
}
