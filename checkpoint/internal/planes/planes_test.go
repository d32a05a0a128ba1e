package planes

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// normal returns weights as float32, or with a width of 2 as bfloat16.
func normal(count, width int) (data []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for range count {
		data = append(data, binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(random.NormFloat64()*0.02)))[4-width:]...)
	}
	return data
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// roundTrip expands in the memory that holds the compressed form, as a restore does. It returns the share saved.
func roundTrip(t *testing.T, c *Coder, want []byte, width int) float64 {
	t.Helper()
	data := slices.Clone(want)
	coded := c.Compress(data, width)
	if len(coded) < len(want) {
		if err := c.Expand(data, coded); err != nil {
			t.Fatal(err)
		}
	}
	if len(coded) > len(want) || !bytes.Equal(data, want) {
		t.Fatalf("%d bytes, as %d at width %d, came back otherwise", len(want), len(coded), width)
	}
	return 1 - float64(len(coded))/float64(len(want))
}

func TestWidthAndSaving(t *testing.T) {
	var c Coder
	for name, test := range map[string]struct {
		data  []byte
		width int
		saves float64
	}{
		"fp32":             {normal(1<<16, 4), 4, 0.13},
		"fp32, misaligned": {normal(1<<16, 4)[1:], 4, 0.13},
		"bf16":             {normal(1<<17, 2), 2, 0.27},
		"bf16, cut":        {normal(1<<17, 2)[:1<<18-1], 2, 0.27},
		"text":             {bytes.Repeat([]byte("loss 0.25, "), 9999), 1, 0.9},
		"zeros":            {make([]byte, 4<<20), 1, 0.99},
		"noise":            {noise(1 << 18), 0, 0},
	} {
		width := Width(test.data)
		if saved := roundTrip(t, &c, test.data, max(width, 1)); width != test.width || saved < test.saves {
			t.Errorf("%s: width %d saves %.3f, want %d and %.2f", name, width, saved, test.width, test.saves)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	const size = 1000
	var c Coder
	good := slices.Clone(c.Compress(make([]byte, size), 2))
	for name, coded := range map[string][]byte{
		"nothing":    nil,
		"no frames":  {2},
		"width 0":    append([]byte{0}, good[1:]...),
		"width 3":    append([]byte{3}, good[1:]...),
		"cut off":    good[:len(good)-1],
		"a tail":     append(slices.Clone(good), 1),
		"one short":  c.Compress(make([]byte, size-1), 2),
		"one over":   c.Compress(make([]byte, size+1), 2),
		"a big bomb": c.Compress(make([]byte, 8<<20), 1),
	} {
		if c.Expand(make([]byte, size), coded) == nil {
			t.Errorf("%s passes", name)
		}
	}
	if err := c.Expand(make([]byte, size), good); err != nil {
		t.Errorf("after those: %v", err)
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, seed := range [][]byte{nil, {1}, {1, 2, 3}, normal(200, 2), normal(200, 4), noise(99)} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(200))
	}
	var c Coder
	f.Fuzz(func(t *testing.T, data []byte, repeats uint8) {
		data = bytes.Repeat(data[:min(len(data), 1<<10)], 1+int(repeats))
		if width := Width(data); !slices.Contains([]int{0, 1, 2, 4}, width) {
			t.Fatalf("width %d", width)
		}
		for _, width := range []int{1, 2, 4} {
			roundTrip(t, &c, data, width)
		}
	})
}

func FuzzExpand(f *testing.F) {
	var c Coder
	for _, width := range []int{1, 2, 4} {
		f.Add(c.Compress(make([]byte, 999), width), uint16(999))
		f.Add(c.Compress(normal(1000, 2), width), uint16(2000))
	}
	f.Fuzz(func(t *testing.T, coded []byte, size uint16) {
		data := make([]byte, size)
		if err := c.Expand(data, coded); err != nil && bytes.Count(data, []byte{0}) != len(data) {
			t.Fatal("it wrote although it failed")
		}
		if cap(c.split) > 1<<20 {
			t.Fatalf("it keeps %d bytes", cap(c.split))
		}
	})
}

func BenchmarkExpand(b *testing.B) {
	const size = 4 << 20
	for name, width := range map[string]int{"bf16": 2, "fp32": 4} {
		b.Run(name, func(b *testing.B) {
			var c Coder
			coded, data := c.Compress(normal(size/width, width), width), make([]byte, size)
			b.SetBytes(size)
			for b.Loop() {
				if err := c.Expand(data, coded); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
