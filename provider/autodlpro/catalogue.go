package autodlpro

import (
	"context"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
)

// The API lists neither its cards, its regions nor its public images. These are from its manual.

// cudaVersion is written as the API has it: 118 is 11.8.
type cudaVersion int

const (
	// defaultImage has PyTorch 2.0.0, the newest in the manual.
	defaultImage                 = "base-image-l2t43iu6uk"
	defaultImageCUDA cudaVersion = 118
	blackwellCUDA    cudaVersion = 128
)

// spec is a kind of card. name is what AutoDL's market calls it.
type spec struct {
	id, name   string
	gib        int64
	oldestCUDA cudaVersion
}

func (s spec) model() provider.Model { return provider.Model{Name: s.name, MemoryBytes: s.gib << 30} }

// specsWith returns the documented specs, and those whose ids the user has added.
func specsWith(added string) []spec {
	specs := []spec{
		{"4090D", "RTX 4090D", 24, 0},
		{"v-32g-p", "vGPU-32GB", 32, 0},
		{"v-48g", "vGPU-48GB", 48, 0},
		{"v-48g-350w", "vGPU-48GB-350W", 48, 0},
		{"5090-p", "RTX 5090", 32, blackwellCUDA},
		{"pro6000-p", "RTX PRO 6000", 96, blackwellCUDA},
		{"h800", "H800", 80, 0},
	}
	for _, id := range strings.Fields(strings.ReplaceAll(added, ",", " ")) {
		if !slices.ContainsFunc(specs, func(s spec) bool { return s.id == id }) {
			specs = append(specs, spec{id: id, name: id})
		}
	}
	return specs
}

func (p *pro) spec(id string) spec {
	if at := slices.IndexFunc(p.specs, func(s spec) bool { return s.id == id }); at >= 0 {
		return p.specs[at]
	}
	return spec{id: id, name: id}
}

func (p *pro) Models(context.Context) ([]provider.Model, error) {
	models := make([]provider.Model, len(p.specs))
	for i, s := range p.specs {
		models[i] = s.model()
	}
	return models, nil
}

// centres are the data centres that take orders. Each has its code first, then its name and the signs that instances show.
var centres = [][]string{
	{"westDC3", "西北B区", "west-B", "west-C", "west-D", "west-E"},
	{"beijingDC2", "北京B区", "bj-B1", "bj-B2", "bj-B3"},
}

func centreCodes(names []string) (codes []string, err error) {
	for _, name := range names {
		at := slices.IndexFunc(centres, func(aliases []string) bool {
			return slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, name) })
		})
		if at < 0 {
			return nil, &provider.NameError{Field: "region", Name: name, Known: slices.Concat(centres...)}
		} else if !slices.Contains(codes, centres[at][0]) {
			codes = append(codes, centres[at][0])
		}
	}
	return codes, nil
}

// imageID takes a public image's id, which only an order can check, or a private image's id or name.
func (p *pro) imageID(ctx context.Context, name string) (string, error) {
	if name == "" || strings.EqualFold(name, "PyTorch") {
		return defaultImage, nil
	} else if strings.HasPrefix(name, "base-image-") {
		return name, nil
	}
	type image struct {
		ID     string `json:"image_uuid"`
		Name   string `json:"name"`
		Status string `json:"status"`
	}
	images, err := autodlapi.ReadAll(ctx, p.Client, prefix+"/image/private/list", onlyPaging, func(i image) string { return i.ID })
	if err != nil {
		return "", err
	}
	known := []string{"PyTorch"}
	var found []image
	for _, i := range images {
		known = append(known, i.Name)
		if i.ID == name || i.Name == name {
			found = append(found, i)
		}
	}
	switch {
	case len(found) == 0:
		return "", &provider.NameError{Field: "image", Name: name, Known: known}
	case len(found) > 1:
		return "", provider.Wrap(provider.ErrRefused, msg.SeveralImages.With("name", name, "ids", found[0].ID))
	case found[0].Status != "finished":
		return "", provider.Wrap(provider.ErrRefused, msg.ImageNotReady.With("name", name, "status", found[0].Status))
	}
	return found[0].ID, nil
}

func onlyPaging(page autodlapi.Paging) any { return page }
