package replica

import (
	"errors"
	"os"
	"path/filepath"

	copytree "github.com/otiai10/copy"
)

// reuse takes the wanted files that the machine's other copies of the source have, unchanged.
func (s *session) reuse() error {
	if len(s.wanted) == 0 || len(s.others()) == 0 {
		return nil
	}
	temporary := filepath.Join(s.partialDir(), "reused")
	if err := errors.Join(os.MkdirAll(s.partialDir(), 0o700), os.RemoveAll(temporary)); err != nil {
		return err
	}
	for _, other := range s.others() {
		for _, p := range other.Placed {
			if version, wanted := s.wanted[p.Name]; !wanted || version != p.Version || !s.duplicate(p, filepath.Join(other.Dir, p.Name), temporary) {
				continue
			}
			if err := s.place(p.Entry, temporary, p.Sum); err != nil {
				return err
			}
		}
	}
	return nil
}

// duplicate reports whether it has made another copy's file appear at the path to.
func (s *session) duplicate(p placed, from, to string) bool {
	intact := func() bool {
		info, err := os.Lstat(from)
		return err == nil && p.isAt(from, info)
	}
	_ = os.Remove(to) // a rename onto another link to the same file leaves it there
	if !intact() {
		return false
	}
	if s.Shared && p.Own && !p.Unshared && !s.keeps(p.Name) && os.Link(from, to) == nil {
		return true
	}
	if copytree.Copy(from, to, copytree.Options{PreserveTimes: true}) == nil && intact() {
		return true
	}
	_ = os.Remove(to) // the file is sent instead
	return false
}
