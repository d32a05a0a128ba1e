package staging

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	copytree "github.com/otiai10/copy"
)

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

// Displaced returns the names of the existing files that Commit moved aside.
func (a *Area) Displaced() []string { return a.displaced }

// Diverted returns the names of the new files that Commit put aside because of Protect.
func (a *Area) Diverted() []string { return a.diverted }

func (a *Area) place(name string, isDir bool) error {
	from, to := filepath.Join(a.root.Name(), name), filepath.Join(a.target, name)
	// A link to a folder counts as that folder: people use one to keep bulky files on another disk.
	if existing, err := os.Stat(to); err == nil && existing.IsDir() && isDir {
		if mode := existing.Mode().Perm(); mode&0o700 != 0o700 && os.Chmod(to, mode|0o700) == nil {
			defer func() { _ = os.Chmod(to, mode) }() // best effort: the same call has just succeeded
		}
		return a.merge(name)
	}
	existing, err := os.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case a.Keep != nil && a.Keep(name):
		return nil
	case same(from, to):
		if existing.Mode()&fs.ModeSymlink != 0 {
			return nil
		}
	case a.Protect != nil && a.Protect(name):
		a.diverted = append(a.diverted, name)
		return a.putAside(from, name)
	default:
		a.displaced = append(a.displaced, name)
		if err := a.putAside(to, name); err != nil {
			return err
		}
	}
	return Move(from, to)
}

func (a *Area) putAside(from, name string) (err error) {
	a.aside, err = moveAside(from, a.target, name, a.aside)
	return err
}

// SetAside moves something in dir to the folder aside, or if that is empty to a new one. It returns that folder.
func SetAside(dir, name, aside string) (string, error) {
	return moveAside(filepath.Join(dir, name), dir, name, aside)
}

func moveAside(from, dir, name, aside string) (_ string, err error) {
	if aside == "" {
		if aside, err = os.MkdirTemp(dir, Prefix+"replaced-"); err != nil {
			return "", err
		}
	}
	to := filepath.Join(aside, name)
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return aside, err
	}
	return aside, Move(from, to)
}

// Move is a rename that also works between file systems, which a link to a folder may lead across.
func Move(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, errCrossDevice) {
		return err
	}
	partial := filepath.Join(filepath.Dir(to), incoming+rand.Text()[:10])
	defer os.RemoveAll(partial)
	if err := copytree.Copy(from, partial, copytree.Options{PreserveTimes: true}); err != nil {
		return err
	}
	if err := os.Rename(partial, to); err != nil {
		return err
	}
	return os.RemoveAll(from)
}

// same reports whether the existing path has what the new one brings: the same link, or the same content, be it behind a link.
func same(incoming, existing string) bool {
	if target, err := os.Readlink(incoming); err == nil {
		other, _ := os.Readlink(existing) // empty if it is no link
		return target == other
	}
	first, errFirst := os.Stat(incoming)
	second, errSecond := os.Stat(existing)
	if errFirst != nil || errSecond != nil {
		return false
	}
	bothFiles := first.Mode().IsRegular() && second.Mode().IsRegular()
	if !bothFiles || first.Size() != second.Size() {
		return false
	}
	sum := digest(incoming)
	return sum != nil && bytes.Equal(sum, digest(existing))
}

// digest returns nil if the file cannot be read.
func digest(name string) []byte {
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
