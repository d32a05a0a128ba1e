package autodl

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

// catalogue reads a list that rarely changes.
func catalogue[Row any](ctx context.Context, c *console, path string, body any) ([]Row, error) {
	return wire.Cached(c.Client.Client, path, func() ([]Row, error) {
		var rows autodlapi.List[Row]
		err := c.Read(ctx, path, body, &rows)
		return rows, err
	})
}

type gpuType struct {
	Name   string `json:"gpu_name"`
	Memory int64  `json:"gpu_memory"`
	Series string `json:"gpu_series_type"`
	Maker  string `json:"chip_corp"`
}

func (t gpuType) Flaw() string { return wire.Lacks("gpu_name", t.Name != "") }

func (c *console) gpuTypes(ctx context.Context) ([]gpuType, error) {
	types, err := catalogue[gpuType](ctx, c, "/machine/gpu_type", nil)
	// Only NVIDIA cards can be verified.
	return slices.DeleteFunc(types, func(t gpuType) bool { return t.Name == "CPU" || !nvidia(t.Maker) }), err
}

func nvidia(maker string) bool { return maker == "" || strings.EqualFold(maker, "nvidia") }

func (c *console) Models(ctx context.Context) ([]provider.Model, error) {
	types, err := c.gpuTypes(ctx)
	models := make([]provider.Model, len(types))
	for i, t := range types {
		models[i] = provider.Model{Name: t.Name, MemoryBytes: t.Memory}
	}
	return models, err
}

var blackwellName = regexp.MustCompile(`^RTX (50\d0|PRO )`)

// oldestCUDA is the first CUDA release that can drive the card.
func (t gpuType) oldestCUDA() version {
	switch {
	case strings.Contains(t.Series, "Blackwell"), blackwellName.MatchString(t.Name):
		return version{12, 8}
	case strings.Contains(t.Series, "Ada"):
		return version{11, 3}
	case strings.Contains(t.Series, "Ampere"):
		return version{11}
	}
	return nil
}

var (
	beforeTuringSeries = regexp.MustCompile(`Volta|Pascal|Maxwell`)
	beforeTuringName   = regexp.MustCompile(`(?i)\b(V100S?|P100|P40?|TITAN (V|Xp?)|GTX ?(9|10)\d\d)`)
)

// beforeTuring reports whether the card is a V100 or older.
func (t gpuType) beforeTuring() bool {
	return beforeTuringSeries.MatchString(t.Series) || beforeTuringName.MatchString(t.Name)
}

// runs reports whether that CUDA release can drive the card. CUDA 13 has dropped those before Turing.
func (t gpuType) runs(cuda version) bool {
	return cuda.compare(t.oldestCUDA()) >= 0 && (!t.beforeTuring() || cuda.compare(version{13}) < 0)
}

type region struct {
	Sign string `json:"region_sign"`
	Name string `json:"region_name"`
}

func (r region) Flaw() string { return wire.Lacks("region_sign", r.Sign != "") }

// tidalRegion has terms of its own and may evict, so it is searched only when named.
const tidalRegion = "wave-A"

// regionSigns turns signs and Chinese names into signs. With none given it lists them all,
// since what the market makes of an empty list is not known.
func (c *console) regionSigns(ctx context.Context, names []string) ([]string, error) {
	regions, err := catalogue[region](ctx, c, "/region/list", nil)
	if err != nil {
		return nil, err
	}
	signs := []string{}
	var known []string
	for _, r := range regions {
		known = append(known, r.Sign, r.Name)
		if len(names) == 0 && r.Sign != tidalRegion {
			signs = append(signs, r.Sign)
		}
	}
	for _, name := range names {
		before := len(signs)
		for _, r := range regions {
			if strings.EqualFold(name, r.Sign) || strings.EqualFold(name, r.Name) {
				signs = append(signs, r.Sign)
			}
		}
		if len(signs) == before {
			return nil, &provider.NameError{Field: "region", Name: name, Known: known}
		}
	}
	return signs, nil
}
