// Package transfer moves folders between machines as compressed tar streams.
//
// A link that stays inside the folder travels as a link. One that leads out of it would mean nothing
// on the other machine, so what it points to travels under the link's name.
package transfer

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The limits on a work directory, and on what the links among a job's results lead to. Data has none.
const (
	maxEntries = 200_000
	maxGiB     = 20
)

// Bundle is the list of what would be sent.
type Bundle struct {
	Files int
	Bytes int64
	// LeftOut names what was ignored; a folder ends in a slash and stands for all in it.
	LeftOut []string
	// Credentials names the files that stay behind because they hold keys or passwords.
	// OwnSecrets names those with snipe's own tokens, which nothing takes back.
	Credentials, OwnSecrets []string
	// Followed are the paths outside the folder that links have led to.
	Followed []string
	// Missing is what belongs in the bundle and cannot be sent. A transfer with any is incomplete.
	Missing []Missing

	dir     string
	entries []Entry
	single  bool
}

// Missing is a path that could not be sent, and the reason.
type Missing struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

func (m Missing) String() string { return m.Name + " (" + m.Why + ")" }

// Single reports whether the bundle is one file that was named itself.
func (b *Bundle) Single() bool { return b.single }

// Has reports whether the bundle has a file, folder or link of that name.
func (b *Bundle) Has(name string) bool {
	// The walk takes the names in each folder in order, so the entries are sorted with the slash before all other bytes.
	_, found := slices.BinarySearchFunc(b.entries, name, func(e Entry, name string) int {
		return strings.Compare(strings.ReplaceAll(e.Name, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	})
	return found
}

// newBundle returns an empty bundle for a folder, or the whole bundle for a single file.
func newBundle(path string) (*Bundle, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if info.IsDir() {
		return &Bundle{dir: path}, info, nil
	}
	return &Bundle{Files: 1, Bytes: info.Size(), dir: filepath.Dir(path), entries: []Entry{{filepath.Base(path), VersionOf(info)}}, single: true}, info, nil
}
