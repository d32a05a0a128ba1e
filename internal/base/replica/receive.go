package replica

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/zeebo/blake3"

	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Receive answers one exchange of an [Update], which names the copy's Source and says whether it is Shared.
func (c Copy) Receive(ctx context.Context, in io.Reader, out io.Writer) error {
	watched := watch(in)
	defer watched.Close()
	compressed, err := gzip.NewReader(watched)
	if err != nil {
		return err
	}
	stream := bufio.NewReader(compressed) // with this, the decoder reads no further than it must
	decoder := gob.NewDecoder(stream)
	var r request
	if err := decoder.Decode(&r); err != nil {
		return err
	}
	c.Source, c.Shared = r.Source, r.Shared
	s, err := c.open(ctx)
	if err != nil {
		return err
	}
	answer, err := (&reception{session: s, stream: stream, decoder: decoder}).serve(r)
	if err := cmp.Or(err, s.close()); err != nil {
		return err
	}
	return answer.write(out)
}

// reception is the receiver's side of one exchange.
type reception struct {
	*session
	stream     io.Reader
	decoder    *gob.Decoder
	incomplete bool
	buffer     []byte
}

func (r *reception) serve(asked request) (reply, error) {
	base, known := r.listingOf(asked.Base)
	if !known {
		return reply{UnknownBase: true}, nil
	}
	if err := r.plan(base.with(asked.Changed, asked.Dropped), asked.Digest, asked.Ignored); err != nil {
		return reply{}, err
	}
	if err := r.takeParcels(); errors.Is(err, errStalled) {
		r.incomplete = true
	} else if err != nil {
		return reply{}, err
	}
	if err := r.reuse(); err != nil {
		return reply{}, err
	}
	needs, err := r.needs()
	return reply{Incomplete: r.incomplete, Needs: needs, Report: r.report}, cmp.Or(err, r.clearPartials())
}

func (r *reception) listingOf(sum digest) (_ Listing, known bool) {
	switch sum {
	case digest{}:
		return nil, true
	case r.digest:
		return r.listing, true
	}
	for _, other := range r.others() {
		if other.Digest == sum {
			return other.Listing, true
		}
	}
	return nil, false
}

func (r *reception) takeParcels() error {
	for {
		var p parcel
		if err := r.decoder.Decode(&p); err != nil || p.Name == "" {
			return err
		}
		content := &io.LimitedReader{R: r.stream, N: p.Size - p.Offset}
		if _, wanted := r.wanted[p.Name]; wanted {
			if err := r.take(p, content); err != nil {
				return err
			}
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
}

func (r *reception) partialPath(e transfer.Entry) string {
	return filepath.Join(r.partialDir(), shortName(fmt.Sprint(e.Name, "\x00", e.Version)))
}

func (r *reception) take(p parcel, content *io.LimitedReader) error {
	if p.Offset > 0 && p.Offset == p.Size {
		r.confirm(p)
		return nil
	}
	if r.buffer == nil {
		r.buffer = make([]byte, 128<<10)
		if err := os.MkdirAll(r.partialDir(), 0o700); err != nil {
			return err
		}
	}
	partial, mode := r.partialPath(p.Entry), os.O_RDWR|os.O_CREATE
	if p.Offset == 0 {
		mode |= os.O_TRUNC
	}
	file, err := os.OpenFile(partial, mode, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := blake3.New()
	if _, err := io.CopyBuffer(hash, io.LimitReader(file, p.Offset), r.buffer); err != nil || p.Offset > 0 && digest(hash.Sum(nil)) != p.Sum {
		r.incomplete = true
		return err
	}
	written, err := io.CopyBuffer(io.MultiWriter(file, hash), content, r.buffer)
	r.report.Bytes += written
	if err == nil && content.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	modified := time.Unix(0, p.Modified)
	if err := errors.Join(file.Chmod(p.Perm.Perm()), file.Close(), os.Chtimes(partial, modified, modified)); err != nil {
		return err
	}
	r.report.Files++
	return r.place(p.Entry, partial, digest(hash.Sum(nil)))
}

// confirm records that the file which was offered whole has the source's content.
func (r *reception) confirm(p parcel) {
	at := r.path(p.Name)
	info, err := os.Stat(at)
	if err != nil || r.sumOf(p.Name, info) != p.Sum {
		r.incomplete = true
		return // the next exchange asks for it
	}
	last := r.placed[p.Name]
	r.note(placed{Entry: p.Entry, Written: info.ModTime().UnixNano(), Sum: p.Sum, Own: last != nil && last.Own && last.isAt(at, info)})
	if info.Mode().Perm() != p.Perm.Perm() {
		_ = os.Chmod(at, p.Perm.Perm()) // it may be someone else's
	}
}

func (r *reception) sumOf(name string, info os.FileInfo) digest {
	if last := r.placed[name]; last != nil && last.Sum != (digest{}) && last.isAt(r.path(name), info) {
		return last.Sum
	}
	return digestOfFile(r.path(name))
}

// needs refuses what cannot fit the disk. Found out now, that spares an upload during which the machine would bill.
func (r *reception) needs() (needs []need, _ error) {
	var growth, largest int64
	for _, e := range r.stillWanted() {
		n := need{Name: e.Name}
		if info, err := os.Stat(r.path(e.Name)); err == nil && info.Mode().IsRegular() {
			if growth -= min(info.Size(), e.Size); info.Size() == e.Size {
				n.Have, n.Sum = e.Size, r.sumOf(e.Name, info)
			}
		}
		if info, err := os.Stat(r.partialPath(e)); err == nil && info.Size() > 0 && info.Size() < e.Size {
			n.Have, n.Sum = info.Size(), digestOfFile(r.partialPath(e))
			growth -= n.Have
		}
		needs, growth, largest = append(needs, n), growth+e.Size, max(largest, e.Size-n.Have)
	}
	if size := max(growth, largest); size > 0 {
		if free, known := diskspace.Free(r.Dir); known && free < size {
			return nil, fmt.Errorf("it has %s, and the disk of %s has only %s free", humanize.IBytes(uint64(size)), r.Dir, humanize.IBytes(uint64(free)))
		}
	}
	return needs, nil
}

// stallTimeout ends an exchange whose connection has died unnoticed, and which would keep the next one from its lock.
const stallTimeout = 20 * time.Second

var errStalled = errors.New("the sender has fallen silent")

// watched is a reader that fails once a read has waited for stallTimeout.
type watched struct {
	*io.PipeReader
	source *io.PipeWriter
}

func watch(in io.Reader) watched {
	r, w := io.Pipe()
	go func() {
		_, err := io.Copy(w, in)
		w.CloseWithError(err)
	}()
	return watched{r, w}
}

func (w watched) Read(p []byte) (int, error) {
	defer time.AfterFunc(stallTimeout, func() { w.source.CloseWithError(errStalled) }).Stop()
	return w.PipeReader.Read(p)
}
