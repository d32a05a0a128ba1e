package replica

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
)

// Fill brings the copy up to date with a listing whose files are not sent, but fetched. fetch puts the named files into a folder.
// It is called for one batch after another, so that a later call need not fetch again what an interrupted one has.
func (c Copy) Fill(ctx context.Context, listing Listing, fetch func(names map[string]bool, dir string, rest int64) error) (Report, error) {
	s, err := c.open(ctx)
	if err != nil {
		return Report{}, err
	}
	err = s.fill(listing, fetch)
	return s.report, cmp.Or(err, s.close())
}

func (s *session) fill(listing Listing, fetch func(names map[string]bool, dir string, rest int64) error) error {
	const batchBytes = 1 << 30
	if err := s.plan(listing, listing.digest(), nil); err != nil {
		return err
	}
	if err := s.reuse(); err != nil {
		return err
	}
	dir := filepath.Join(s.partialDir(), "fetched")
	for files := s.stillWanted(); len(files) > 0; {
		names, size := map[string]bool{}, int64(0)
		for len(names) < len(files) && size < batchBytes {
			next := files[len(names)]
			names[next.Name], size = true, size+next.Size
		}
		if err := cmp.Or(os.RemoveAll(dir), fetch(names, dir, files.Bytes())); err != nil {
			return err
		}
		for _, e := range files[:len(names)] {
			from := filepath.Join(dir, e.Name)
			if err := s.place(e, from, digestOfFile(from)); err != nil {
				return err
			}
		}
		s.report.Files, s.report.Bytes, files = s.report.Files+len(names), s.report.Bytes+size, files[len(names):]
	}
	return s.clearPartials()
}
