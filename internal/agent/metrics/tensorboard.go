package metrics

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// eventFile is a TensorBoard event file: records with checksums, each an Event in protobuf.
type eventFile struct {
	// offset is the end of the last whole record.
	offset int64
	// scalarTags are those whose tensors are scalars. Only a tag's first event need say so.
	scalarTags map[string]bool
}

// tagOwner is the folder whose events of a tag bear the tag's own name, and the step at which they began.
type tagOwner struct {
	dir       string
	firstStep float64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checks(data, sum []byte) bool {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), -15)+0xa282ead8 == binary.LittleEndian.Uint32(sum)
}

func (e *eventFile) read(r *Reader, f *os.File) {
	const headerSize, sumSize, largestScalars = 12, 4, 1 << 20
	in := bufio.NewReader(io.NewSectionReader(f, e.offset, math.MaxInt64-e.offset))
	header, record := make([]byte, headerSize), []byte(nil)
	for {
		if _, err := io.ReadFull(in, header); err != nil || !checks(header[:8], header[8:]) {
			return
		}
		length := int(min(binary.LittleEndian.Uint64(header), math.MaxInt32-sumSize))
		var err error
		if length > largestScalars { // a picture or a graph
			_, err = in.Discard(length + sumSize)
		} else {
			record = slices.Grow(record[:0], length+sumSize)[:length+sumSize]
			if _, err = io.ReadFull(in, record); err == nil && checks(record[:length], record[length:]) {
				e.readEvent(r, filepath.Dir(f.Name()), record[:length])
			}
		}
		if err != nil {
			return
		}
		e.offset += int64(headerSize + length + sumSize)
	}
}

// fields yields a protobuf message's fields, each with its bytes as they are on the wire, less any length.
func fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, kind, tagLength := protowire.ConsumeTag(message)
			if tagLength < 0 {
				return
			}
			length := protowire.ConsumeFieldValue(number, kind, message[tagLength:])
			if length < 0 {
				return
			}
			value := message[tagLength:][:length]
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if message = message[tagLength+length:]; !yield(number, value) {
				return
			}
		}
	}
}

// field returns the first field of that number, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for number, value := range fields(message) {
		if number == wanted {
			return value
		}
	}
	return nil
}

func (e *eventFile) readEvent(r *Reader, dir string, event []byte) {
	const stepField, summaryField, tagField = 2, 5, 1
	rawStep, _ := protowire.ConsumeVarint(field(event, stepField)) // step 0 is left out
	step := float64(int64(rawStep))
	for _, value := range fields(field(event, summaryField)) {
		tag := string(field(value, tagField))
		if number, ok := e.scalarIn(tag, value); ok && tag != "hp_metric" { // that is Lightning's placeholder
			r.add(r.files.nameOf(tag, dir, step), step, number)
		}
	}
}

// scalarIn reads a summary's value in either of its forms: a float, or a tensor without dimensions.
func (e *eventFile) scalarIn(tag string, value []byte) (float64, bool) {
	const simpleField, tensorField, metadataField = 2, 8, 9
	const typeField, float, double = 1, 1, 2
	if simple := field(value, simpleField); simple != nil {
		return number(simple)
	}
	if plugin := field(field(field(value, metadataField), 1), 1); string(plugin) == "scalars" && len(e.scalarTags) < maxFiles {
		if e.scalarTags == nil {
			e.scalarTags = map[string]bool{}
		}
		e.scalarTags[tag] = true
	}
	tensor := field(value, tensorField)
	if kind, _ := protowire.ConsumeVarint(field(tensor, typeField)); e.scalarTags[tag] && (kind == float || kind == double) {
		for _, at := range []protowire.Number{4, 5, 6} { // raw, as floats, as doubles
			if data := field(tensor, at); data != nil {
				return number(data)
			}
		}
	}
	return 0, false
}

// number reads one float or one double. A float is given the digits that were written, and not those of its binary fraction.
func number(data []byte) (float64, bool) {
	switch len(data) {
	case 4:
		single := math.Float32frombits(binary.LittleEndian.Uint32(data))
		value, err := strconv.ParseFloat(strconv.FormatFloat(float64(single), 'g', -1, 32), 64)
		return value, err == nil
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(data)), true
	}
	return 0, false
}

var splitFolder = regexp.MustCompile(`^(train|val|valid|validation|eval|test)$`)

// nameOf names a tag's series. Keras and add_scalars write one tag into several folders side by side, which are then part of the name.
// A folder whose steps begin later than the first's is that of a job that has been started again.
func (fs *files) nameOf(tag, dir string, step float64) string {
	inFolder := filepath.Base(dir) + "/" + tag
	if splitFolder.MatchString(filepath.Base(dir)) {
		return inFolder
	}
	if strings.HasPrefix(filepath.Base(dir), strings.ReplaceAll(tag, "/", "_")+"_") { // add_scalars names its folders so
		return filepath.Base(dir)
	}
	if _, beside := fs.tagOwners[inFolder]; beside {
		return inFolder
	}
	owner, known := fs.tagOwners[tag]
	switch {
	case len(fs.tagOwners) >= maxFiles, owner.dir == dir:
	case !known, step > owner.firstStep, strings.HasPrefix(filepath.Base(dir), "version_"):
		fs.tagOwners[tag] = tagOwner{dir, step}
	default:
		fs.tagOwners[inFolder] = tagOwner{dir, step}
		return inFolder
	}
	return tag
}
