package transfer

import (
	"os"
	"path/filepath"
	"slices"
)

// Selection says what to leave out of a job's results. The zero value takes everything.
type Selection struct {
	// Before is what was there when the job began. What it lists unchanged is not the job's work.
	Before Inventory
	// Except are files and folders that are never results, such as the agent's own.
	Except []string
	// NoTools leaves out what tools keep in a project's folder: repositories, byte code and Python environments.
	// They would overwrite the user's own with another system's.
	NoTools bool
}

// Results lists what is to be brought home from a folder, or a single file under its own name.
// What cannot be read, and links that loop or lead to too much, are in the bundle's Missing, unless they were so before the job.
func Results(path string, selection Selection) (*Bundle, error) {
	b, info, err := newBundle(path)
	switch {
	case err != nil:
		return nil, err
	case !b.single:
		err := b.fill(resultRules{selection.resolved()}, limitLinked)
		b.Missing = slices.DeleteFunc(b.Missing, selection.Before.wasMissing)
		return b, err
	case selection.Before.unchanged(item{name: filepath.Base(path), info: info}):
		return &Bundle{dir: b.dir, single: true}, nil
	}
	return b, nil
}

func (s Selection) resolved() Selection {
	s.Except = realPaths(s.Except)
	return s
}

func (s Selection) excludes(it item) bool {
	return slices.Contains(s.Except, it.path) || s.NoTools && it.info.IsDir() && isToolFolder(it.path)
}

func isToolFolder(dir string) bool {
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	return filepath.Base(dir) == ".git" || filepath.Base(dir) == "__pycache__" || has("pyvenv.cfg") || has("conda-meta")
}

type resultRules struct{ Selection }

func (r resultRules) inside(item) (rules, error) { return r, nil }

func (r resultRules) admits(_ *Bundle, it item) (bool, error) {
	switch {
	case r.excludes(it):
		return false, nil
	case it.info.IsDir():
		return true, nil
	case r.Before.unchanged(it):
		return false, nil
	case !it.info.Mode().IsRegular():
		return true, nil
	}
	// One file that cannot be read must not break off the transfer of the others.
	file, err := os.Open(it.path)
	if err != nil {
		return false, err
	}
	return true, file.Close()
}

func (r resultRules) needless(folder item) bool { return r.Before.unchanged(folder) }
