package runpod

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const gpusPath = "/v2/catalog/gpus"

type byCloud[T any] struct {
	Secure    T `json:"secure"`
	Community T `json:"community"`
}

func (b byCloud[T]) in(tier cloud) T {
	if tier == community {
		return b.Community
	}
	return b.Secure
}

type gpuType struct {
	byCloud[bool]
	ID           string           `json:"id"`
	Manufacturer string           `json:"manufacturer"`
	MemoryGB     int64            `json:"memory"`
	Price        byCloud[dollars] `json:"price"` // per GPU
	MaxCount     byCloud[int]     `json:"maxCount"`
	Availability string           `json:"availability"`
	DataCenters  []dataCenter     `json:"dataCenters"`
}

func (g gpuType) Flaw() string { return wire.Lacks("id", g.ID != "") }

// soldIn leaves out other makers' cards, which the agent cannot verify.
func (g gpuType) soldIn(tier cloud) bool { return g.in(tier) && g.Manufacturer == "NVIDIA" }

func (g gpuType) model() provider.Model {
	return provider.Model{Name: g.ID, MemoryBytes: g.MemoryGB << 30}
}

type gpuList struct {
	GPUs wire.Rows[gpuType] `json:"gpus"`
}

func (l *gpuList) whole() bool { return len(l.GPUs.Sound) > 0 }

type dataCenter struct {
	ID           string `json:"id"`
	Availability string `json:"availability"`
}

type dataCenterList struct {
	DataCenters []dataCenter `json:"dataCenters"`
}

func (l *dataCenterList) whole() bool { return len(l.DataCenters) > 0 }

func (a *account) gpuTypes(ctx context.Context, query string) (wire.Rows[gpuType], error) {
	var list gpuList
	err := a.call(ctx, http.MethodGet, gpusPath+query, nil, &list)
	return list.GPUs, err
}

// Models lists those of the account's cloud, by their ids.
func (a *account) Models(ctx context.Context) ([]provider.Model, error) {
	types, err := wire.Cached(a.client, gpusPath, func() ([]gpuType, error) {
		rows, err := a.gpuTypes(ctx, "")
		return rows.Sound, err
	})
	var models []provider.Model
	for _, g := range types {
		if g.soldIn(a.cloud) {
			models = append(models, g.model())
		}
	}
	return models, err
}

// dataCenterIDs returns the regions as the market spells them.
func (a *account) dataCenterIDs(ctx context.Context, regions []string) (ids []string, err error) {
	const path = "/v2/catalog/datacenters"
	if len(regions) == 0 {
		return nil, nil
	}
	known, err := wire.Cached(a.client, path, func() (known []string, err error) {
		var list dataCenterList
		err = a.call(ctx, http.MethodGet, path, nil, &list)
		for _, center := range list.DataCenters {
			known = append(known, center.ID)
		}
		return known, err
	})
	if err != nil {
		return nil, err
	}
	for _, region := range regions {
		at := slices.IndexFunc(known, func(id string) bool { return strings.EqualFold(id, region) })
		if at < 0 {
			return nil, &provider.NameError{Field: "region", Name: region, Known: known}
		}
		ids = append(ids, known[at])
	}
	return ids, nil
}
