package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/internal/staging"
)

// Source is the files to save.
type Source struct {
	Dir string
	// Pattern, if set, is a name or a glob relative to Dir, with ** for any depth.
	// A folder that matches is taken whole.
	Pattern string
	// AsIs takes whatever holds still, without asking whether it is a complete checkpoint. It suits results and data sets.
	AsIs bool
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
	// vanished are those that were listed and then gone.
	vanished []string
	// forbidden are the folders that may not be listed, such as lost+found.
	forbidden []string
}

var temporaryName = regexp.MustCompile(`\.orbax-checkpoint-tmp|\.tmp$|^\.tmp\w{6}$|^tmp-checkpoint-\d+$|^\.nfs[0-9a-f]{8,}$`)

func isTemporary(base string) bool {
	return (strings.Contains(base, "tmp") || strings.HasPrefix(base, ".nfs")) && temporaryName.MatchString(base)
}

// scan finds nothing in a folder that does not exist.
func (s Source) scan() (found scan, err error) {
	found.at = time.Now()
	if err = s.scanFolder(".", &found); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	slices.SortFunc(found.entries, func(a, b entry) int { return cmp.Compare(a.Path, b.Path) })
	return found, err
}

func (s Source) scanFolder(dir string, found *scan) error {
	items, err := os.ReadDir(s.locate(dir))
	if err != nil {
		return err
	}
	for _, item := range items {
		name := path.Join(dir, item.Name())
		held := s.holds(name)
		switch {
		case strings.HasPrefix(item.Name(), staging.Prefix):
			continue
		case !s.AsIs && name != s.Pattern && isTemporary(item.Name()):
			if held {
				found.temporary = append(found.temporary, name)
			}
			continue
		case held:
			err = s.scanItem(name, item, found)
		}
		if err == nil && item.IsDir() && (held || s.reachesBelow(name)) {
			err = s.scanFolder(name, found)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			found.vanished = append(found.vanished, name)
		case errors.Is(err, fs.ErrPermission) && item.IsDir():
			found.forbidden = append(found.forbidden, name)
		case err != nil:
			return err
		}
	}
	return nil
}

func (s Source) scanItem(name string, item fs.DirEntry, found *scan) error {
	info, err := item.Info()
	if err != nil {
		return err
	}
	if name == s.Pattern { // the one file that was asked for may be a link to the real one
		if target, err := os.Stat(s.locate(name)); err == nil && target.Mode().IsRegular() {
			info = target
		}
	}
	e := entry{Path: rawName(name), Mode: info.Mode().Perm(), Modified: info.ModTime().UnixNano()}
	switch {
	case info.IsDir():
		e.Type = typeDir
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(s.locate(name))
		if err != nil {
			return err
		}
		e.Type, e.Mode, e.Target = typeLink, 0, rawName(filepath.ToSlash(target))
	case info.Mode().IsRegular():
		e.Type, e.Size, e.Stamp = typeFile, info.Size(), stampOf(info)
	default:
		return nil
	}
	found.entries = append(found.entries, e)
	return nil
}

// untouched reports whether two looks at a path show the same, by all that can be seen without reading it.
func untouched(a, b *entry) bool {
	return a != nil && b != nil && a.Type == b.Type && a.Mode == b.Mode && a.Target == b.Target &&
		(a.Type != typeFile || a.Size == b.Size && a.Modified == b.Modified && a.Stamp == b.Stamp)
}

// isLog reports whether a file is, by its name, of no use for resuming.
func isLog(name string) bool {
	base, ext := path.Base(name), path.Ext(name)
	return ext == ".log" || ext == ".out" || ext == ".err" || ext == ".wandb" || strings.Contains(base, ".tfevents.") || ext == ".txt" && strings.Contains(base, "log")
}

// isJournal reports whether a file is, by its name, one that is appended to. It may be all that a job resumes from.
func isJournal(name string) bool {
	return isLog(name) || slices.Contains([]string{".csv", ".tsv", ".jsonl"}, path.Ext(name))
}

func isPicture(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"}, path.Ext(name))
}
