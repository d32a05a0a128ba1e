package vast

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const (
	defaultDiskGB = 40
	// maxOffers is generous because there is no paging, and a cheap model must not crowd out a preferred one.
	maxOffers = 256
	// longestContract is ten years, in seconds. It keeps a duration from overflowing.
	longestContract = 10 * 365 * 24 * 3600
	// slowDownload is in Mbit/s. A host that is no faster can take an hour to load an image.
	slowDownload = 128
)

type equal[T any] struct {
	Value T `json:"eq"`
}

type atLeast struct {
	Value int64 `json:"gte"`
}

type oneOf struct {
	Values []string `json:"in"`
}

func (o oneOf) IsZero() bool { return len(o.Values) == 0 }

func (o oneOf) allows(value string) bool { return o.IsZero() || slices.Contains(o.Values, value) }

type offerQuery struct {
	Type        string        `json:"type"`
	Rentable    equal[bool]   `json:"rentable"`
	Verified    equal[bool]   `json:"verified"`
	Models      oneOf         `json:"gpu_name,omitzero"`
	Countries   oneOf         `json:"geolocation,omitzero"`
	GPUs        equal[int]    `json:"num_gpus"`
	Maker       equal[string] `json:"gpu_arch"`
	Arch        equal[string] `json:"cpu_arch"`
	FreeDisk    atLeast       `json:"disk_space"`
	DirectPorts atLeast       `json:"direct_port_count"`
	DiskGB      int64         `json:"allocated_storage"` // prices the disk
	Order       [][2]string   `json:"order"`
	Limit       int           `json:"limit"`
}

type offerRow struct {
	prices
	ID           int64    `json:"id"`
	Host         int64    `json:"machine_id"`
	Model        string   `json:"gpu_name"`
	GPUs         int      `json:"num_gpus"`
	MemoryMB     float64  `json:"gpu_ram"`
	Location     string   `json:"geolocation"`
	Rentable     *bool    `json:"rentable"`
	Verification string   `json:"verification"`
	FreeDisk     *float64 `json:"disk_space"`
	DirectPorts  *int     `json:"direct_port_count"`
	NewestCUDA   float64  `json:"cuda_max_good"`
	ComputeCap   float64  `json:"compute_cap"`
	Maker        string   `json:"gpu_arch"`
	Arch         string   `json:"cpu_arch"`
	Download     *float64 `json:"inet_down"`
	// Contract is the seconds for which the host is still offered. After that an instance cannot start, and may be deleted.
	Contract *float64 `json:"duration"`
}

type search struct {
	*account
	query offerQuery
	image string
	spot  bool
}

// Search makes no request.
func (a *account) Search(_ context.Context, request provider.Request) (provider.Search, error) {
	codes, err := countryCodes(request.Regions)
	if err != nil {
		return nil, err
	}
	s := &search{account: a, image: cmp.Or(request.Image, defaultImage), spot: request.Spot}
	if err := checkImage(s.image, request.Models); err != nil {
		return nil, err
	}
	diskGB := cmp.Or(round.GiB(request.DiskBytes), defaultDiskGB)
	s.query = offerQuery{
		Type: "on-demand", Rentable: equal[bool]{true}, Verified: equal[bool]{true},
		Models: oneOf{request.Models}, Countries: oneOf{codes}, GPUs: equal[int]{max(request.GPUs, 1)},
		// The agent verifies only NVIDIA cards, and the proxy is not known to carry more than a terminal and scp.
		Maker: equal[string]{"nvidia"}, Arch: equal[string]{"amd64"}, DirectPorts: atLeast{1},
		FreeDisk: atLeast{diskGB}, DiskGB: diskGB, Order: [][2]string{{"dph_total", "asc"}}, Limit: maxOffers,
	}
	if s.spot {
		s.query.Type = "bid"
	}
	return s, nil
}

func (s *search) Look(ctx context.Context, _ int) (provider.Page, error) {
	var reply struct {
		Offers wire.Rows[offerRow] `json:"offers"`
	}
	whole := func() bool { return reply.Offers.Sound != nil && reply.Offers.Flaw() == "" }
	if err := s.read(ctx, http.MethodPost, "/api/v0/bundles/", s.query, &reply, whole); err != nil {
		return provider.Page{}, err
	}
	page := provider.Page{Pages: 1, Skipped: reply.Offers.Skipped()}
	for _, row := range reply.Offers.Sound {
		if s.query.matches(row) {
			page.Offers = append(page.Offers, s.offer(row))
		}
	}
	return page, nil
}

// matches repeats the filters, which the market is reported not always to apply.
func (q offerQuery) matches(row offerRow) bool {
	identified := row.ID > 0 && row.Host > 0
	asked := row.GPUs == q.GPUs.Value && q.Models.allows(row.Model) && q.Countries.allows(countryOf(row.Location))
	rightHardware := cmp.Or(row.Maker, q.Maker.Value) == q.Maker.Value && cmp.Or(row.Arch, q.Arch.Value) == q.Arch.Value
	verified := cmp.Or(row.Verification, "verified") == "verified"
	reachable := row.DirectPorts == nil || *row.DirectPorts > 0
	return identified && asked && rightHardware && verified && reachable
}

func (s *search) offer(row offerRow) provider.Offer {
	diskGB := float64(s.query.DiskGB)
	offer := provider.Offer{
		ID: strconv.FormatInt(row.ID, 10), Host: strconv.FormatInt(row.Host, 10), Region: countryOf(row.Location),
		Model: provider.Model{Name: row.Model, MemoryBytes: int64(row.MemoryMB) << 20},
		Idle:  row.GPUs, Total: row.GPUs, Image: s.image, Spot: s.spot,
		Price: row.withoutDisk(diskGB).per(row.GPUs), DiskPrice: row.disk(diskGB).per(1),
	}
	if s.spot && row.MinBid > 0 { // without it, a search for bids is priced at the minimum anyway
		offer.Price = row.MinBid.per(row.GPUs)
	}
	if row.Contract != nil {
		offer.Contract = time.Duration(min(max(*row.Contract, 1), longestContract)) * time.Second
	}
	switch {
	case row.Rentable != nil && !*row.Rentable, offer.Price.IsZero():
		offer.Obstacle = provider.Closed
	case !runsOn(s.image, row):
		offer.Obstacle = provider.NoImage
	case row.FreeDisk != nil && *row.FreeDisk < diskGB:
		offer.Obstacle = provider.SmallDisk
	case row.Download != nil && *row.Download <= slowDownload:
		offer.Obstacle = provider.SlowNetwork
	}
	return offer
}

type order struct {
	Client  string          `json:"client_id"`
	Image   string          `json:"image"`
	DiskGB  int64           `json:"disk"`
	Label   string          `json:"label"`
	RunType string          `json:"runtype"`
	OnStart string          `json:"onstart"`
	Bid     bidding.Decimal `json:"price,omitzero"` // without it the order is on demand, at full price
	// NowOrNever is false by default for bids, which would then wait and start unseen.
	NowOrNever bool `json:"cancel_unavail"`
}

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	if offer.ID == "" {
		return "", provider.Errorf(provider.ErrRefused, "the offer has no id")
	}
	body := order{
		Client: "me", Image: s.image, DiskGB: s.query.DiskGB, Label: name, OnStart: s.onStart(), NowOrNever: true,
		RunType: "ssh_direc ssh_proxy", // as the vendor's client spells it
	}
	var err error
	if s.spot || offer.Spot {
		if body.Bid, err = machineBid(offer.Bid, s.query.GPUs.Value); err != nil {
			return "", err
		}
	}

	var reply struct {
		ID int64 `json:"new_contract"`
	}
	err = s.call(ctx, wire.Spends, http.MethodPut, "/api/v0/asks/"+url.PathEscape(offer.ID)+"/", body, &reply)
	id := strconv.FormatInt(reply.ID, 10)
	switch {
	case reply.ID > 0 && err == nil:
		return id, nil
	case reply.ID > 0: // a bid that is too low makes a stopped instance, which may wake
		return id, provider.Errorf(provider.ErrNoCapacity, "the order failed and left instance %s behind (%v)", id, err)
	case err == nil:
		return "", provider.Errorf(provider.ErrOutcomeUnknown, "the order succeeded without an instance id")
	case errors.Is(err, provider.ErrNotFound), errors.Is(err, provider.ErrQueued): // documented for instances, not for orders
		return "", provider.Errorf(provider.ErrOutcomeUnknown, "%v", err)
	}
	return "", err
}
