package transfer

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/filestamp"
)

// Version tells one state of a file, folder or link from another without reading it.
type Version struct {
	// Mode is all that a folder has, and Link all that a link has.
	Mode fs.FileMode
	Link string
	Size int64
	// Modified is in nanoseconds since 1970, and Stamp is from [filestamp.Of].
	Modified int64
	Stamp    uint32
}

// VersionOf returns the version of a file or a folder.
func VersionOf(info fs.FileInfo) Version {
	if info.IsDir() {
		return Version{Mode: fs.ModeDir | info.Mode().Perm()}
	}
	return Version{Mode: info.Mode().Perm(), Size: info.Size(), Modified: info.ModTime().UnixNano(), Stamp: filestamp.Of(info)}
}

// IsFile reports whether it is neither a folder nor a link.
func (v Version) IsFile() bool { return v.Link == "" && !v.Mode.IsDir() }

// Entry is a file, a folder or a link. Its name is slash-separated and relative to the bundle's folder.
type Entry struct {
	Name string
	Version
}

// Entries returns what the bundle has, as it was when it was listed. The caller must not change it.
func (b *Bundle) Entries() []Entry { return b.entries }

// File is one of a bundle's files, opened.
type File struct {
	*os.File
	Version Version
	// Perm is what its permissions are to be on the other machine.
	Perm fs.FileMode
}

// Open opens one of the bundle's files as it is now.
func (b *Bundle) Open(name string) (File, error) {
	file, err := os.Open(filepath.Join(b.dir, name))
	if err != nil {
		return File{}, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close() // it was only read
		return File{}, err
	}
	return File{file, VersionOf(info), portableMode(file, info)}, nil
}
