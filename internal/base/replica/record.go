package replica

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/blake3"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/filestamp"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// record is what the receiver knows of one copy. Without it nothing is lost: no file is then deleted, or replaced without being set aside.
type record struct {
	Dir string
	// Host is set if the copy may be on one host's own disk.
	Host string
	// Listing is the source as it was last heard of.
	Listing Listing
	Digest  digest
	Placed  []placed
}

// placed is a file, folder or link of the copy that was once the same as the source's.
type placed struct {
	transfer.Entry
	// Written is its time in the copy, which a file system may have rounded. Sum is its content's digest, if that is known.
	Written int64
	Sum     digest
	// Own is set if this package has made it. One that was there already is never deleted, and never shared.
	Own bool
	// Unshared is set if the copy's job is expected to write into it.
	Unshared bool
}

// isAt reports whether the path still has the content that was placed there. It reads the file only if the size matches and the time does not.
func (p *placed) isAt(path string, info fs.FileInfo) bool {
	switch {
	case p.Link != "":
		target, _ := os.Readlink(path) // empty if it is no link
		return target == p.Link
	case p.Mode.IsDir():
		return info.IsDir()
	case !info.Mode().IsRegular() || info.Size() != p.Size:
		return false
	case info.ModTime().UnixNano() == p.Written:
		return true
	}
	return p.Sum != digest{} && p.Sum == digestOfFile(path)
}

func digestOfFile(path string) digest {
	file, err := os.Open(path)
	if err != nil {
		return digest{}
	}
	defer file.Close()
	return digestOf(file)
}

// Records is where a machine keeps the records of its copies.
type Records struct {
	Dir string
	// Host is the machine's name. A lab's servers may share the records' folder, and each have a disk of its own at the same path.
	Host string
}

// hostOf returns the name that a copy's record is to bear.
func (r Records) hostOf(dir string) string {
	if filestamp.SameDisk(r.Dir, dir) {
		return ""
	}
	return r.Host
}

// owns reports whether a record is of a copy that this machine sees.
func (r Records) owns(one record) bool { return one.Host == "" || one.Host == r.Host }

const recordEnding = ".v1"

func shortName(text string) string {
	sum := blake3.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}

func (r Records) path(source, dir string) string {
	return filepath.Join(r.Dir, shortName(source)+"-"+shortName(r.hostOf(dir)+dir)+recordEnding)
}

// list returns the paths of the records whose names begin so, the latest first.
func (r Records) list(prefix string) []string {
	items, _ := os.ReadDir(r.Dir) // there may be none yet
	times := map[string]time.Time{}
	for _, item := range items {
		if !strings.HasPrefix(item.Name(), prefix) || !strings.HasSuffix(item.Name(), recordEnding) {
			continue
		}
		if info, err := item.Info(); err == nil {
			times[filepath.Join(r.Dir, item.Name())] = info.ModTime()
		}
	}
	return slices.SortedFunc(maps.Keys(times), func(a, b string) int { return times[b].Compare(times[a]) })
}

// others returns the records of the latest few other copies of a source. It deletes those of copies that have gone.
func (r Records) others(source, dir string) (found []record) {
	const enough = 3
	for _, path := range r.list(shortName(source)) {
		if path == r.path(source, dir) || len(found) == enough {
			continue
		}
		other := load[record](path)
		if !r.owns(other) {
			continue
		}
		if _, err := os.Stat(other.Dir); err != nil {
			_ = os.Remove(path) // the next search tries again
			continue
		}
		found = append(found, other)
	}
	return found
}

// load returns the zero value for a file that is missing or damaged.
func load[T any](path string) (value T) {
	file, err := os.Open(path)
	if err != nil {
		return value
	}
	defer file.Close()
	if gob.NewDecoder(bufio.NewReader(file)).Decode(&value) != nil {
		return *new(T)
	}
	return value
}

func save(path string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data.Bytes())
}

// Memory is what a sender keeps of its last update.
type Memory struct {
	Listing Listing
	// Withheld names the secrets that stayed behind.
	Withheld []string
}

// LoadMemory returns an empty memory if there is none.
func LoadMemory(path string) Memory { return load[Memory](path) }

// Save replaces the memory at that path.
func (m Memory) Save(path string) error { return save(path, m) }
