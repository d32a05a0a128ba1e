package protocol

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// OutputName is the checkpoint name under which results that nobody collected are stored.
func OutputName(name string) string { return name + ".output" }

// fileEndings tell one file from a folder before either exists.
var fileEndings = strings.Fields(`.pt .pth .ckpt .safetensors .bin .h5 .hdf5 .keras .pkl .pickle .joblib .npz .npy .msgpack .onnx .gguf
	.pdparams .ubj .cbm .mat .tar .gz .zip .json .jsonl .csv .txt .dat .db .sqlite`)

// CheckpointSource reads a --checkpoint value: a glob, one file, or a folder. Its Dir is still relative.
func CheckpointSource(value string) checkpoint.Source {
	dir, pattern := doublestar.SplitPattern(value)
	if strings.ContainsAny(pattern, "*?[{") || slices.Contains(fileEndings, path.Ext(value)) {
		return checkpoint.Source{Dir: dir, Pattern: pattern}
	}
	return checkpoint.Source{Dir: value}
}

// Resolve makes a user's path absolute on the GPU machine, whatever system asks.
func Resolve(home, base, name string) string {
	if rest, ok := strings.CutPrefix(name+"/", "~/"); ok {
		return path.Join(home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(base, name)
}

// OnSharedDisk reports whether dir is in a market's shared folder, which is empty if it has none.
func OnSharedDisk(dir, shared string) bool {
	return shared != "" && strings.HasPrefix(path.Clean(dir)+"/", shared+"/")
}

// RefuseStoreInside keeps a folder store, if dir names one, from being saved into itself.
func RefuseStoreInside(source checkpoint.Source, dir string) error {
	inner, err := filepath.Rel(source.Dir, dir)
	inside := dir != "" && err == nil && filepath.IsLocal(inner)
	if inside && source.Pattern == "" {
		return msg.StoreInside.With("store", dir, "path", source.Dir)
	}
	return nil
}

// Matches reports whether a name is that of a pattern's file, or lies in a folder that the pattern matches.
func Matches(pattern, name string) bool {
	return name == pattern || doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
}

// Below reports whether a path on the GPU machine is dir or lies in it, and returns the way there. Both must be clean.
func Below(dir, inner string) (rest string, ok bool) {
	switch {
	case inner == dir:
		return ".", true
	case dir == ".":
		first, _, _ := strings.Cut(inner, "/")
		return inner, first != "" && first != ".." && first != "~"
	}
	return strings.CutPrefix(inner, strings.TrimSuffix(dir, "/")+"/")
}

// StoredAt returns the folder on the GPU machine that a manifest of that output has the content of.
func StoredAt(m *checkpoint.Manifest, output string) string {
	for e := range m.Entries() {
		// The first release did not mark a single file, so its name has to tell.
		lone := m.Files == 1 && e.Path == path.Base(output) && !e.IsDir
		if lone && (m.Command == SingleFile || path.Ext(output) != "") {
			return path.Dir(output)
		}
	}
	return output
}

// SingleFile stands in a manifest in place of the command's fingerprint if the output is one file and no folder.
const SingleFile = "file"
