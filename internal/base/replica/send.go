package replica

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Exchange passes what write produces to [Copy.Receive] on the other machine, and what that answers to answer.
type Exchange func(write func(io.Writer) error, answer io.Writer) error

// Update brings a copy up to date with a bundle.
type Update struct {
	Bundle  *transfer.Bundle
	Listing Listing
	// Source and Shared are as in [Copy].
	Source string
	Shared bool
	// Last is the listing that the other machine is believed to have been sent last. A wrong one costs only time.
	Last Listing
	// Progress, which may be nil, is told how many of the bytes that are needed have been sent.
	Progress func(sent, total int64)

	// Report grows with each exchange, also over several calls of Run.
	Report Report
}

const (
	// maxUnasked is how many bytes of changed files are sent on the guess that they are needed.
	maxUnasked = 256 << 10
	// maxCompared is about how many bytes are read for comparison between two exchanges, while the receiver hears nothing.
	maxCompared = 4 << 30
	// maxStalls is how many exchanges in a row may bring nothing.
	maxStalls = 5
)

// ErrNoProgress means that the receiver goes on needing what it has been sent.
var ErrNoProgress = errors.New("the transfer makes no progress")

// Run makes exchanges until the copy needs nothing. After an error, another call carries on.
func (u *Update) Run(exchange Exchange) error {
	next, needs := u.opening(u.Last)
	// A file that has changed or gone since it was listed is needed for ever, so each is dealt with once.
	dealtWith := map[string]bool{}
	for stalls := 0; stalls < maxStalls; {
		answer, offered, err := u.exchange(exchange, next, needs)
		if err != nil {
			return err
		}
		if answer.UnknownBase {
			next, needs = u.opening(nil)
			stalls++
			continue
		}
		u.Report.add(answer.Report)
		switch {
		case !answer.Incomplete:
			maps.Copy(dealtWith, offered)
		case answer.Report.Bytes == 0:
			stalls++
		}
		needs = slices.DeleteFunc(answer.Needs, func(n need) bool {
			// The machine is a stranger's, and gets nothing that was not meant for it.
			version, listed := u.Listing.find(n.Name)
			return dealtWith[n.Name] || !listed || !version.IsFile()
		})
		if len(needs) == 0 {
			return nil
		}
		next = request{Source: u.Source, Shared: u.Shared, Base: next.Digest, Digest: next.Digest}
	}
	return ErrNoProgress
}

// opening returns the first request for a receiver that has the listing last, and the files to send with it unasked.
func (u *Update) opening(last Listing) (r request, unasked []need) {
	r = request{Source: u.Source, Shared: u.Shared, Digest: u.Listing.digest()}
	r.Changed, r.Dropped = u.Listing.Since(last)
	for _, name := range u.Bundle.LeftOut {
		name = strings.TrimSuffix(name, "/")
		if _, listed := last.find(name); listed || len(last) == 0 {
			r.Ignored = append(r.Ignored, name)
		}
	}
	if len(last) > 0 {
		r.Base = last.digest()
	}
	if len(last) == 0 || r.Changed.Bytes() > maxUnasked {
		return r, nil
	}
	for _, e := range r.Changed {
		if e.IsFile() {
			unasked = append(unasked, need{Name: e.Name})
		}
	}
	return r, unasked
}

// exchange also returns the names of the files that it has tried to send.
func (u *Update) exchange(exchange Exchange, r request, needs []need) (_ reply, offered map[string]bool, _ error) {
	parcels, offered := u.compare(needs), map[string]bool{}
	for _, p := range parcels {
		offered[p.Name] = true
	}
	var answer bytes.Buffer
	if err := exchange(func(w io.Writer) error { return u.write(w, r, parcels) }, &answer); err != nil {
		return reply{}, nil, err
	}
	got, err := readReply(&answer)
	return got, offered, err
}

// compare returns the parcels for as many needs as maxCompared allows.
// A parcel leaves out the start of its file if the receiver already has that.
func (u *Update) compare(needs []need) (parcels []parcel) {
	compared := int64(0)
	for _, n := range needs {
		if compared > maxCompared {
			break
		}
		version, _ := u.Listing.find(n.Name)
		p := parcel{Entry: transfer.Entry{Name: n.Name, Version: version}}
		if compared += n.Have; n.Have > 0 && u.beginsWith(n) {
			p.Offset, p.Sum = n.Have, n.Sum
		}
		parcels = append(parcels, p)
	}
	return parcels
}

func (u *Update) beginsWith(n need) bool {
	file, err := u.Bundle.Open(n.Name)
	if err != nil {
		return false
	}
	defer file.Close()
	return n.Have <= file.Version.Size && n.Sum != digest{} && digestOf(io.LimitReader(file, n.Have)) == n.Sum
}

func (u *Update) write(w io.Writer, r request, parcels []parcel) error {
	compressed, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	content, total := &transfer.Meter{W: compressed}, int64(0)
	for _, p := range parcels {
		total += p.Size - p.Offset
	}
	if u.Progress != nil {
		content.Progress = func(sent int64) { u.Progress(sent, total) }
	}
	encoder := gob.NewEncoder(compressed)
	if err := encoder.Encode(r); err != nil {
		return err
	}
	for _, p := range parcels {
		if err := u.writeParcel(encoder, content, p); err != nil {
			return err
		}
	}
	return errors.Join(encoder.Encode(parcel{}), compressed.Close())
}

// writeParcel sends a file as it is now, or nothing if it has gone.
func (u *Update) writeParcel(encoder *gob.Encoder, content io.Writer, p parcel) error {
	file, err := u.Bundle.Open(p.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if file.Version != p.Version {
		p = parcel{Entry: transfer.Entry{Name: p.Name, Version: file.Version}}
	}
	p.Perm = file.Perm
	if err := encoder.Encode(p); err != nil {
		return err
	}
	if _, err := io.CopyN(content, io.NewSectionReader(file, p.Offset, p.Size), p.Size-p.Offset); err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	return nil
}

func (r *Report) add(more Report) {
	r.Files, r.Bytes, r.Deleted = r.Files+more.Files, r.Bytes+more.Bytes, append(r.Deleted, more.Deleted...)
	r.Edited = slices.Compact(slices.Sorted(slices.Values(append(r.Edited, more.Edited...))))
	if r.Displaced == nil {
		r.Displaced = map[string][]string{}
	}
	maps.Copy(r.Displaced, more.Displaced)
}
