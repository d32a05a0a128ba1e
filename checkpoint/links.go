package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// This file decides which symbolic links are saved as links, and which as what they point to.

// mount is a folder whose content a scan takes: the source's own, or one that a link has led to.
type mount struct {
	// resolved is its absolute path with no links in it, and name is where it appears in the checkpoint.
	resolved, name string
}

const whyLoop = "it is a link that leads back to itself, or to a folder that holds it"

// visitLink saves a link as a link if its target is in the checkpoint or holds no data. Otherwise it saves the target under the link's name.
func (w *walk) visitLink(name string, link fs.FileInfo) error {
	target, err := os.Stat(w.locate(name))
	switch {
	case errors.Is(err, syscall.ELOOP):
		w.leaveLoop(name, link)
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return w.addLink(name, link, "")
	case err != nil:
		if w.holds(name) && !w.skips(name, link) {
			w.found.unreadable = append(w.found.unreadable, name)
		}
		return nil
	case !target.IsDir() && !target.Mode().IsRegular():
		return w.addLink(name, link, "")
	}
	resolved, err := realPath(w.locate(name))
	if err != nil {
		return err
	}
	inside, saved := w.nameOf(resolved)
	switch {
	case saved:
		return w.addLink(name, link, inside)
	case !target.IsDir():
		return w.visit(name, target)
	case !w.holds(name) && inside != "" && strings.Contains(w.Pattern, "**"): // the glob finds those files where they are
		return nil
	}
	return w.followFolder(name, resolved, link, target)
}

func (w *walk) followFolder(name, resolved string, link, target fs.FileInfo) error {
	parent, err := realPath(w.locate(path.Dir(name)))
	if err != nil {
		return err
	}
	outer := w.trail
	defer func() { w.trail = outer }()
	w.trail = append(slices.Clip(outer), parent)
	if slices.ContainsFunc(w.trail, func(dir string) bool { return within(resolved, dir) != "" }) {
		w.leaveLoop(name, link)
		return nil
	}
	if !w.skips(name, target) {
		w.mounts = append(w.mounts, mount{resolved, name})
	}
	return w.visit(name, target)
}

func (w *walk) leaveLoop(name string, link fs.FileInfo) {
	if w.holds(name) && !w.skips(name, link) {
		w.found.loops = append(w.found.loops, name)
	}
}

// nameOf returns the name under which the scan comes to a real path, or "" if it does not, and whether the source holds that name.
func (w *walk) nameOf(resolved string) (name string, held bool) {
	for _, m := range w.mounts {
		rest := within(m.resolved, resolved)
		if rest == "" {
			continue
		}
		name = path.Join(m.name, rest)
		if w.holds(name) && !strings.Contains("/"+name, "/"+staging.Prefix) {
			return name, true
		}
	}
	return name, false
}

// addLink records a link. inside is its target's name in the checkpoint, or "" if there is nothing to save behind it.
func (w *walk) addLink(name string, link fs.FileInfo, inside string) error {
	if !w.holds(name) || w.skips(name, link) {
		return nil
	}
	target, err := os.Readlink(w.locate(name))
	if err != nil {
		return err
	}
	if inside == "" && filepath.IsAbs(target) && !w.KeepLinks { // it may point at a file that the job has yet to write
		inside, _ = w.nameOf(target)
	}
	if inside != "" && !w.worksAnywhere(name, target) {
		target, err = filepath.Rel(path.Dir(name), inside)
	}
	w.found.entries = append(w.found.entries, entry{Path: rawName(name), Type: typeLink, Modified: link.ModTime().UnixNano(), Target: rawName(filepath.ToSlash(target))})
	return err
}

// worksAnywhere reports whether a link's text leads to the same file wherever the checkpoint is restored.
func (w *walk) worksAnywhere(name, target string) bool {
	named := path.Join(path.Dir(name), filepath.ToSlash(target))
	if filepath.IsAbs(target) || !filepath.IsLocal(named) || !w.holds(named) {
		return false
	}
	return sameFile(w.locate(name), w.locate(named))
}

// sameFile reports whether two paths lead to one file or folder.
func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// within returns the slash-separated path of name relative to dir, which is "." for dir itself, or "" if name lies outside.
func within(dir, name string) string {
	rest, err := filepath.Rel(dir, name)
	if err != nil || !filepath.IsLocal(rest) {
		return ""
	}
	return filepath.ToSlash(rest)
}
