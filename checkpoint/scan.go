package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/internal/base/filestamp"
	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// Source is the files to save. A symbolic link to something that the source does not hold stands for its target.
type Source struct {
	Dir string
	// Pattern, if set, is a name or a glob relative to Dir, with ** for any depth.
	// A folder that matches is taken whole.
	Pattern string
	// AsIs takes whatever holds still, without asking whether it is a complete checkpoint. It suits results and data sets.
	AsIs bool
	// KeepLinks saves every link as it is written, wherever it leads. It suits software, whose links lead into the system.
	KeepLinks bool
	// Skip, which may be nil, names what is not to be saved. A skipped folder is not entered, and nothing skipped is reported as left out.
	// name is slash-separated and relative to Dir. For a link that is followed, info describes the target.
	Skip func(name string, info fs.FileInfo) bool

	// foreign is what [Foreign.Exclude] leaves out.
	foreign []entry
	// store, if not nil, is the folder that is being saved to. A link or a glob may lead there.
	store fs.FileInfo
	// live is set while a job is writing there.
	live bool
}

func (s Source) skips(name string, info fs.FileInfo) bool {
	isStore := s.store != nil && os.SameFile(s.store, info)
	return isStore || s.Skip != nil && s.Skip(name, info)
}

func (s Source) holds(name string) bool {
	return s.Pattern == "" || name == s.Pattern || doublestar.MatchUnvalidated(s.Pattern, name) || doublestar.MatchUnvalidated(s.Pattern+"/**", name)
}

// reachesBelow spares a walk through a data set that lies deeper than the glob.
func (s Source) reachesBelow(dir string) bool {
	return strings.Contains(s.Pattern, "**") || strings.Count(dir, "/") < strings.Count(s.Pattern, "/")
}

func (s Source) locate(name string) string { return filepath.Join(s.Dir, name) }

// scan is what a source held at one moment.
type scan struct {
	at time.Time
	// entries are sorted, and have no extents.
	entries []entry
	// temporary are the names that a writer uses until it has finished.
	temporary []string
	// unsettled is set if one of those will be taken if it stays as it is.
	unsettled bool
	// vanished are those that were listed and then gone.
	vanished []string
	// unreadable are the folders that may not be listed, and the links whose targets may not be looked at.
	unreadable []string
	// loops are the links that cannot be followed to an end.
	loops []string
}

// scan finds nothing in a folder that does not exist.
func (s Source) scan() (scan, error) {
	w := walk{Source: s, found: scan{at: time.Now()}}
	root, err := realPath(s.Dir)
	if err == nil {
		w.mounts = []mount{{root, "."}}
		err = w.visitFolder(".")
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	slices.SortFunc(w.found.entries, func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	s.dropForeign(&w.found)
	return w.found, err
}

// walk is a scan under way.
type walk struct {
	Source
	found  scan
	mounts []mount
	// trail has the real folder of each link that was followed on the way to where the walk is.
	trail []string
}

func (w *walk) visitFolder(dir string) error {
	items, err := os.ReadDir(w.locate(dir))
	if err != nil {
		return err
	}
	for _, item := range items {
		name := path.Join(dir, item.Name())
		outsidePattern := !w.holds(name) && (item.Type().IsRegular() || !w.reachesBelow(name))
		if strings.HasPrefix(item.Name(), staging.Prefix) || outsidePattern {
			continue
		}
		err := w.visitItem(name, item)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			w.found.vanished = append(w.found.vanished, name)
		case errors.Is(err, fs.ErrPermission):
			w.found.unreadable = append(w.found.unreadable, name)
		case err != nil:
			return err
		}
	}
	return nil
}

func (w *walk) visitItem(name string, item fs.DirEntry) error {
	info, err := item.Info()
	switch {
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0 && w.KeepLinks:
		return w.addLink(name, info, "")
	case info.Mode()&fs.ModeSymlink != 0:
		return w.visitLink(name, info)
	}
	return w.visit(name, info)
}

// visit records a file, or a folder and what is in it. Sockets, pipes and devices hold nothing to save.
func (w *walk) visit(name string, info fs.FileInfo) error {
	special := !info.IsDir() && !info.Mode().IsRegular()
	if special || w.skips(name, info) || w.passesOver(name, info) {
		return nil
	}
	if w.holds(name) {
		e := entry{Path: rawName(name), Type: typeDir, Mode: info.Mode().Perm(), Modified: info.ModTime().UnixNano()}
		if !info.IsDir() {
			e.Type, e.Size, e.Stamp = typeFile, info.Size(), filestamp.Of(info)
		}
		w.found.entries = append(w.found.entries, e)
	}
	if info.IsDir() {
		return w.visitFolder(name)
	}
	return nil
}

// passesOver records a known writer's scratch file, or something with a temporary name that a job has only just written.
func (w *walk) passesOver(name string, info fs.FileInfo) bool {
	if w.AsIs || name == w.Pattern {
		return false
	}
	young := w.live && looksTemporary(path.Base(name), info.IsDir()) && !settled(w.found.at, info.ModTime().UnixNano())
	if !young && (info.IsDir() || !isScratch(path.Base(name))) {
		return false
	}
	if w.holds(name) {
		w.found.temporary = append(w.found.temporary, name)
	}
	w.found.unsettled = w.found.unsettled || young
	return true
}

// untouched reports whether two scans of a path show the same, by all that can be seen without reading it.
func untouched(a, b *entry) bool {
	if a == nil || b == nil {
		return false
	}
	sameKind := a.Type == b.Type && a.Mode == b.Mode && a.Target == b.Target
	sameContent := a.Size == b.Size && a.Modified == b.Modified && a.Stamp == b.Stamp
	return sameKind && (a.Type != typeFile || sameContent)
}
