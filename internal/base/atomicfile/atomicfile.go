// Package atomicfile writes a file whole or not at all.
package atomicfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path. A process that is killed meanwhile leaves the old one.
func Write(path string, data []byte) error { return Options{}.Write(path, bytes.NewReader(data)) }

// WriteSynced is [Write] for a file that a power cut must not leave empty.
func WriteSynced(path string, data []byte) error {
	return Options{Synced: true}.Write(path, bytes.NewReader(data))
}

// Options are the less usual ways to write a file.
type Options struct {
	// Synced puts the content on the disk before the file gets its name.
	Synced bool
	// Mode is the file's permissions. Without it, only its owner can read and write it.
	Mode fs.FileMode
	// Prefix begins the name of the file while it is incomplete. Without it, that is ".partial-".
	Prefix string
}

// Write replaces the file at path with what content gives.
func (o Options) Write(path string, content io.Reader) error {
	file, err := os.CreateTemp(filepath.Dir(path), cmp.Or(o.Prefix, ".partial-"))
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil && o.Mode != 0 {
		err = file.Chmod(o.Mode)
	}
	if err == nil && o.Synced {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // err is the one to report
	}
	return err
}
