package joblog

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func newLog(t *testing.T) Log { return Log(filepath.Join(t.TempDir(), "job.log")) }

// check compares a log with all that the job wrote, and returns how much it has and in how many stretches.
func check(t *testing.T, log Log, written []byte) (kept, stretches int) {
	t.Helper()
	next := int64(-1)
	err := log.Read(0, math.MaxInt64, func(offset int64, data []byte) error {
		if offset != next {
			stretches++
		}
		if next == -1 && offset != 0 || !bytes.Equal(data, written[offset:][:len(data)]) {
			t.Fatalf("wrong bytes at %d", offset)
		}
		kept, next = kept+len(data), offset+int64(len(data))
		return nil
	})
	if err != nil || next != int64(len(written)) || log.End() != next {
		t.Fatalf("it ends at %d of %d: %v", next, len(written), err)
	}
	return kept, stretches
}

func TestALogKeepsItsBeginningAndItsEndWithinItsLimit(t *testing.T) {
	const limit = 4000
	random, log := rand.New(rand.NewPCG(1, 1)), newLog(t)
	writer := log.NewWriter(limit)
	var written []byte
	for range 200 {
		from := max(len(written)-random.IntN(3), 0) // a reader that reconnects may repeat itself
		for range 1 + random.IntN(700) {
			written = append(written, byte(random.Uint32()))
		}
		if _, err := writer.WriteAt(written[from:], int64(from)); err != nil {
			t.Fatal(err)
		}
		if random.IntN(10) == 0 {
			_ = writer.Close()
			writer = log.NewWriter(limit)
		}
		if kept, stretches := check(t, log, written); kept > limit || kept < min(len(written), limit*3/4) || stretches > 2 {
			t.Fatalf("%d of %d bytes are kept, in %d stretches", kept, len(written), stretches)
		}
	}
	_ = writer.Close()
	if tail, more, err := log.Tail(limit * 100); err != nil || !more || len(tail) < limit/2 || !bytes.HasSuffix(written, tail) {
		t.Errorf("the tail has %d bytes: %v", len(tail), err)
	}
}

func TestAnExcerptCompletesACopy(t *testing.T) {
	for size, want := range map[int]int{100: 1, excerptHead + excerptTail + 1000: 2} {
		written, there, here := bytes.Repeat([]byte("0123456789"), size/10), newLog(t), newLog(t)
		if os.WriteFile(string(there), written, 0o600) != nil || os.WriteFile(string(here), written[:40], 0o600) != nil {
			t.Fatal("cannot write")
		}
		excerpt, err := there.Excerpt(true)
		if err != nil {
			t.Fatal(err)
		}
		writer := here.NewWriter(Limit)
		final, err := writer.Absorb(excerpt)
		_ = writer.Close()
		if _, stretches := check(t, here, written); !final || err != nil || stretches != want {
			t.Errorf("%d bytes came in %d stretches: %v, %v", size, stretches, final, err)
		}
	}
}

func TestPartsThatAFullDiskLeftEmptyDoNotPileUp(t *testing.T) {
	log := newLog(t)
	writer := log.NewWriter(Limit)
	defer writer.Close()
	for offset := range int64(10) {
		if err := writer.prepare(offset); err != nil { // as a write does that then fails
			t.Fatal(err)
		}
	}
	if parts := log.parts(); len(parts) != 2 {
		t.Errorf("it has %d parts", len(parts))
	}
}
