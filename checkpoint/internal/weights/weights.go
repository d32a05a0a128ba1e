// Package weights tells a whole model file from a torn one by its format. Nothing in a file is ever executed.
//
// A file is called torn only on proof: a layout that is not understood passes.
// A file that passes may still be in the middle of a rewrite, so callers also see that it holds still.
package weights

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
)

// Span is a stretch of a file.
type Span struct{ Offset, Size int64 }

// Report is what a file's format says of it.
type Report struct {
	// Known is set if it is in one of the formats.
	Known bool
	// Torn says what is wrong with it, if anything is.
	Torn string
	// Open is set if it can be read as it is, but its writer has not closed it.
	Open bool
	// Tensors are where its large tensors lie, in order and apart. A frozen one keeps its bytes, although they may move.
	Tensors []Span
}

// largeTensor is the size from which a tensor is worth telling from its neighbours.
const largeTensor = 32 << 10

var extensions = []string{".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".hdf5", ".keras"}

// Named reports whether a file's name says that it is a model's.
func Named(name string) bool {
	return slices.Contains(extensions, path.Ext(strings.TrimSuffix(name, ".tar"))) ||
		path.Ext(name) == ".bin" && strings.Contains(path.Base(name), "model")
}

// Inspect reads as little of a file as its format allows. The error is the reader's.
func Inspect(name string, file io.ReaderAt, size int64) (Report, error) {
	r := &reader{ReaderAt: file}
	head := make([]byte, min(size, 64))
	if _, err := io.ReadFull(io.NewSectionReader(r, 0, size), head); err != nil {
		return Report{Torn: "it has shrunk"}, r.err
	}
	var report Report
	switch {
	case size == 0 && Named(name):
		report = torn("it is empty")
	case bytes.HasPrefix(head, zipMagic):
		report = inspectZip(name, head, r, size)
	case bytes.HasPrefix(head, hdf5Magic):
		report = inspectHDF5(head, size)
	case bytes.HasPrefix(head, legacyMagic):
		report = inspectLegacyTorch(r, size)
	case Named(name) && partOfMagic(head):
		report = torn("it is cut off")
	case path.Ext(name) == ".safetensors":
		report = inspectSafetensors(head, r, size)
	}
	report.Tensors = tidy(report.Tensors, size)
	return report, r.err
}

// OnlyBegun reports whether a file is empty, or ends within the first bytes of one of the formats.
// That tells something only of a file that is known to be a model's.
func OnlyBegun(file io.ReaderAt, size int64) bool {
	head := make([]byte, min(size, int64(len(legacyMagic))+1))
	n, _ := file.ReadAt(head, 0) // Inspect reports this error
	return partOfMagic(head[:n])
}

func partOfMagic(head []byte) bool {
	return bytes.HasPrefix(legacyMagic, head) || bytes.HasPrefix(zipMagic, head) || bytes.HasPrefix(hdf5Magic, head)
}

func torn(why string) Report { return Report{Known: true, Torn: why} }

// tidy drops the tensors that are small, overlap or lie outside the file.
func tidy(spans []Span, size int64) (kept []Span) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Offset, b.Offset) })
	end := int64(0)
	for _, s := range spans {
		if s.Size >= largeTensor && s.Offset >= end && s.Size <= size-s.Offset {
			kept, end = append(kept, s), s.Offset+s.Size
		}
	}
	return kept
}

// reader keeps a disk's failure apart from a file that merely ends too soon.
type reader struct {
	io.ReaderAt
	err error
}

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, io.EOF
	}
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

var hdf5Magic = []byte("\x89HDF\r\n\x1a\n")

// inspectHDF5 reads the superblock, which records where the file ends and whether it is open for writing.
func inspectHDF5(head []byte, size int64) Report {
	if len(head) < 52 {
		return torn("it is cut off")
	}
	var widthAt, flagsAt, endAt int
	switch head[8] {
	case 0:
		widthAt, flagsAt, endAt = 13, 20, 40
	case 2, 3:
		widthAt, flagsAt, endAt = 9, 11, 28
	}
	if endAt == 0 || head[widthAt] != 8 {
		return Report{}
	}
	end, open := binary.LittleEndian.Uint64(head[endAt:]), head[flagsAt] != 0
	switch {
	case open && end != uint64(size):
		return torn("it is open for writing, and has not been flushed")
	case end > uint64(size):
		return torn("it ends before its header says")
	}
	return Report{Known: true, Open: open}
}

const largestSafetensorsHeader = 100_000_000

func inspectSafetensors(head []byte, file io.ReaderAt, size int64) Report {
	if len(head) > 8 && !slices.ContainsFunc(head, func(b byte) bool { return b != 0 }) {
		return torn("it has its size, but no header yet")
	}
	if len(head) >= 4 && len(head) <= 8 && binary.LittleEndian.Uint64(append(slices.Clip(head), 0, 0, 0, 0)) <= largestSafetensorsHeader {
		return torn("its header is cut off")
	}
	if len(head) <= 8 || head[8] != '{' || binary.LittleEndian.Uint64(head) > largestSafetensorsHeader {
		return Report{}
	}
	start := 8 + int64(binary.LittleEndian.Uint64(head))
	var header map[string]json.RawMessage
	if start > size {
		return torn("its header is cut off")
	}
	if json.NewDecoder(io.NewSectionReader(file, 8, start-8)).Decode(&header) != nil {
		return Report{}
	}
	report, end := Report{Known: true}, int64(0)
	delete(header, "__metadata__")
	for _, raw := range header {
		var tensor struct {
			Offsets [2]int64 `json:"data_offsets"`
		}
		if json.Unmarshal(raw, &tensor) != nil || tensor.Offsets[0] < 0 || tensor.Offsets[1] < tensor.Offsets[0] {
			return Report{}
		}
		end = max(end, tensor.Offsets[1])
		report.Tensors = append(report.Tensors, Span{start + tensor.Offsets[0], tensor.Offsets[1] - tensor.Offsets[0]})
	}
	if end > size-start { // a writer may pad the file
		return torn("it ends before its header says")
	}
	return report
}
