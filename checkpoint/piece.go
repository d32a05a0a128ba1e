package checkpoint

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/zeebo/blake3"

	"github.com/gpu-snipe/snipe/checkpoint/internal/planes"
	"github.com/gpu-snipe/snipe/checkpoint/internal/weights"
)

const (
	pieceSize = 4 << 20
	// An extent below packBelow shares a piece with others, since each piece costs requests.
	packBelow = 1 << 20
)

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
