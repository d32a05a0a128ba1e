// Package statefile reads and writes the small JSON files in snipe's state folder. Each is private, is replaced whole,
// and has a "version".
package statefile

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Read fills what v points to from a file of that version.
// A file of a later version gives [msg.NewerStateFile], and must not be replaced.
func Read(path string, version int, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct {
		Version int `json:"version"`
	}
	err = json.Unmarshal(data, &header)
	if header.Version > version {
		return msg.NewerStateFile.With("file", path)
	} else if err != nil || header.Version != version || json.Unmarshal(data, v) != nil {
		return msg.StateFileDamaged.With() // the parser's own words could quote a secret
	}
	return nil
}

// Write replaces a file with v, which has the version. It makes the folder if need be.
func Write(path string, v any) error {
	data, err := json.Marshal(v)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return atomicfile.WriteSynced(path, data)
}
