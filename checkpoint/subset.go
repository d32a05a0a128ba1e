package checkpoint

import (
	"io/fs"
	"iter"
	"time"
)

// Entry is a file, a folder or a link in a checkpoint.
type Entry struct {
	// Path is slash-separated, and relative to the folder that was saved.
	Path  string
	IsDir bool
	// Target is set for a link.
	Target string
	// Mode has the permissions alone.
	Mode     fs.FileMode
	Size     int64
	Modified time.Time
	// Stamp differs between two saves on one computer if the file was written or replaced between them, even if its time was put back.
	Stamp uint32
}

func (e *entry) public() Entry {
	return Entry{Path: e.path(), IsDir: e.Type == typeDir, Target: string(e.Target), Mode: e.Mode, Size: e.Size, Modified: time.Unix(0, e.Modified), Stamp: e.Stamp}
}

// Entries yields what the checkpoint holds, sorted by path. A manifest from [List] has none.
func (m *Manifest) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := range m.entries {
			if !yield(m.entries[i].public()) {
				return
			}
		}
	}
}

// Select returns a part of the checkpoint to [Restore]: the entries that choose accepts, each at the path that it returns.
// Restore it without FallBack, which would bring the whole of an earlier checkpoint.
func (m *Manifest) Select(choose func(Entry) (path string, ok bool)) *Manifest {
	var chosen []entry
	for _, e := range m.entries {
		if path, ok := choose(e.public()); ok {
			e.Path = rawName(path)
			chosen = append(chosen, e)
		}
	}
	part := *m
	part.setEntries(chosen)
	return &part
}
