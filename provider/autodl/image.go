package autodl

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/autodlapi"
	"github.com/gpu-snipe/snipe/provider/internal/wire"
)

const defaultImage = "PyTorch"

type image struct {
	id      string
	private bool
	path    []string // framework, its version, Python, CUDA
	cuda    version
}

func (i image) name() string { return strings.Join(i.path, "/") }

// imageNode is a branch of the image tree, labelled with a string, or a leaf, labelled with an object.
type imageNode struct {
	Label    json.RawMessage `json:"label_name"`
	Children []imageNode     `json:"children"`
}

func (n imageNode) Flaw() string { return wire.Lacks("label_name", n.Label != nil) }

func flatten(nodes []imageNode, path []string) []image {
	var images []image
	for _, node := range nodes {
		var label string
		var leaf struct {
			ID    string `json:"uuid"`
			CUDA  string `json:"v"`
			Maker string `json:"chip_corp"`
			Arch  string `json:"cpu_arch"`
		}
		if json.Unmarshal(node.Label, &label) == nil {
			images = append(images, flatten(node.Children, append(slices.Clip(path), label))...)
		} else if json.Unmarshal(node.Label, &leaf) == nil && leaf.ID != "" && nvidia(leaf.Maker) && x86(leaf.Arch) {
			images = append(images, image{id: leaf.ID, path: append(slices.Clip(path), leaf.CUDA), cuda: parseVersion(leaf.CUDA)})
		}
	}
	return images
}

func x86(arch string) bool { return arch == "" || strings.HasPrefix(arch, "x86") }

// images returns the images that name stands for, newest first: an id, the start of a path
// such as PyTorch/2.5.1, or else a private image's name. Each host gets its [bestImage].
func (c *console) images(ctx context.Context, name string) ([]image, error) {
	if strings.HasPrefix(name, "image-") {
		return c.privateImage(ctx, name, nil)
	}
	type filter struct {
		Makers []string `json:"chip_corp"`
		Archs  []string `json:"cpu_arch"`
	}
	tree, err := catalogue[imageNode](ctx, c, "/image/all", filter{[]string{}, []string{}})
	if err != nil {
		return nil, err
	}
	name = cmp.Or(name, defaultImage)
	prefix := strings.ToLower(strings.TrimSuffix(name, "/")) + "/"
	var matches []image
	var known []string
	for _, i := range flatten(tree, nil) {
		known = append(known, strings.Join(i.path[:min(2, len(i.path))], "/"))
		if i.id == name || strings.HasPrefix(strings.ToLower(i.name())+"/", prefix) {
			matches = append(matches, i)
		}
	}
	if len(matches) == 0 {
		return c.privateImage(ctx, name, known)
	}
	slices.SortStableFunc(matches, func(a, b image) int {
		return slices.CompareFunc(b.path, a.path, func(x, y string) int { return parseVersion(x).compare(parseVersion(y)) })
	})
	return matches, nil
}

type privateRow struct {
	ID   string          `json:"image_uuid"`
	Name string          `json:"name"`
	CUDA json.RawMessage `json:"cuda_v"`
}

func (r privateRow) Flaw() string { return wire.Lacks("image_uuid", r.ID != "") }

// privateImage finds one of the account's own by id or name. known are the other names that were tried.
func (c *console) privateImage(ctx context.Context, name string, known []string) ([]image, error) {
	var rows autodlapi.List[privateRow]
	if err := c.Read(ctx, "/image/private/get", struct{}{}, &rows); err != nil {
		return nil, err
	}
	var found image
	var ids []string
	for _, row := range rows {
		known = append(known, cmp.Or(row.Name, row.ID))
		if row.ID == name || row.Name == name {
			found, ids = image{id: row.ID, private: true, path: []string{name}, cuda: imageCUDA(row.CUDA)}, append(ids, row.ID)
		}
	}
	switch len(ids) {
	case 0:
		return nil, &provider.NameError{Field: "image", Name: name, Known: known}
	case 1:
		return []image{found}, nil
	}
	return nil, provider.Wrap(provider.ErrRefused, msg.SeveralImages.With("name", name, "ids", strings.Join(ids, ", ")))
}

// imageCUDA reads a string or a number. 118 may mean 11.8, as it does in AutoDL's other APIs: that check is left to the market.
func imageCUDA(raw json.RawMessage) version {
	if cuda := parseVersion(string(raw)); len(cuda) >= 2 {
		return cuda
	}
	return nil
}

// runsOn reports whether the image's CUDA can drive the card, and the host's driver allows it.
func (i image) runsOn(card gpuType, newestCUDA version) bool {
	if i.cuda == nil {
		return true
	}
	driverAllows := newestCUDA == nil || i.cuda.compare(newestCUDA) <= 0
	return card.runs(i.cuda) && driverAllows
}

// bestImage returns the first image that runs on such a host, or the zero value. For a card before Turing it prefers one
// that is older than CUDA 12.8, from which on not all of PyTorch's builds have kernels for those cards.
func bestImage(images []image, card gpuType, newestCUDA version) (best image) {
	for _, i := range images {
		switch {
		case !i.runsOn(card, newestCUDA):
		case !card.beforeTuring() || i.cuda.compare(version{12, 8}) < 0:
			return i
		case best.path == nil:
			best = i
		}
	}
	return best
}
