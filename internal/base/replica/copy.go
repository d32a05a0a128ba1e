package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// Copy is the receiver's folder.
type Copy struct {
	Dir     string
	Records Records
	// Source names the folder or file that it is a copy of. What the machine's other copies of that have does not travel again.
	Source string
	// Shared takes such files as hard links, so that they are on the disk once, but for those that either copy would Keep.
	Shared bool
	// Keep, which may be nil, reports whether an existing file of that name stays, whatever the source has.
	Keep func(name string) bool
}

// session is a copy that is being updated, under its lock.
type session struct {
	Copy
	lock *flock.Flock
	// listing is the source's, and placed is what the copy has of it.
	listing Listing
	digest  digest
	placed  map[string]*placed
	// changed is set if the record has to be saved.
	changed bool
	others  func() []record
	// wanted are the files whose content is still needed.
	wanted map[string]transfer.Version
	aside  string
	report Report
}

// open waits until no other process is updating the copy.
func (c Copy) open(ctx context.Context) (*session, error) {
	if err := errors.Join(os.MkdirAll(c.Records.Dir, 0o700), os.MkdirAll(c.Dir, 0o755)); err != nil {
		return nil, err
	}
	s := &session{Copy: c, lock: flock.New(filepath.Join(c.Records.Dir, shortName(c.Source)+".lock")), wanted: map[string]transfer.Version{}}
	// A file system without locks gives an error, and the update goes ahead.
	if _, _ = s.lock.TryLockContext(ctx, 10*time.Millisecond); ctx.Err() != nil {
		return nil, errors.Join(ctx.Err(), s.lock.Close())
	}
	last := load[record](c.Records.path(c.Source, c.Dir))
	s.listing, s.digest, s.placed = last.Listing, last.Digest, make(map[string]*placed, len(last.Placed))
	for i := range last.Placed {
		s.placed[last.Placed[i].Name] = &last.Placed[i]
	}
	s.others = sync.OnceValue(func() []record { return c.Records.others(c.Source, c.Dir) })
	return s, nil
}

// close saves what has been done, also after a failure.
func (s *session) close() error {
	defer s.lock.Close()
	if !s.changed {
		return nil
	}
	next := record{Dir: s.Dir, Host: s.Records.hostOf(s.Dir), Listing: s.listing, Digest: s.digest, Placed: make([]placed, 0, len(s.placed))}
	for _, p := range s.placed {
		next.Placed = append(next.Placed, *p)
	}
	return save(s.Records.path(s.Source, s.Dir), next)
}

func (s *session) path(name string) string { return filepath.Join(s.Dir, name) }

// partialPrefix begins the name of the folder for files that are on their way.
const partialPrefix = staging.Prefix + "partial-"

func (s *session) partialDir() string { return s.path(partialPrefix + shortName(s.Source)) }

func (s *session) keeps(name string) bool { return s.Keep != nil && s.Keep(name) }

// existing describes what is at a path, or what a link there leads to. It returns nil if there is nothing.
func existing(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		info, err = os.Lstat(path)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil // that is the answer
	}
	return info, err
}

// plan does all that needs no content, and notes which files do.
func (s *session) plan(listing Listing, sum digest, ignored []string) error {
	s.listing, s.digest, s.changed = listing, sum, sum != s.digest
	// An empty source is more likely a disk that is not mounted than a wish to delete everything.
	if len(listing) > 0 {
		if err := s.deleteDropped(ignored); err != nil {
			return err
		}
	}
	for _, e := range listing {
		if !staging.Inside(e.Name) {
			return fmt.Errorf("the name %q leads outside the folder", e.Name)
		}
		if err := s.planEntry(e); err != nil {
			return err
		}
	}
	return nil
}

// deleteDropped deletes what the source no longer has, or has as something of another kind.
func (s *session) deleteDropped(ignored []string) error {
	var dropped []string
	for name, p := range s.placed {
		if now, listed := s.listing.find(name); !listed || now.Mode.IsDir() != p.Mode.IsDir() {
			dropped = append(dropped, name)
		}
	}
	s.changed = s.changed || len(dropped) > 0
	slices.Sort(dropped)
	slices.Sort(ignored)
	for _, name := range slices.Backward(dropped) {
		p := s.placed[name]
		delete(s.placed, name)
		info, err := os.Lstat(s.path(name))
		switch {
		case err != nil, !p.Own, s.keeps(name), isBelowAny(name, ignored):
		case p.Mode.IsDir() && info.IsDir():
			_ = os.Remove(s.path(name)) // this fails, as intended, if the folder has other files
		case p.Mode.IsDir():
		case !p.isAt(s.path(name), info):
			s.report.Edited = append(s.report.Edited, name)
		default:
			if err := os.Remove(s.path(name)); err != nil {
				return err
			}
			s.report.Deleted = append(s.report.Deleted, name)
		}
	}
	slices.Sort(s.report.Deleted)
	return nil
}

// isBelowAny reports whether a name, or a folder that it is in, is among the sorted ones.
func isBelowAny(name string, sorted []string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, found := slices.BinarySearch(sorted, name); found {
			return true
		}
	}
	return false
}

func (s *session) planEntry(e transfer.Entry) error {
	at := s.path(e.Name)
	info, err := existing(at)
	if err != nil {
		return err
	}
	last := s.placed[e.Name]
	untouched := info != nil && last != nil && last.isAt(at, info)
	switch {
	case untouched && last.Version == e.Version:
		s.noteTime(last, info)
		return nil
	case info == nil:
	case e.Mode.IsDir() && info.IsDir(): // a link to a folder counts as that: people use one to keep bulky files on another disk
		s.note(placed{Entry: e, Own: untouched && last.Own})
		return nil
	case s.keeps(e.Name):
		return nil
	case last != nil && last.Version == e.Version && !e.Mode.IsDir():
		s.report.Edited = append(s.report.Edited, e.Name)
		return nil
	case !untouched && (&placed{Entry: e, Written: e.Modified}).isAt(at, info):
		s.note(placed{Entry: e, Written: e.Modified})
		return nil
	}
	if e.IsFile() {
		s.wanted[e.Name] = e.Version
		return nil
	}
	return s.makeFolderOrLink(e, info != nil, untouched)
}

func (s *session) makeFolderOrLink(e transfer.Entry, exists, untouched bool) (err error) {
	at := s.path(e.Name)
	if untouched {
		err = os.Remove(at)
	} else if exists {
		err = s.setAside(e.Name)
	}
	switch {
	case err != nil:
	case e.Link != "":
		err = os.Symlink(e.Link, at)
	default:
		err = os.Mkdir(at, e.Mode.Perm()|0o700)
	}
	if err == nil {
		s.note(placed{Entry: e, Own: true})
	}
	return err
}

func (s *session) note(p placed) {
	p.Unshared = s.keeps(p.Name)
	s.placed[p.Name], s.changed = &p, true
	delete(s.wanted, p.Name)
}

// noteTime saves reading a file again whose time has changed, and nothing else.
func (s *session) noteTime(p *placed, info fs.FileInfo) {
	if written := info.ModTime().UnixNano(); p.IsFile() && written != p.Written {
		p.Written, s.changed = written, true
	}
}

func (s *session) setAside(name string) (err error) {
	if s.aside, err = staging.SetAside(s.Dir, name, s.aside); err != nil {
		return err
	}
	if s.report.Displaced == nil {
		s.report.Displaced = map[string][]string{}
	}
	s.report.Displaced[s.aside] = append(s.report.Displaced[s.aside], name)
	return nil
}

// place moves a complete file into the copy. It checks the existing file again, because that may have been edited during the transfer.
func (s *session) place(e transfer.Entry, from string, sum digest) error {
	at, last := s.path(e.Name), s.placed[e.Name]
	info, err := existing(at)
	switch {
	case err != nil:
		return err
	case info == nil, last != nil && last.isAt(at, info):
	case info.Mode().IsRegular() && info.Size() == e.Size && sum != digest{} && digestOfFile(at) == sum:
		s.note(placed{Entry: e, Written: info.ModTime().UnixNano(), Sum: sum})
		return os.Remove(from)
	case last != nil && sum != digest{} && last.Sum == sum: // the source's content is unchanged, so the edit in the copy stays
		s.note(placed{Entry: e, Written: last.Written, Sum: sum, Own: last.Own})
		s.report.Edited = append(s.report.Edited, e.Name)
		return os.Remove(from)
	default:
		if err := s.setAside(e.Name); err != nil {
			return err
		}
	}
	if info, err = os.Stat(from); err == nil {
		err = staging.Move(from, at)
	}
	if err == nil {
		s.note(placed{Entry: e, Written: info.ModTime().UnixNano(), Sum: sum, Own: true})
	}
	return err
}

// stillWanted returns the files whose content is needed, in order.
func (s *session) stillWanted() (files Listing) {
	for _, name := range slices.Sorted(maps.Keys(s.wanted)) {
		files = append(files, transfer.Entry{Name: name, Version: s.wanted[name]})
	}
	return files
}

// clearPartials drops what has arrived of files that are no longer needed.
func (s *session) clearPartials() error {
	if len(s.wanted) > 0 {
		_ = os.Remove(s.partialDir()) // it stays unless it is empty
		return nil
	}
	return os.RemoveAll(s.partialDir())
}
