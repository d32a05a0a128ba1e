// Package staging puts a set of files into a folder only once all of them have arrived,
// and keeps whatever they displace.
package staging

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Prefix starts the names of this package's own folders, which are no part of anyone's data.
const Prefix = ".snipe-"

// Area collects files for a folder, from several goroutines if need be.
// Names are slash-separated, and cannot lead outside it.
type Area struct {
	// Keep, if set, reports whether an existing file of that name wins over the new one.
	Keep func(name string) bool
	// Protect is like Keep, except that a new file with other content is put in the folder that Commit returns.
	Protect func(name string) bool

	target string
	root   *os.Root
	lock   *flock.Flock
	aside  string
	// displaced are the existing files that were moved to aside, and diverted the new ones that were put there.
	displaced, diverted []string
	made                sync.Map // the folders
}

// New makes an area inside target, so that both are on one file system. It creates target.
func New(target string) (*Area, error) {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return nil, err
	}
	sweep(target)
	dir := filepath.Join(target, incoming+rand.Text()[:10])
	lock := flock.New(dir + lockEnding)
	if held, _ := lock.TryLock(); !held { // on a file system without locks, no other process will remove this area
		_ = os.Remove(lock.Path())
	}
	err := os.Mkdir(dir, 0o700)
	var root *os.Root
	if err == nil {
		root, err = os.OpenRoot(dir)
	}
	if err != nil {
		_ = discard(lock) // the first error says more
		return nil, err
	}
	return &Area{target: target, root: root, lock: lock}, nil
}

// An area's folder has a lock file beside it, which is held for as long as its process lives.
const incoming, lockEnding = Prefix + "incoming-", ".lock"

// sweep removes the areas of processes that were killed.
func sweep(target string) {
	items, _ := os.ReadDir(target) // making the area reports the same error
	for _, item := range items {
		if strings.HasPrefix(item.Name(), incoming) && strings.HasSuffix(item.Name(), lockEnding) {
			lock := flock.New(filepath.Join(target, item.Name()))
			if free, _ := lock.TryLock(); free {
				_ = discard(lock) // the next sweep tries again
			}
		}
	}
}

func discard(lock *flock.Flock) error {
	if err := errors.Join(os.RemoveAll(strings.TrimSuffix(lock.Path(), lockEnding)), lock.Close()); err != nil {
		return err
	}
	return os.RemoveAll(lock.Path())
}

// Close discards what was not committed.
func (a *Area) Close() error { return errors.Join(a.root.Close(), discard(a.lock)) }

// Inside reports whether a slash-separated name stands for something in a folder, and in one way only. It need not be UTF-8.
func Inside(name string) bool {
	canonical := name != "." && path.Clean(name) == name
	hasOtherSeparator := filepath.Separator != '/' && strings.ContainsRune(name, filepath.Separator)
	return canonical && filepath.IsLocal(name) && !strings.ContainsRune(name, 0) && !hasOtherSeparator
}

func (a *Area) prepare(name string) error {
	if !Inside(name) {
		return fmt.Errorf("the name %q leads outside the folder", name)
	}
	dir := path.Dir(name)
	if _, made := a.made.Load(dir); made {
		return nil
	}
	err := a.root.MkdirAll(dir, 0o755)
	if err == nil {
		a.made.Store(dir, true)
	}
	return err
}

// Dir adds a folder. Its owner can always enter and change it.
func (a *Area) Dir(name string, mode fs.FileMode) error {
	if err := a.prepare(name); err != nil {
		return err
	}
	if err := a.root.MkdirAll(name, 0o700); err != nil {
		return err
	}
	return a.root.Chmod(name, mode.Perm()|0o700)
}

// Link adds a symbolic link.
func (a *Area) Link(name, target string) error {
	if err := a.prepare(name); err != nil {
		return err
	}
	return a.root.Symlink(target, name)
}

// File adds a file with the content that write produces.
func (a *Area) File(name string, mode fs.FileMode, modified time.Time, write func(io.Writer) error) error {
	if err := a.prepare(name); err != nil {
		return err
	}
	file, err := a.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Chmod(mode.Perm()), file.Close()); err != nil {
		return err
	}
	return a.root.Chtimes(name, modified, modified)
}

// WriteAt writes into a file that has been added.
func (a *Area) WriteAt(name string, data []byte, offset int64) error {
	file, err := a.root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

// Finish gives such a file its mode and time.
func (a *Area) Finish(name string, mode fs.FileMode, modified time.Time) error {
	return errors.Join(a.root.Chtimes(name, modified, modified), a.root.Chmod(name, mode.Perm()))
}
