package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	format          = 1
	pieceSize       = 8 << 20
	maxManifestSize = 256 << 20
	// transfers is how many pieces are on their way, and so in memory, at once.
	transfers = 6
)

// Origin says who writes a series of checkpoints.
type Origin struct {
	// Name is what users call the series. Several runs may share it.
	Name    string `json:"name"`
	RunID   string `json:"run_id"`
	Attempt int    `json:"attempt"`
	// Command identifies what the run executes, so that another command does not resume it by accident.
	Command string `json:"command,omitempty"`
}

// Manifest is one checkpoint. Those of a name are ordered by Run, Attempt and Sequence.
type Manifest struct {
	Origin
	Run      int `json:"run"`
	Sequence int `json:"sequence"`
	// Finished is set on the last checkpoint of a job that succeeded.
	Finished bool `json:"finished"`
	// Created is for people. Clocks differ between machines, so nothing is decided by it.
	Created time.Time `json:"created"`

	entries []entry
}

type storedManifest struct {
	Format int `json:"format"`
	Manifest
	Entries []entry `json:"entries"`
}

type entryType string

const (
	typeFile entryType = "file"
	typeDir  entryType = "dir"
	typeLink entryType = "symlink"
)

type entry struct {
	Path     string      `json:"path"`
	Type     entryType   `json:"type"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Modified time.Time   `json:"modified,omitzero"`
	Size     int64       `json:"size,omitempty"`
	Target   string      `json:"target,omitempty"`
	Pieces   []piece     `json:"pieces,omitempty"`
}

// piece is a stretch of a file, stored under its own hash.
type piece struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

func pieceOf(data []byte) piece {
	sum := sha256.Sum256(data)
	return piece{hex.EncodeToString(sum[:]), int64(len(data))}
}

// Size returns the number of files in the checkpoint and their bytes.
func (m *Manifest) Size() (files int, bytes int64) {
	for _, e := range m.entries {
		if e.Type != typeDir {
			files++
			bytes += e.Size
		}
	}
	return files, bytes
}

var (
	plainName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	hashSyntax   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	manifestName = regexp.MustCompile(`^\d{6}-\d{6}-\d{9}-.+\.json$`)
)

// keyPart keeps keys to the characters that every service lists correctly.
func keyPart(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "_" + hex.EncodeToString([]byte(name))
}

func manifestDir(name string) string { return keyPart(name) + "/manifests" }

func (m *Manifest) key() string {
	return fmt.Sprintf("%s/%06d-%06d-%09d-%s.json", manifestDir(m.Name), m.Run, m.Attempt, m.Sequence, keyPart(m.RunID))
}

func (p piece) key(name string) string {
	return keyPart(name) + "/pieces/" + p.SHA256[:2] + "/" + p.SHA256
}

// Latest returns the newest checkpoint of that name, and of that run unless runID is empty.
// If there is none the error is [ErrNotFound].
func Latest(ctx context.Context, store Store, name, runID string) (*Manifest, error) {
	files, err := store.List(ctx, manifestDir(name))
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(file string) bool {
		return !manifestName.MatchString(file) || runID != "" && !strings.HasSuffix(file, "-"+keyPart(runID)+".json")
	})
	if len(files) == 0 {
		return nil, fmt.Errorf("checkpoint %q: %w", name, ErrNotFound)
	}
	key := manifestDir(name) + "/" + slices.Max(files)
	data, err := store.Get(ctx, key)
	if err == nil {
		var m *Manifest
		if m, err = parseManifest(data); err == nil {
			m.Name = name // the series may have been copied under another
			return m, nil
		}
	}
	// Not wrapped: a checkpoint that is listed but unreadable must not pass for none.
	return nil, fmt.Errorf("manifest %s: %s", key, err.Error())
}

func parseManifest(data []byte) (*Manifest, error) {
	var stored storedManifest
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Format > format:
		return nil, fmt.Errorf("format %d needs a newer snipe", stored.Format)
	case err != nil:
		return nil, err
	case stored.Format != format:
		return nil, fmt.Errorf("unknown format %d", stored.Format)
	}
	for _, e := range stored.Entries {
		var size int64
		for _, p := range e.Pieces {
			if size += p.Size; !hashSyntax.MatchString(p.SHA256) {
				return nil, fmt.Errorf("%q has a malformed hash", e.Path)
			}
		}
		if size != e.Size {
			return nil, fmt.Errorf("the pieces of %q do not add up to its size", e.Path)
		}
	}
	stored.entries = stored.Entries
	return &stored.Manifest, nil
}

// nextRun returns a run number above all that the name has. It reads keys only,
// so that a damaged manifest does not bar a fresh start.
func nextRun(ctx context.Context, store Store, name string) (int, error) {
	files, err := store.List(ctx, manifestDir(name))
	last := 0
	for _, file := range files {
		if manifestName.MatchString(file) {
			run, _ := strconv.Atoi(file[:6])
			last = max(last, run)
		}
	}
	return last + 1, err
}
