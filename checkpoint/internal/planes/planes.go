// Package planes compresses arrays of numbers. Weights look random as bytes, but the bytes
// that hold their exponents do not, so those are gathered before zstd sees them.
//
// The compressed form is one byte, the width W (1, 2 or 4), and then zstd frames. They hold
// bytes 0, W, 2W, … of the data, then bytes 1, W+1, …, and so on.
package planes

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// worthwhile is the share of the bytes that must go for compression to be used, or a wider split.
const worthwhile = 0.03

// Coder keeps its buffers between calls. It is not safe for concurrent use; the zero value is ready.
type Coder struct {
	encoder      *zstd.Encoder
	decoder      *zstd.Decoder
	split, coded []byte
}

// Width returns how data is best split, or 0 if it is not worth compressing. It reads only a sample.
func Width(data []byte) int {
	const stretches, stretch = 16, 4 << 10
	var counts [4][256]int
	step := max(len(data)/stretches&^3, stretch)
	for from := 0; from < len(data); from += step {
		for i, b := range data[from:min(from+stretch, len(data))] {
			counts[i&3][b]++
		}
	}
	best, least := 0, 1.0
	for _, width := range []int{1, 2, 4} {
		share := 0.0
		for plane := range width {
			var merged [256]int
			for lane := plane; lane < 4; lane += width {
				for b, n := range counts[lane] {
					merged[b] += n
				}
			}
			share += entropy(&merged) / 8 / float64(width)
		}
		if share < least-worthwhile {
			best, least = width, share
		}
	}
	return best
}

// entropy is in bits for each byte.
func entropy(counts *[256]int) (bits float64) {
	total := 0
	for _, n := range counts {
		total += n
	}
	for _, n := range counts {
		if n > 0 {
			p := float64(n) / float64(total)
			bits -= p * math.Log2(p)
		}
	}
	return bits
}

// Compress overwrites data with its compressed form and returns that, which is shorter.
// If it would not be worthwhile, data comes back as it was.
func (c *Coder) Compress(data []byte, width int) []byte {
	if c.encoder == nil {
		// Its only errors are those of bad options.
		c.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
	}
	c.coded = append(slices.Grow(c.coded[:0], len(data)), byte(width))
	for offset := range width {
		plane := data
		if width > 1 {
			n := planeSize(len(data), offset, width)
			c.split = slices.Grow(c.split[:0], n)[:n]
			plane = c.split
			for i := range plane {
				plane[i] = data[offset+i*width]
			}
		}
		c.coded = c.encoder.EncodeAll(plane, c.coded)
	}
	if float64(len(c.coded)) >= float64(len(data))*(1-worthwhile) {
		return data
	}
	return data[:copy(data, c.coded)]
}

var errMalformed = errors.New("not the compressed form of that many bytes")

// Expand fills data from its compressed form, which may lie in the same memory.
func (c *Coder) Expand(data, coded []byte) (err error) {
	if len(coded) == 0 || !slices.Contains([]byte{1, 2, 4}, coded[0]) {
		return errMalformed
	}
	if c.decoder == nil {
		c.decoder, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(64<<20)) // as above
	}
	width := int(coded[0])
	c.split = slices.Grow(c.split[:0], len(data)+64) // the decoder is quicker with a little room
	rest, err := c.decoder.DecodeAll(coded[1:], c.split)
	if err != nil || len(rest) != len(data) {
		return errMalformed
	}
	join(data, rest, width)
	return nil
}

// planeSize is how many of that many bytes are at offset, offset+width, and so on.
func planeSize(size, offset, width int) int { return (size - offset + width - 1) / width }

// join fills data from its planes, which lie one after another in split.
func join(data, split []byte, width int) {
	var planes [4][]byte
	for offset := range width {
		n := planeSize(len(data), offset, width)
		planes[offset], split = split[:n], split[n:]
	}
	var done int
	switch width {
	case 1:
		done = copy(data, planes[0])
	case 2:
		done = joinTwo(data, planes[0], planes[1])
	case 4:
		done = joinFour(data, planes[0], planes[1], planes[2], planes[3])
	}
	for i := done; i < len(data); i++ {
		data[i] = planes[i%width][i/width]
	}
}

// joinTwo writes whole numbers, which is quicker than going over data once for each plane. It returns how many bytes it filled.
func joinTwo(data, a, b []byte) int {
	a = a[:len(b)]
	for i := range b {
		binary.LittleEndian.PutUint16(data[2*i:2*i+2:2*i+2], uint16(a[i])|uint16(b[i])<<8)
	}
	return 2 * len(b)
}

// joinFour is joinTwo for four planes.
func joinFour(data, a, b, c, d []byte) int {
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for i := range d {
		binary.LittleEndian.PutUint32(data[4*i:4*i+4:4*i+4], uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)
	}
	return 4 * len(d)
}
