package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/gpu-snipe/snipe/checkpoint/internal/weights"
	"github.com/gpu-snipe/snipe/internal/base/staging"
)

const (
	format = 1
	// largestManifest bounds one as it is unpacked: some five million files.
	largestManifest = 1 << 30
)

// Origin says who writes a series of checkpoints.
type Origin struct {
	// Name is what users call the series. Several runs may share it.
	Name string `json:"name"`
	// RunID is the same for all attempts of one run.
	RunID string `json:"run_id"`
	// Attempt counts a run's machines from 1. It is 0 for a save that is no part of a job.
	Attempt int `json:"attempt"`
	// Command identifies what the run executes, so that another command does not resume it by accident.
	Command string `json:"command,omitempty"`
}

// Manifest is one checkpoint. Those of a name are ordered by Run, Attempt and Generation.
type Manifest struct {
	Origin
	// Run counts the runs of the name from 1.
	Run int `json:"run"`
	// Generation counts the checkpoints of the name.
	Generation int `json:"generation"`
	// Finished is set on the last checkpoint of a job that succeeded.
	Finished bool `json:"finished"`
	// Created is for people. Clocks differ between machines, so nothing is decided by it.
	Created time.Time `json:"created"`
	// Files counts links too, and Bytes is their size once restored.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`

	// Passed are the newer checkpoints that were passed over for this one.
	Passed []*Damage `json:"-"`

	// from is the manifest of another run that this one's began with, if any.
	from    string
	entries []entry
}

// header is a manifest's first line.
type header struct {
	Format int `json:"format"`
	*Manifest
	From string `json:"from,omitempty"`
}

// Damage is a checkpoint that the store lists, or once listed, and cannot give back whole.
type Damage struct {
	Generation int
	Detail     string
}

// Error names the generation and what is wrong with it.
func (d *Damage) Error() string {
	return fmt.Sprintf("generation %d is damaged: %s", d.Generation, d.Detail)
}

type entryType string

const (
	typeFile entryType = "file"
	typeDir  entryType = "dir"
	typeLink entryType = "symlink"
)

type entry struct {
	Path     rawName     `json:"path"`
	Type     entryType   `json:"type"`
	Mode     fs.FileMode `json:"mode,omitempty"`
	Modified int64       `json:"modified_ns,omitempty"`
	Size     int64       `json:"size,omitempty"`
	Target   rawName     `json:"target,omitempty"`
	// Stamp changes whenever the file is written or replaced, even if its time is put back.
	Stamp uint32 `json:"stamp,omitempty"`
	// Model is set if the file was in one of the formats that are checked.
	Model   bool     `json:"model,omitempty"`
	Extents []extent `json:"extents,omitempty"`
}

func (e *entry) path() string { return string(e.Path) }

// isModel goes by the name too: there are formats that cannot be checked.
func (e *entry) isModel() bool { return e.Type != typeDir && (e.Model || weights.Named(e.path())) }

// same reports whether a restore could tell the two apart, other than by a folder's time.
func (e *entry) same(other *entry) bool {
	sameKind := e.Type == other.Type && e.Mode == other.Mode && e.Target == other.Target
	sameTime := e.Type != typeFile || e.Modified == other.Modified
	return e.Path == other.Path && sameKind && sameTime && e.sameContent(other)
}

func (e *entry) sameContent(other *entry) bool {
	return slices.EqualFunc(e.Extents, other.Extents, func(a, b extent) bool { return a.Hash == b.Hash })
}

// rawName is a path, whose bytes need not be UTF-8. If they are not, it is written as {"base64": …}.
type rawName string

type encodedName struct {
	Bytes []byte `json:"base64"`
}

func (n rawName) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(n)) {
		return json.Marshal(string(n))
	}
	return json.Marshal(encodedName{[]byte(n)})
}

func (n *rawName) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*string)(n))
	}
	var encoded encodedName
	err := json.Unmarshal(data, &encoded)
	*n = rawName(encoded.Bytes)
	return err
}

func (m *Manifest) setEntries(entries []entry) {
	m.entries, m.Files, m.Bytes = entries, 0, 0
	for i := range entries {
		if entries[i].Type != typeDir {
			m.Files, m.Bytes = m.Files+1, m.Bytes+entries[i].Size
		}
	}
}

// pieces returns the size of each piece that the checkpoint needs.
func (m *Manifest) pieces() map[hash]int {
	sizes := map[hash]int{}
	for i := range m.entries {
		for _, x := range m.entries[i].Extents {
			piece, size := x.piece()
			sizes[piece] = size
		}
	}
	return sizes
}

// encode writes a line for the header and one for each entry. zstd's checksum covers them all.
func (m *Manifest) encode() ([]byte, error) {
	var out bytes.Buffer
	packer, err := zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18))
	if err != nil {
		return nil, err
	}
	lines := json.NewEncoder(packer)
	err = lines.Encode(header{format, m, m.from})
	for i := 0; err == nil && i < len(m.entries); i++ {
		err = lines.Encode(&m.entries[i])
	}
	err = errors.Join(err, packer.Close())
	return out.Bytes(), err
}

var errNewerFormat = errors.New("its format needs a newer snipe")

func parseManifest(data []byte) (*Manifest, error) {
	unpacker, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(64<<20))
	if err != nil {
		return nil, err
	}
	defer unpacker.Close()
	return parseLines(io.LimitReader(unpacker, largestManifest))
}

func parseLines(text io.Reader) (*Manifest, error) {
	lines, head := json.NewDecoder(text), header{Manifest: new(Manifest)}
	switch err := lines.Decode(&head); {
	case head.Format > format:
		return nil, errNewerFormat
	case err != nil:
		return nil, err
	case head.Format != format:
		return nil, fmt.Errorf("unknown format %d", head.Format)
	}
	var entries []entry
	for {
		var e entry
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	m, files := head.Manifest, head.Files
	m.setEntries(entries)
	if m.Files != files {
		return nil, fmt.Errorf("it has %d of its %d files", m.Files, files)
	}
	m.from, m.Created = head.From, m.Created.UTC()
	if m.Created.Year() < 0 || m.Created.Year() > 9999 {
		return nil, errors.New("its date is out of range")
	}
	return m, checkEntries(entries)
}

// checkEntries refuses what could make a restore write outside its folder, or anything but what was saved.
func checkEntries(entries []entry) error {
	sizes := map[hash]int{}
	for i := range entries {
		e := &entries[i]
		switch {
		case !staging.Inside(e.path()):
			return fmt.Errorf("the path %q leads outside the folder", e.Path)
		case i > 0 && e.Path <= entries[i-1].Path:
			return fmt.Errorf("%q is out of order, or there twice", e.Path)
		case e.Type != typeFile && (e.Type != typeDir && e.Type != typeLink || e.Size != 0):
			return fmt.Errorf("%q is of no known type", e.Path)
		}
		for dir := path.Dir(e.path()); dir != "."; dir = path.Dir(dir) {
			if parent := find(entries[:i], dir); parent != nil && parent.Type != typeDir {
				return fmt.Errorf("the path %q leads through %q, which is no folder", e.Path, dir)
			} else if parent != nil {
				break
			}
		}
		if err := checkExtents(e, sizes); err != nil {
			return err
		}
	}
	return nil
}

func checkExtents(e *entry, sizes map[hash]int) error {
	total := int64(0)
	for _, x := range e.Extents {
		piece, size := x.piece()
		known, seen := sizes[piece]
		withinPiece := x.Size > 0 && x.At >= 0 && int(x.At)+int(x.Size) <= size
		sizesDisagree := seen && known != size
		if !withinPiece || size > pieceSize || sizesDisagree {
			return fmt.Errorf("%q has a malformed extent", e.Path)
		}
		sizes[piece], total = size, total+int64(x.Size)
	}
	if total != e.Size {
		return fmt.Errorf("the extents of %q do not add up to its size", e.Path)
	}
	return nil
}

// find looks a path up among sorted entries.
func find(entries []entry, path string) *entry {
	if at := sort.Search(len(entries), func(i int) bool { return entries[i].path() >= path }); at < len(entries) && entries[at].path() == path {
		return &entries[at]
	}
	return nil
}
