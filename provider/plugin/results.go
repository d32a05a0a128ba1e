package plugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const (
	highestPrice, maxCards = 100_000_000, 1_000_000
	day                    = 24 * 60 * 60
)

// money rounds away what a plug-in's floating point has added.
func money(amount float64, traits provider.Traits) bidding.Money {
	return bidding.Money{Amount: bidding.Decimal(math.Round(amount * float64(bidding.One))), Currency: traits.Currency}
}

// price is money, but for zero, which means not known.
func price(amount float64, traits provider.Traits) bidding.Money {
	if known := money(amount, traits); !known.IsZero() {
		return known
	}
	return bidding.Money{}
}

type catalogue struct {
	Models  []model  `json:"models"`
	Regions []string `json:"regions"`
	Images  []string `json:"images"`
}

type model struct {
	Name      string  `json:"name"`
	MemoryGiB float64 `json:"memory_gib"`
	Arch      string  `json:"arch"`
}

func (c *catalogue) check(provider.Traits) error {
	name := func(name string) error { return checkName("it", name, true) }
	return cmp.Or(
		checkEach("models", c.Models, func(m model) error {
			return cmp.Or(checkName("name", m.Name, true), checkRange("memory_gib", m.MemoryGiB, 0, 4096),
				must(m.Arch == "" || m.Arch == "amd64" || m.Arch == "arm64", "arch", m.Arch, "amd64 or arm64"))
		}),
		checkEach("regions", append([]string{}, c.Regions...), name),
		checkEach("images", append([]string{}, c.Images...), name),
	)
}

func (m model) model() provider.Model {
	known := provider.Model{Name: m.Name, MemoryBytes: int64(m.MemoryGiB * (1 << 30))}
	if m.Arch != "amd64" {
		known.Arch = m.Arch
	}
	return known
}

type page struct {
	Offers wire.Rows[offer] `json:"offers"`
	Pages  int              `json:"pages"`
	// skipped is set by check.
	skipped []provider.Skipped
}

type offer struct {
	ID        string  `json:"id"`
	Host      string  `json:"host"`
	Region    string  `json:"region"`
	Model     string  `json:"model"`
	Idle      int     `json:"idle"`
	Total     int     `json:"total"`
	Price     float64 `json:"price"`
	DiskPrice float64 `json:"disk_price"`
	Image     string  `json:"image"`
}

// check leaves the unsound offers out. It fails if that is all of them.
func (p *page) check(traits provider.Traits) error {
	if flaw := p.Offers.Flaw(); flaw != "" {
		return errors.New("offers " + flaw)
	}
	unsound := checkEach("offers", p.Offers.Sound, func(o offer) error { return o.check(traits) })
	p.Offers.Sound, p.skipped = slices.DeleteFunc(p.Offers.Sound, func(o offer) bool { return o.check(traits) != nil }), p.Offers.Skipped()
	if unsound != nil && len(p.Offers.Sound) == 0 {
		return unsound
	} else if unsound != nil {
		p.skipped = append(p.skipped, provider.Skipped{Part: "offers", Detail: unsound.Error()})
	}
	return checkRange("pages", p.Pages, 0, 1000)
}

func (o offer) check(traits provider.Traits) error {
	return cmp.Or(
		checkName("id", o.ID, false), checkName("host", o.Host, true), checkName("region", o.Region, false),
		checkName("model", o.Model, true), checkName("image", o.Image, false),
		checkRange("idle", o.Idle, 0, maxCards), checkRange("total", o.Total, 0, maxCards),
		checkRange("price", o.Price, 0, highestPrice), checkRange("disk_price", o.DiskPrice, 0, highestPrice),
		must(o.Idle == 0 || !price(o.Price, traits).IsZero(), "price", o.Price, "above zero"), // an offer without a price would be within every limit
	)
}

type receipt struct {
	ID     string `json:"id"`
	before *listing
}

// check keeps snipe from taking one of the user's instances for its own, which it may stop and delete.
func (r *receipt) check(provider.Traits) error {
	existed := r.before != nil && slices.ContainsFunc(r.before.Instances, func(i instance) bool { return i.ID == r.ID })
	return cmp.Or(checkID(r.ID), must(!existed, "id", r.ID, "new"))
}

type funds struct {
	// Balance is null if it cannot be told.
	Balance json.RawMessage `json:"balance"`
	amount  *float64
}

func (f *funds) check(provider.Traits) error {
	if f.Balance == nil {
		return errors.New("balance is missing")
	} else if err := json.Unmarshal(f.Balance, &f.amount); err != nil || f.amount == nil {
		return err
	}
	return checkRange("balance", *f.amount, -1e12, 1e12)
}

// done is the result of a call that has nothing to tell.
type done struct{}

func (*done) check(provider.Traits) error { return nil }
