// Package testfiles writes and reads small trees of files in tests.
package testfiles

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Tree maps slash-separated names to contents. "-> target" is a symbolic link.
type Tree map[string]string

// Write puts the tree into dir and returns dir.
func (tree Tree) Write(t testing.TB, dir string) string {
	t.Helper()
	for name, content := range tree {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			mode := fs.FileMode(0o644)
			if strings.HasPrefix(content, "#!") {
				mode = 0o755
			}
			err = os.WriteFile(path, []byte(content), mode)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Read returns the files and links under dir.
func Read(t testing.TB, dir string) Tree {
	t.Helper()
	tree := Tree{}
	err := filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := filepath.Rel(dir, path) // it is under dir
		name = filepath.ToSlash(name)
		if target, err := os.Readlink(path); err == nil {
			tree[name] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(path)
		tree[name] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

// Check fails the test unless dir holds exactly the tree.
func (tree Tree) Check(t testing.TB, dir string) {
	t.Helper()
	if diff := cmp.Diff(tree, Read(t, dir)); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", dir, diff)
	}
}
