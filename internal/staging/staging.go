// Package staging puts a set of files into a folder only once all of them have arrived,
// and keeps whatever they displace.
package staging

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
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

	target string
	root   *os.Root
	lock   *flock.Flock
	aside  string
	made   sync.Map // the folders
}

// New makes an area inside target, so that both are on one file system. It creates target.
func New(target string) (*Area, error) {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return nil, err
	}
	sweep(target)
	dir := filepath.Join(target, incoming+rand.Text()[:10])
	lock := flock.New(dir + lockEnding)
	if held, _ := lock.TryLock(); !held { // a file system without locks: then nobody sweeps this one up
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
	items, _ := os.ReadDir(target) // making the area meets the same trouble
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
	return name != "." && path.Clean(name) == name && filepath.IsLocal(name) && !strings.ContainsRune(name, 0) &&
		(filepath.Separator == '/' || !strings.ContainsRune(name, filepath.Separator))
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

// Commit moves everything into the target. Files there with the same name and other content
// are moved to a new folder, whose path is returned; it is empty if there were none.
func (a *Area) Commit() (aside string, err error) {
	err = a.merge(".")
	return a.aside, err
}

func (a *Area) merge(dir string) error {
	entries, err := os.ReadDir(filepath.Join(a.root.Name(), dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := a.place(path.Join(dir, entry.Name()), entry.IsDir()); err != nil {
			return err
		}
	}
	return nil
}

func (a *Area) place(name string, isDir bool) error {
	from, to := filepath.Join(a.root.Name(), name), filepath.Join(a.target, name)
	existing, err := os.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case isDir && existing.IsDir():
		if mode := existing.Mode().Perm(); mode&0o700 != 0o700 && os.Chmod(to, mode|0o700) == nil {
			defer func() { _ = os.Chmod(to, mode) }() // it has just been possible
		}
		return a.merge(name)
	case a.Keep != nil && a.Keep(name):
		return nil
	case !same(from, to):
		if a.aside, err = SetAside(a.target, name, a.aside); err != nil {
			return err
		}
	}
	return os.Rename(from, to)
}

// SetAside moves something in dir to the folder aside, or if that is empty to a new one. It returns that folder.
func SetAside(dir, name, aside string) (_ string, err error) {
	if aside == "" {
		if aside, err = os.MkdirTemp(dir, Prefix+"replaced-"); err != nil {
			return "", err
		}
	}
	to := filepath.Join(aside, name)
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return aside, err
	}
	return aside, os.Rename(filepath.Join(dir, name), to)
}

func same(a, b string) bool {
	first := fingerprint(a)
	return first != nil && bytes.Equal(first, fingerprint(b))
}

// fingerprint identifies a file's content or a link's target. It is nil for anything else.
func fingerprint(name string) []byte {
	if target, err := os.Readlink(name); err == nil {
		return []byte("link to " + target)
	}
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
