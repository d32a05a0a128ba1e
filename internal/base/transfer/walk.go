package transfer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// item is a file, folder or link that a walk has reached.
type item struct {
	// name is relative to the bundle's folder. path is where it really is, with every link resolved.
	name, path string
	// info describes what would be sent: for a link that is followed, its target.
	info fs.FileInfo
	// link is the target of a link that travels as one.
	link string
}

func (it item) entry() Entry {
	if it.link != "" {
		return Entry{it.name, Version{Link: it.link}}
	}
	return Entry{it.name, VersionOf(it.info)}
}

// rules choose what goes into a bundle.
type rules interface {
	// inside returns the rules for the content of a folder.
	inside(folder item) (rules, error)
	// admits reports whether a file or link is sent, or a folder is entered. It may note in the bundle why not.
	admits(b *Bundle, it item) (bool, error)
	// needless reports whether a folder is not worth sending if nothing in it is.
	needless(folder item) bool
}

// scope says which part of a bundle counts against the limits.
type scope int

const (
	limitNothing scope = iota
	limitLinked
	limitEverything
)

var (
	errTooLarge  = fmt.Errorf("with it, the links lead to more than %d files or %d GiB", maxEntries, maxGiB)
	errLinkLoops = errors.New("it is a link to a folder that contains it")
)

// walk fills a bundle.
type walk struct {
	*Bundle
	limit scope
	// roots are the bundle's own folder and the folders that links have been followed to.
	roots []item
	// depth counts the followed links that lead to the current item, and linked is all that links have brought in.
	depth  int
	linked tally
}

type tally struct {
	entries int
	bytes   int64
}

func (t tally) overLimit() bool { return t.entries > maxEntries || t.bytes > maxGiB<<30 }

// fill lists the bundle's folder. What cannot be listed below it ends up in Missing.
func (b *Bundle) fill(r rules, limit scope) error {
	dir, err := filepath.Abs(b.dir)
	if err != nil {
		return err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	root := item{name: ".", path: dir}
	w := &walk{Bundle: b, limit: limit, roots: []item{root}}
	return w.folder(root, r)
}

func (w *walk) folder(dir item, r rules) error {
	r, err := r.inside(dir)
	if err != nil {
		return err
	}
	children, err := os.ReadDir(dir.path)
	if err != nil {
		return err
	}
	for _, child := range children {
		if strings.HasPrefix(child.Name(), staging.Prefix) {
			continue
		}
		it := item{name: path.Join(dir.name, child.Name()), path: filepath.Join(dir.path, child.Name())}
		err := w.visit(it, r)
		switch {
		case errors.Is(err, errTooLarge) && (w.limit == limitEverything || w.depth > 0):
			return err
		case err != nil && !errors.Is(err, fs.ErrNotExist): // a file that has gone since the listing is not missed
			w.Missing = append(w.Missing, Missing{it.name, reasonOf(err)})
		}
	}
	return nil
}

// reasonOf leaves out the path, which Missing has already.
func reasonOf(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return err.Error()
}

func (w *walk) visit(it item, r rules) (err error) {
	if it.info, err = os.Lstat(it.path); err != nil {
		return err
	}
	if it.info.Mode()&fs.ModeSymlink != 0 {
		return w.visitLink(it, r)
	}
	if admitted, err := r.admits(w.Bundle, it); !admitted {
		return err
	}
	return w.add(it, r)
}

func (w *walk) visitLink(it item, r rules) error {
	written, err := os.Readlink(it.path)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(it.path)
	switch name, carried := w.nameOf(target); {
	case errors.Is(err, fs.ErrPermission):
		return err
	case err != nil: // It points to nothing here, and may be meant for the other machine.
		it.link = filepath.ToSlash(written)
	case carried:
		relative, _ := filepath.Rel(path.Dir(it.name), name) // both are relative to the bundle's folder
		it.link = filepath.ToSlash(relative)
	default:
		it.path = target
		if it.info, err = os.Stat(target); err != nil {
			return err
		}
	}
	if admitted, err := r.admits(w.Bundle, it); !admitted {
		return err
	}
	if it.link != "" {
		return w.add(it, r)
	}
	return w.follow(it, r)
}

// nameOf returns the name that a real path has in the bundle, if it lies in one of its roots.
func (w *walk) nameOf(resolved string) (name string, ok bool) {
	for _, root := range w.roots {
		if rest, ok := below(root.path, resolved); ok {
			return path.Join(root.name, rest), true
		}
	}
	return "", false
}

// below returns the slash-separated way from a folder to a path, and whether the path is that folder or lies in it.
func below(dir, inner string) (string, bool) {
	rest, err := filepath.Rel(dir, inner)
	return filepath.ToSlash(rest), err == nil && filepath.IsLocal(rest)
}

// follow adds what a link points to. If that is too much, it adds none of it.
func (w *walk) follow(it item, r rules) error {
	if it.info.IsDir() {
		encloses := func(root item) bool {
			_, around := below(it.path, root.path)
			_, onTheWay := below(root.name, it.name)
			return around && onTheWay
		}
		if slices.ContainsFunc(w.roots, encloses) {
			return errLinkLoops
		}
	}
	before, roots, linked := *w.Bundle, w.roots, w.linked
	if it.info.IsDir() {
		w.roots = append(w.roots, it)
	}
	w.Followed = append(w.Followed, it.path)
	w.depth++
	err := w.add(it, r)
	w.depth--
	if errors.Is(err, errTooLarge) {
		*w.Bundle, w.roots, w.linked = before, roots, linked
	}
	return err
}

func (w *walk) add(it item, r rules) error {
	size := int64(0)
	switch {
	case it.info.IsDir():
		return w.addFolder(it, r)
	case it.link != "":
	case it.info.Mode().IsRegular():
		size = it.info.Size()
	default: // a socket, a pipe or a device has no content to send
		w.LeftOut = append(w.LeftOut, it.name)
		return nil
	}
	w.entries = append(w.entries, it.entry())
	w.Files++
	w.Bytes += size
	if w.depth > 0 {
		w.linked = tally{w.linked.entries + 1, w.linked.bytes + size}
	}
	return w.checkLimit()
}

func (w *walk) addFolder(it item, r rules) error {
	w.entries = append(w.entries, it.entry())
	count := len(w.entries)
	err := w.folder(it, r)
	if len(w.entries) == count && (err != nil || r.needless(it)) {
		w.entries = w.entries[:count-1]
	}
	if err != nil {
		return err
	}
	return w.checkLimit()
}

func (w *walk) checkLimit() error {
	allTooLarge := w.limit == limitEverything && (tally{len(w.entries), w.Bytes}).overLimit()
	linkedTooLarge := w.limit == limitLinked && w.linked.overLimit()
	if allTooLarge || linkedTooLarge {
		return errTooLarge
	}
	return nil
}
