package lambda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/round"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

type instanceType struct {
	Name         string `json:"name"`
	GPU          string `json:"gpu_description"`
	Cents        int64  `json:"price_cents_per_hour"` // for the machine
	Architecture string `json:"architecture"`
	Specs        struct {
		GPUs    int   `json:"gpus"`
		DiskGiB int64 `json:"storage_gib"`
	} `json:"specs"`
}

var memory = regexp.MustCompile(`(\d+) ?GB`)

func (t instanceType) model() provider.Model {
	model := provider.Model{Name: t.GPU}
	if size := memory.FindStringSubmatch(t.GPU); size != nil {
		gb, _ := strconv.ParseInt(size[1], 10, 16) // the pattern admits only digits
		model.MemoryBytes = gb << 30
	}
	// Older replies have no architecture.
	if t.Architecture == "arm64" || t.Architecture == "aarch64" || strings.Contains(t.Name, "gh200") {
		model.Arch = "arm64"
	}
	return model
}

// price is per GPU-hour, rounded up.
func (t instanceType) price() bidding.Money {
	return round.Share(bidding.Money{Amount: bidding.Decimal(t.Cents) * bidding.One / 100, Currency: currency}, t.Specs.GPUs)
}

type region struct {
	Name string `json:"name"`
}

// stockedType is a type with the regions that have it now.
type stockedType struct {
	Type    instanceType `json:"instance_type"`
	Regions []region     `json:"regions_with_capacity_available"`
}

func (s stockedType) Flaw() string { return wire.Lacks("name", s.Type.Name != "") }

// stock is an object of types, which are read in the order of their names.
type stock struct{ wire.Rows[stockedType] }

func (s *stock) UnmarshalJSON(data []byte) error {
	var byName map[string]json.RawMessage
	err := json.Unmarshal(data, &byName)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		s.Add(byName[name])
	}
	return err
}

func (s *stock) whole() bool { return len(s.Sound) > 0 }

// stockedTypes returns the types that have cards, and what could not be read.
func (a *account) stockedTypes(ctx context.Context) (stockedTypes []stockedType, skipped []provider.Skipped, err error) {
	pages, err := getPages[stock](ctx, a, "instance-types")
	if len(pages) == 0 || errors.Is(err, provider.ErrThrottled) {
		return nil, nil, err
	} else if err != nil {
		skipped = append(skipped, provider.Skipped{Part: fmt.Sprint("page ", len(pages)+1), Detail: err.Error()})
	}
	for _, page := range pages {
		stockedTypes, skipped = append(stockedTypes, page.Sound...), append(skipped, page.Skipped()...)
	}
	return slices.DeleteFunc(stockedTypes, func(s stockedType) bool { return s.Type.Specs.GPUs <= 0 }), skipped, nil
}

// catalogue is a cached result of stockedTypes, so its stock may be out of date.
func (a *account) catalogue(ctx context.Context) ([]stockedType, error) {
	return wire.Cached(a.client, "instance-types", func() ([]stockedType, error) {
		stockedTypes, _, err := a.stockedTypes(ctx)
		return stockedTypes, err
	})
}

func (a *account) Models(ctx context.Context) ([]provider.Model, error) {
	stockedTypes, err := a.catalogue(ctx)
	var models []provider.Model
	for _, s := range stockedTypes {
		if model := s.Type.model(); !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models, err
}
