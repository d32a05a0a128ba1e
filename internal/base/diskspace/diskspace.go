// Package diskspace tells how much room a disk has, and sets a little of it aside for when it is full.
package diskspace

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Free returns the bytes that this user may still write on the disk that has path, which need not exist yet.
func Free(path string) (bytes int64, known bool) {
	for {
		bytes, err := free(path)
		if parent := filepath.Dir(path); errors.Is(err, os.ErrNotExist) && parent != path {
			path = parent
			continue
		}
		return bytes, err == nil
	}
}

// Reserve is the path of a file that does nothing but take up room. Several processes may draw on one.
type Reserve string

// Fill makes the reserve that large, but takes no more than half of what is free.
func (r Reserve) Fill(size int64) error {
	if free, known := Free(string(r)); known {
		size = min(size, free/2)
	}
	file, err := os.OpenFile(string(r), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size) // zeros would take no room on a file system that compresses
	return errors.Join(err, file.Close())
}

// Draw gives that many bytes back to the disk, unless less than floor would be left. It reports whether it did.
func (r Reserve) Draw(bytes, floor int64) bool {
	info, err := os.Stat(string(r))
	return err == nil && info.Size()-bytes >= floor && os.Truncate(string(r), info.Size()-bytes) == nil
}

// Release gives all of it back.
func (r Reserve) Release() { _ = os.Remove(string(r)) } // the file may not exist
