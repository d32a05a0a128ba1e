package checkpoint

import (
	"bytes"
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/checkpoint/internal/planes"
)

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

// transfers is how many pieces are on their way, and so in memory, at once. coders is how many may be compressed or expanded.
var transfers, coders = min(max(runtime.NumCPU(), 8), 16), min(runtime.NumCPU(), 4)
