// Package planes compresses arrays of numbers. Weights look random as bytes, but the bytes
// that hold their exponents do not, so those are gathered before zstd sees them.
//
// The compressed form is one byte, the width W (1, 2 or 4), and then zstd frames. They hold
// bytes 0, W, 2W, … of the data, then bytes 1, W+1, …, and so on.
package planes

import (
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
			n := (len(data) - offset + width - 1) / width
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
	for offset := range width {
		n := (len(data) - offset + width - 1) / width
		for i, b := range rest[:n] {
			data[offset+i*width] = b
		}
		rest = rest[n:]
	}
	return nil
}
