package checkpoint

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint/internal/planes"
)

// uploader sends the pieces of one save.
type uploader struct {
	series
	link   *link
	coders coderPool
	// resend is set if a piece that the store has may be damaged.
	resend bool
	// known are the extents that the store has, by their own hashes. It does not change during a pass.
	known map[hash]*extent

	sent atomic.Int64
	mu   sync.Mutex
	// seen are the pieces that this save has sent or found, or is sending.
	seen map[hash]bool
}

// span is one extent of a file that is being read.
type span struct {
	*reading
	extent *extent
	offset int64
}

// plan groups the extents into pieces. The same files give the same plan, so an interrupted save finds its pieces again.
func plan(s *snapshot) (pieces [][]span, total int64) {
	pack, packed := -1, 0
	for _, r := range s.reads {
		if s.flawOf(r.unit) != "" {
			continue
		}
		offset := int64(0)
		for i := range r.Extents {
			next := span{r, &r.Extents[i], offset}
			size := int(next.extent.Size)
			offset += int64(size)
			switch {
			case size >= packBelow:
				pieces = append(pieces, []span{next})
			case pack < 0 || packed+size > pieceSize:
				pieces, pack, packed = append(pieces, []span{next}), len(pieces), size
			default:
				pieces[pack], packed = append(pieces[pack], next), packed+size
			}
		}
		total += r.Size
	}
	return pieces, total
}

// upload reads what the snapshot has to, and fills its extents in.
func (u *uploader) upload(ctx context.Context, s *snapshot, progress Progress) error {
	pieces, total := plan(s)
	count := &tally{report: progress, total: total}
	err := inParallel(ctx, len(pieces), func(ctx context.Context, i int, b *buffer) error {
		size := 0
		for _, sp := range pieces[i] {
			size += int(sp.extent.Size)
		}
		ctx, done := count.share(ctx, size)
		defer done()
		data, err := u.gather(s, pieces[i], b.sized(size))
		if err != nil || len(data) == 0 {
			return err
		}
		return u.put(ctx, seal(pieces[i], data), data)
	})
	if err != nil {
		return err
	}
	return confirmGrown(s)
}

// unplaced marks an extent whose piece has no hash yet.
const unplaced = -1

// gather reads the spans into room, and returns the bytes that the store does not have yet.
func (u *uploader) gather(s *snapshot, spans []span, room []byte) ([]byte, error) {
	filled, within := 0, map[hash]int32{}
	for _, sp := range spans {
		data := room[filled:][:sp.extent.Size]
		if s.flawOf(sp.unit) != "" {
			continue
		}
		if err := s.read(sp.reading, data, sp.offset); err != nil {
			if err = s.excuse(sp.reading, err); err != nil {
				return nil, err
			}
			continue
		}
		sum := hashOf(data)
		if stored := u.known[sum]; stored != nil {
			*sp.extent = *stored
			continue
		}
		at, twice := within[sum]
		if !twice {
			at, within[sum], filled = int32(filled), int32(filled), filled+len(data)
		}
		*sp.extent = extent{Hash: sum, Size: sp.extent.Size, PackSize: unplaced, At: at}
	}
	return room[:filled], nil
}

// seal returns the hash of the gathered bytes, and has their extents name it.
func seal(spans []span, data []byte) (piece hash) {
	for _, sp := range spans {
		switch x := sp.extent; {
		case x.PackSize != unplaced:
		case int(x.Size) == len(data):
			piece, x.PackSize = x.Hash, 0
		default:
			if piece == (hash{}) {
				piece = hashOf(data)
			}
			x.Pack, x.PackSize = piece, int32(len(data))
		}
	}
	return piece
}

// put may overwrite data.
func (u *uploader) put(ctx context.Context, piece hash, data []byte) error {
	u.mu.Lock()
	seen := u.seen[piece]
	u.seen[piece] = true
	u.mu.Unlock()
	if seen {
		return nil
	}
	if !u.resend {
		if there, _ := u.has(ctx, u.pieceKey(piece)); there { // if the store cannot say, the piece is sent
			return nil
		}
	}
	if u.link.slow() {
		if width := planes.Width(data); width > 0 {
			u.coders.with(func(c *planes.Coder) {
				if u.link.slow() { // check again, because the link may have proved fast during the wait for a coder
					data = c.Compress(data, width)
				}
			})
		}
	}
	err := u.link.time(len(data), func() error { return u.store.Put(ctx, u.pieceKey(piece), data) })
	if err == nil {
		u.sent.Add(int64(len(data)))
	}
	return err
}

// confirmGrown reads again the logs that grew meanwhile. What was taken of one counts only if it has stayed the same.
func confirmGrown(s *snapshot) error {
	var b buffer
	for _, r := range s.reads {
		offset := int64(0)
		for i := 0; i < len(r.Extents) && r.grew.Load() && s.flawOf(r.unit) == ""; i++ {
			data := b.sized(int(r.Extents[i].Size))
			err := s.read(r, data, offset)
			offset += int64(len(data))
			if err == nil && hashOf(data) != r.Extents[i].Hash {
				err = errChanged
			}
			if err := s.excuse(r, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// link learns how fast the store takes data, which decides whether compressing saves time or costs it.
type link struct {
	mu   sync.Mutex
	busy int
	rate float64 // bytes a second; 0 until it is known
}

// coderGain is the speed of a link, for each coder, below which compressing weights is clearly the quicker way.
const coderGain = 30e6

func (l *link) slow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rate < coderGain*float64(coders)
}

func (l *link) time(size int, put func() error) error {
	l.mu.Lock()
	l.busy++
	began, before := time.Now(), l.busy
	l.mu.Unlock()
	err := put()
	l.mu.Lock()
	defer l.mu.Unlock()
	if took := time.Since(began).Seconds(); err == nil && size >= packBelow && took > 0 {
		rate := float64(size) * float64(max(before, l.busy)) / took
		l.rate = cmp.Or(l.rate, rate)*0.75 + rate*0.25
	}
	l.busy--
	return err
}
