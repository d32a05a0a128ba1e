// Package workspace gives each trial a copy of the job's folder, so that trials on one machine do not overwrite each other's files.
package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	copytree "github.com/otiai10/copy"
)

// What was not sent as code is linked instead of copied if it has more than this.
const maxCopiedBytes, maxCopiedFiles = 16 << 20, 1000

// Original is the job's folder, as it was prepared.
type Original struct {
	Dir string
	// Sent are the names at its top that are the user's code, which is always copied. Data are the paths that are always linked.
	Sent, Data []string
	// Own are the folders and files that each trial writes for itself, and IsOwn reports whether a name is among those. They begin empty.
	Own   []string
	IsOwn func(name string) bool
}

// CopyTo fills dir. A file that is there already stays, unless the original's is newer.
func (o Original) CopyTo(dir string) error { return o.copyFolder(dir, ".", false) }

// copyFolder copies the folder of that name. whole is set if its size does not matter.
func (o Original) copyFolder(dir, folder string, whole bool) error {
	if err := os.MkdirAll(filepath.Join(dir, folder), 0o755); err != nil {
		return err
	}
	entries, _ := os.ReadDir(filepath.Join(o.Dir, folder)) // what cannot be read, a trial could not read either
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".snipe") {
			continue
		}
		name := path.Join(folder, entry.Name())
		if err := o.copyEntry(dir, name, entry, whole || slices.Contains(o.Sent, name)); err != nil {
			return err
		}
	}
	return nil
}

func (o Original) copyEntry(dir, name string, entry fs.DirEntry, whole bool) error {
	from, to := filepath.Join(o.Dir, name), filepath.Join(dir, name)
	holdsOwn := slices.ContainsFunc(o.Own, func(own string) bool { return strings.HasPrefix(own, name+"/") })
	switch {
	case o.IsOwn(name) && entry.IsDir():
		return os.MkdirAll(to, 0o755)
	case o.IsOwn(name):
		return nil
	case holdsOwn: // copy even a linked folder, or all trials would write to one place
		return o.copyFolder(dir, name, whole && entry.IsDir() && !slices.Contains(o.Data, name))
	case entry.Type()&fs.ModeSymlink != 0:
		return link(o.targetOf(name), to)
	case slices.Contains(o.Data, name), entry.IsDir() && isTool(from), !whole && (entry.Name()[0] == '.' || isLarge(from)):
		return link(from, to)
	case entry.IsDir():
		return o.copyFolder(dir, name, true)
	case entry.Type().IsRegular():
		return copyIfNewer(from, to)
	}
	return nil
}

// targetOf returns where the copy of a link is to lead: within the copy if the link stays within the original.
func (o Original) targetOf(name string) string {
	target, _ := os.Readlink(filepath.Join(o.Dir, name)) // the link is then as broken as the original
	if filepath.IsAbs(target) || filepath.IsLocal(filepath.Join(path.Dir(name), target)) {
		return target
	}
	return filepath.Join(o.Dir, path.Dir(name), target)
}

func link(target, at string) error {
	if err := os.Symlink(target, at); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// isTool reports whether a folder is an environment or a repository, which works only where it was made.
func isTool(dir string) bool {
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	return slices.Contains([]string{".git", "node_modules"}, filepath.Base(dir)) || exists("pyvenv.cfg") || exists("conda-meta")
}

func isLarge(root string) bool {
	var bytes, files int64
	err := filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil {
			bytes, files = bytes+info.Size(), files+1
		}
		if bytes > maxCopiedBytes || files > maxCopiedFiles {
			return errors.ErrUnsupported
		}
		return nil
	})
	return err != nil
}

func copyIfNewer(from, to string) error {
	original, err := os.Stat(from)
	if err != nil {
		return nil //nolint:nilerr // it has gone since it was listed
	}
	if present, err := os.Lstat(to); err == nil && !original.ModTime().After(present.ModTime()) {
		return nil
	}
	_ = os.Remove(to) // it may be a link, or read-only
	if err := copytree.Copy(from, to, copytree.Options{PreserveTimes: true}); errors.Is(err, fs.ErrPermission) {
		return link(from, to)
	} else if err != nil {
		return err
	}
	return nil
}

// Clear removes from a copy the files that are still as in the original, and leaves the links and what the trial has written. It is best effort.
func (o Original) Clear(dir string) { o.clearFolder(dir, ".") }

func (o Original) clearFolder(dir, folder string) {
	entries, _ := os.ReadDir(filepath.Join(dir, folder))
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		at := filepath.Join(dir, name)
		original, err := os.Lstat(filepath.Join(o.Dir, name))
		switch {
		case err != nil || o.IsOwn(name):
		case entry.IsDir():
			o.clearFolder(dir, name)
			_ = os.Remove(at) // only if it is empty now
		case entry.Type().IsRegular():
			if copied, err := entry.Info(); err == nil && copied.Size() == original.Size() && copied.ModTime().Equal(original.ModTime()) {
				_ = os.Remove(at)
			}
		}
	}
}
