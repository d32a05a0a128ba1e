package lambda

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

var (
	regionName  = regexp.MustCompile(`^[a-z]+(-[a-z]+)*-\d+$`)
	imageID     = regexp.MustCompile(`^[0-9a-f-]{32,36}$`)
	imageFamily = regexp.MustCompile(`^\w[\w.-]*$`)
)

// image is empty for the market's default.
type image struct {
	ID     string `json:"id,omitempty"`
	Family string `json:"family,omitempty"`
}

type search struct {
	*account
	request provider.Request
	image   image
	keyName string
}

func (a *account) Search(ctx context.Context, request provider.Request) (provider.Search, error) {
	s := &search{account: a, request: request}
	switch {
	case imageID.MatchString(request.Image):
		s.image.ID = request.Image
	case request.Image == "", imageFamily.MatchString(request.Image):
		s.image.Family = request.Image
	default:
		return nil, &provider.NameError{Field: "image", Name: request.Image}
	}
	stockedTypes, err := a.catalogue(ctx)
	if err != nil {
		return nil, err
	}
	s.request.GPUs = max(request.GPUs, 1)
	if s.request.Regions, err = regionNames(request.Regions, stockedTypes); err != nil {
		return nil, err
	}
	if err = s.checkSize(stockedTypes); err == nil && request.PublicKey != "" {
		s.keyName, err = a.register(ctx, request.PublicKey)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// regionNames can check only the form of a name: a region that is sold out is listed nowhere.
func regionNames(typed []string, stockedTypes []stockedType) (names []string, err error) {
	var seen []string
	for _, s := range stockedTypes {
		for _, r := range s.Regions {
			seen = append(seen, r.Name)
		}
	}
	for _, name := range typed {
		lower := strings.ToLower(name)
		if !slices.Contains(seen, lower) && !regionName.MatchString(lower) {
			return nil, &provider.NameError{Field: "region", Name: name, Known: slices.Compact(slices.Sorted(slices.Values(seen)))}
		}
		names = append(names, lower)
	}
	return names, nil
}

// checkSize refuses a request that no type will ever meet.
func (s *search) checkSize(stockedTypes []stockedType) error {
	var sizes []string
	for _, stockedType := range stockedTypes {
		if t := stockedType.Type; s.wants(t) && s.obstacle(t) == "" {
			return nil
		} else if s.wants(t) {
			sizes = append(sizes, fmt.Sprintf("%d × %s with %d GiB of disk", t.Specs.GPUs, t.GPU, t.Specs.DiskGiB))
		}
	}
	return provider.Wrap(provider.ErrRefused, msg.NoSizeFits.With("sizes", strings.Join(sizes, "; ")))
}

func (s *search) wants(t instanceType) bool {
	return len(s.request.Models) == 0 || slices.Contains(s.request.Models, t.GPU)
}

func (s *search) obstacle(t instanceType) provider.Obstacle {
	switch {
	case t.Specs.GPUs != s.request.GPUs:
		return provider.CardCount
	case t.Specs.DiskGiB<<30 < s.request.DiskBytes:
		return provider.SmallDisk
	case t.price().IsZero():
		return provider.Closed
	}
	return ""
}

// Look has an offer for each type and region with stock, and one without a region for a type that has none.
func (s *search) Look(ctx context.Context, _ int) (provider.Page, error) {
	stockedTypes, skipped, err := s.stockedTypes(ctx)
	if err != nil {
		return provider.Page{}, err
	}
	page := provider.Page{Pages: 1, Skipped: skipped}
	for _, stockedType := range stockedTypes {
		if !s.wants(stockedType.Type) || stockedType.Type.Specs.GPUs != s.request.GPUs {
			continue
		}
		stocked := slices.DeleteFunc(stockedType.Regions, func(r region) bool {
			return len(s.request.Regions) > 0 && !slices.Contains(s.request.Regions, r.Name)
		})
		if len(stocked) == 0 {
			page.Offers = append(page.Offers, s.offer(stockedType.Type, "", 0))
		}
		for _, r := range stocked {
			page.Offers = append(page.Offers, s.offer(stockedType.Type, r.Name, stockedType.Type.Specs.GPUs))
		}
	}
	return page, nil
}

func (s *search) offer(t instanceType, region string, idle int) provider.Offer {
	return provider.Offer{
		ID: t.Name, Host: path.Join(t.Name, region), Region: region, Model: t.model(), Idle: idle, Total: t.Specs.GPUs,
		Price: t.price(), Image: cmp.Or(s.image.ID, s.image.Family, "default"), Obstacle: s.obstacle(t),
	}
}

type launch struct {
	Region string   `json:"region_name"`
	Type   string   `json:"instance_type_name"`
	Keys   []string `json:"ssh_key_names"` // exactly one
	Name   string   `json:"name"`
	Image  image    `json:"image,omitzero"`
}

type launched struct {
	IDs []string `json:"instance_ids"`
}

func (l *launched) whole() bool { return len(l.IDs) == 1 && l.IDs[0] != "" }

func (s *search) Acquire(ctx context.Context, offer provider.Offer, name string) (string, error) {
	if s.keyName == "" {
		return "", provider.Errorf(provider.ErrRefused, "the request has no key to log in with")
	}
	var made launched
	body := launch{Region: offer.Region, Type: offer.ID, Keys: []string{s.keyName}, Name: name, Image: s.image}
	if err := s.call(ctx, wire.Spends, http.MethodPost, "instance-operations/launch", body, &made); err != nil {
		return "", err
	}
	return made.IDs[0], nil
}
