// Package atomicfile writes a small private file whole or not at all.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces the file at path. A process that is killed meanwhile leaves the old one.
func Write(path string, data []byte) error { return write(path, data, false) }

// WriteSynced is [Write] for a file that a power cut must not leave empty.
func WriteSynced(path string, data []byte) error { return write(path, data, true) }

func write(path string, data []byte, synced bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && synced {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // err is the one to report
	}
	return err
}
