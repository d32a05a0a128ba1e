package checkpoint

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

func fuzzManifest(t testing.TB) (encoded, lines []byte) {
	m := &Manifest{Origin: Origin{Name: "实验", RunID: "run", Attempt: 1}, Run: 1, Generation: 2, Created: time.Unix(1e9, 0).UTC(), from: "earlier"}
	m.setEntries([]entry{
		{Path: "a", Type: typeDir, Mode: 0o755},
		{Path: "a/link", Type: typeLink, Target: "../w.pt"},
		{Path: "a/small", Type: typeFile, Mode: 0o644, Size: 3, Extents: []extent{{Hash: hash{1}, Size: 3, Pack: hash{2}, PackSize: 9, At: 6}}},
		{Path: "w.pt", Type: typeFile, Modified: 5, Model: true, Size: pieceSize + 1, Extents: []extent{{Hash: hash{3}, Size: pieceSize}, {Hash: hash{4}, Size: 1}}},
		{Path: "\xff", Type: typeFile},
	})
	encoded, err := m.encode()
	if err == nil {
		lines, err = zstd.DecodeTo(nil, encoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return encoded, lines
}

// fuzzHarms are edits of a good manifest, each of which must have it refused.
var fuzzHarms = [][2]string{
	{`"path":"a"`, `"path":".."`}, {`"path":"a"`, `"path":"../a"`}, {`"path":"a"`, `"path":"/a"`}, {`"path":"a"`, `"path":"."`}, {`"path":"a"`, `"path":""`},
	{`"path":"a"`, `"path":{"base64":"Li4vYQ=="}`}, {`"a/small"`, `"a/s/../../../x"`}, {`"a/small"`, `"a/s\u0000"`},
	{`"a/small"`, `"a/link/x"`}, {`"a/small"`, `"a/link/x/y"`}, {`"a/small"`, `"a/link"`}, {`"a/small"`, `"a/b"`},
	{`"type":"dir"`, `"type":"fifo"`}, {`"at":6`, `"at":7`}, {`"at":6`, `"at":-1`}, {`"at":6`, `"at":2147483647`},
	{`"pack_size":9`, `"pack_size":4194305`}, {`"size":4194305`, `"size":4194306`}, {`"blake3":"04`, `"blake3":"03`}, {`"blake3":"04`, `"blake3":"4`},
	{`"files":4`, `"files":5`}, {`"format":1`, `"format":2`}, {`"format":1`, `"format":0`},
}

func TestFuzzSeedsThatDoHarmAreRefused(t *testing.T) {
	encoded, lines := fuzzManifest(t)
	if _, err := parseManifest(encoded); err != nil {
		t.Fatal(err)
	}
	for _, harm := range fuzzHarms {
		if _, err := parseLines(strings.NewReader(strings.Replace(string(lines), harm[0], harm[1], 1))); err == nil {
			t.Errorf("%s passes in place of %s", harm[1], harm[0])
		}
	}
	for size := range encoded {
		if _, err := parseManifest(encoded[:size]); err == nil {
			t.Errorf("%d of %d bytes pass", size, len(encoded))
		}
	}
}

// fuzzCheckAccepted holds a manifest to what a restore relies on, without the parser's own checks.
func fuzzCheckAccepted(t *testing.T, m *Manifest) {
	root, types := filepath.FromSlash("/root"), map[string]entryType{}
	for _, e := range m.entries {
		full := filepath.Join(root, e.path())
		if !strings.HasPrefix(full, root+string(filepath.Separator)) || filepath.IsAbs(e.path()) || types[full] != "" {
			t.Fatalf("%q is outside, or there twice", e.Path)
		}
		types[full] = e.Type
		left := e.Size
		for _, x := range e.Extents {
			if _, size := x.piece(); x.At < 0 || x.Size < 1 || int64(x.At)+int64(x.Size) > int64(size) || size > pieceSize {
				t.Fatalf("%+v is not within a piece", x)
			}
			left -= int64(x.Size)
		}
		if left != 0 {
			t.Fatalf("%q is %d bytes short", e.Path, left)
		}
	}
	for full := range types {
		for dir := filepath.Dir(full); dir != root; dir = filepath.Dir(dir) {
			if kind, there := types[dir]; there && kind != typeDir {
				t.Fatalf("%q leads through a %s", full, kind)
			}
		}
	}

	encoded, err := m.encode()
	if err != nil {
		t.Fatal(err)
	}
	again, err := parseManifest(encoded)
	if err != nil {
		t.Fatal(err)
	}
	// As JSON, in which no extents and an empty list of them are alike.
	before, _ := json.Marshal([]any{m, m.from, m.entries})
	after, _ := json.Marshal([]any{again, again.from, again.entries})
	if !bytes.Equal(before, after) || !reflect.DeepEqual(m.pieces(), again.pieces()) {
		t.Fatalf("%s came back as %s", before, after)
	}
}

func FuzzParseManifest(f *testing.F) {
	encoded, lines := fuzzManifest(f)
	f.Add(encoded)
	f.Add(encoded[:len(encoded)/2])
	// A frame of one raw block and no checksum, so that a mutation reaches the lines.
	block := len(lines)<<3 | 1
	f.Add(append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, 0x38, byte(block), byte(block >> 8), byte(block >> 16)}, lines...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := parseManifest(data); err == nil {
			fuzzCheckAccepted(t, m)
		}
	})
}

func FuzzParseLines(f *testing.F) {
	_, lines := fuzzManifest(f)
	f.Add(string(lines))
	f.Add(`{"format":1,"created":"2026-01-01T00:00:00+24:00"}`)
	f.Add(`{"format":1,"files":1}{"path":"a/b","type":"file","extents":[]}`)
	for _, harm := range fuzzHarms {
		f.Add(strings.Replace(string(lines), harm[0], harm[1], 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseLines(strings.NewReader(text)); err == nil {
			fuzzCheckAccepted(t, m)
		}
	})
}
