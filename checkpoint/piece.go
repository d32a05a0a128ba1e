package checkpoint

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/zeebo/blake3"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/checkpoint/internal/planes"
	"github.com/gpu-snipe/snipe/checkpoint/internal/weights"
)

const (
	pieceSize = 4 << 20
	// An extent below packBelow shares a piece with others, since each piece costs requests.
	packBelow = 1 << 20
)

// transfers is how many pieces are on their way, and so in memory, at once. coders is how many may be compressed or expanded.
var transfers, coders = min(max(runtime.NumCPU(), 8), 16), min(runtime.NumCPU(), 4)

// hash is BLAKE3, which is several times quicker than SHA-256 on the older Xeons that GPU hosts often have.
type hash [32]byte

func hashOf(data []byte) hash { return blake3.Sum256(data) }

func (h hash) String() string { return hex.EncodeToString(h[:]) }

func (h hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

func (h *hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return errors.New("malformed hash")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// extent is a stretch of a file. It is a piece of its own, or lies At an offset in the piece Pack.
type extent struct {
	Hash     hash  `json:"blake3"`
	Size     int32 `json:"size"`
	Pack     hash  `json:"pack,omitzero"`
	PackSize int32 `json:"pack_size,omitempty"`
	At       int32 `json:"at,omitempty"`
}

func (x extent) piece() (hash, int) {
	if x.Pack != (hash{}) {
		return x.Pack, int(x.PackSize)
	}
	return x.Hash, int(x.Size)
}

// cut divides a file into extents. Each large tensor starts one, so that it is known again wherever it moves to.
func cut(size int64, tensors []weights.Span) (extents []extent) {
	at := int64(0)
	upTo := func(end int64) {
		for at < end {
			n := min(end-at, pieceSize)
			extents, at = append(extents, extent{Size: int32(n)}), at+n
		}
	}
	for _, tensor := range tensors {
		upTo(tensor.Offset)
		upTo(tensor.Offset + tensor.Size)
	}
	upTo(size)
	return extents
}

// coderPool lends out the few coders, each of which holds a piece's worth of buffers.
type coderPool chan *planes.Coder

func newCoderPool() coderPool {
	pool := make(coderPool, coders)
	for range coders {
		pool <- new(planes.Coder)
	}
	return pool
}

func (p coderPool) with(do func(*planes.Coder)) {
	coder := <-p
	defer func() { p <- coder }()
	do(coder)
}

// inParallel calls do for 0 to n-1, in that order as far as several at once allows, until one fails.
// Each call may use its buffer, which has room for a piece once it is grown.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int, buffer *buffer) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(n, transfers) {
		group.Go(func() error {
			var own buffer
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(ctx, i, &own); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

type buffer []byte

func (b *buffer) sized(n int) []byte {
	if n > cap(*b) && n > packBelow {
		*b = make([]byte, pieceSize+bytes.MinRead) // at once, rather than in steps
	} else if n > cap(*b) {
		*b = make([]byte, 2*n)
	}
	return (*b)[:n]
}

// fetcher brings a name's pieces from the store, and checks them.
type fetcher struct {
	series
	coders coderPool
}

// errBadPiece is a piece that the store has answered for, and lacks or has wrong.
var errBadPiece = errors.New("piece")

func (f fetcher) fetch(ctx context.Context, piece hash, size int, b *buffer) (data []byte, err error) {
	for range 2 { // it may have been damaged only on its way
		data = b.sized(size)
		var stored []byte
		if stored, err = f.store.Get(ctx, f.pieceKey(piece), data); errors.Is(err, ErrNotFound) {
			// Not wrapped: a missing piece must not pass for "no checkpoint".
			return nil, fmt.Errorf("%w %s is missing", errBadPiece, piece)
		} else if err != nil {
			return nil, err
		}
		if len(stored) < size {
			f.coders.with(func(c *planes.Coder) { err = c.Expand(data, stored) })
			stored = data
		}
		if err == nil && len(stored) == size && hashOf(stored) == piece {
			return stored, nil
		}
	}
	return nil, fmt.Errorf("%w %s does not match its hash", errBadPiece, piece)
}

// Progress is told how many of the files' bytes have been dealt with. Calls do not overlap.
type Progress func(done, total int64)

// tally feeds a Progress, which may be nil, from several goroutines.
type tally struct {
	report      Progress
	mu          sync.Mutex
	done, total int64
}

func (t *tally) add(n int64) {
	if t.report != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.done += n
		t.report(t.done, t.total)
	}
}

// share returns a context whose transfer counts towards that many bytes as it goes, and the function that counts the rest.
func (t *tally) share(ctx context.Context, size int) (context.Context, func()) {
	var left atomic.Int64
	left.Store(int64(size))
	count := func(n int) {
		if after := left.Add(-int64(n)); after > -int64(n) {
			t.add(int64(n) + min(after, 0))
		}
	}
	if t.report == nil {
		return ctx, func() {}
	}
	return context.WithValue(ctx, meterKey{}, count), func() { count(size) }
}
