package vast

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/internal/docker"
)

// The default image and what it can drive: Turing to Blackwell, with a driver for its CUDA.
const (
	defaultImage     = "pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime"
	defaultImageCUDA = 12.8
	oldestComputeCap = 750
)

// beforeTuring matches the models that are known by name alone to be too old for the default image.
var beforeTuring = regexp.MustCompile(`^(Tesla [KMPV]\d|GTX (9|10)\d\d)`)

// checkImage checks what can be checked without asking a registry.
func checkImage(image string, models []string) error {
	if !docker.Reference.MatchString(image) {
		return &provider.NameError{Field: "image", Name: image, Known: []string{defaultImage}}
	}
	if image == defaultImage && len(models) > 0 && !slices.ContainsFunc(models, func(m string) bool { return !beforeTuring.MatchString(m) }) {
		return provider.Wrap(provider.ErrRefused, msg.ImageTooNew.With("image", image, "models", strings.Join(models, " or ")))
	}
	return nil
}

// runsOn reports whether nothing is known against an image on that host. Of the user's own images nothing is known.
func runsOn(image string, host offerRow) bool {
	oldDriver := host.NewestCUDA > 0 && host.NewestCUDA < defaultImageCUDA
	oldCard := host.ComputeCap > 0 && host.ComputeCap < oldestComputeCap
	return image != defaultImage || !oldDriver && !oldCard
}
