package replica

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Listing is a source's entries, sorted by name. So a folder comes before its content.
type Listing []transfer.Entry

// NewListing returns the listing of those entries.
func NewListing(entries []transfer.Entry) Listing {
	listing := slices.Clone(entries)
	slices.SortFunc(listing, func(a, b transfer.Entry) int { return strings.Compare(a.Name, b.Name) })
	return listing
}

func (l Listing) find(name string) (transfer.Version, bool) {
	at, found := slices.BinarySearchFunc(l, name, func(e transfer.Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return transfer.Version{}, false
	}
	return l[at].Version, true
}

// Bytes is the size of its files.
func (l Listing) Bytes() (total int64) {
	for _, e := range l {
		total += e.Size
	}
	return total
}

// Since returns the entries that an earlier listing lacks or has in another version, and the names that only it has.
func (l Listing) Since(earlier Listing) (changed Listing, dropped []string) {
	for _, e := range l {
		for ; len(earlier) > 0 && earlier[0].Name < e.Name; earlier = earlier[1:] {
			dropped = append(dropped, earlier[0].Name)
		}
		listed := len(earlier) > 0 && earlier[0].Name == e.Name
		if !listed || earlier[0].Version != e.Version {
			changed = append(changed, e)
		}
		if listed {
			earlier = earlier[1:]
		}
	}
	for _, e := range earlier {
		dropped = append(dropped, e.Name)
	}
	return changed, dropped
}

// with undoes [Listing.Since].
func (l Listing) with(changed Listing, dropped []string) Listing {
	if len(changed)+len(dropped) == 0 {
		return l
	}
	rest := slices.DeleteFunc(slices.Clone(l), func(e transfer.Entry) bool {
		_, isChanged := changed.find(e.Name)
		_, isDropped := slices.BinarySearch(dropped, e.Name)
		return isChanged || isDropped
	})
	return NewListing(append(rest, changed...))
}

// digest is the hash of a listing or of a file's content. The zero value stands for none.
type digest [16]byte

func (l Listing) digest() digest {
	var data []byte
	for _, e := range l {
		data = append(append(append(append(data, e.Name...), 0), e.Link...), 0)
		for _, number := range []int64{int64(e.Mode), e.Size, e.Modified, int64(e.Stamp)} {
			data = binary.AppendVarint(data, number)
		}
	}
	sum := blake3.Sum256(data)
	return digest(sum[:])
}

// digestOf returns the zero digest if the content cannot be read.
func digestOf(content io.Reader) digest {
	hash := blake3.New()
	if _, err := io.Copy(hash, content); err != nil {
		return digest{}
	}
	return digest(hash.Sum(nil))
}
