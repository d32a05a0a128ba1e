package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/staging"
)

// RestoreOptions may be zero.
type RestoreOptions struct {
	// FallBack lets an earlier checkpoint of the same run, or the one that the run began with, stand in for one that is damaged.
	FallBack bool
	// Backdate moves all times back by the same amount if the latest lies in the future, as it does when the saving machine's
	// clock was ahead. What is written afterwards is then newer by its time too. The manifest that is returned has the new times.
	Backdate bool
	Progress Progress
}

// Restored is the result of a restore.
type Restored struct {
	// Manifest is the checkpoint that it came to be.
	Manifest *Manifest
	// Aside is the new folder that has the files which were replaced, if there were any.
	Aside string
	// Displaced are their slash-separated names.
	Displaced []string
}

// Restore brings a checkpoint into dir. Every piece is fetched and checked against its hash before anything
// in dir changes. Files there that differ from the checkpoint's are moved aside; other files are left alone.
// A link there to a folder counts as that folder, and a link to a file with the right content stays.
// m is from [Latest], [Find] or a save. If it is damaged and nothing stands in, the error is or wraps a [*Damage].
func Restore(ctx context.Context, store Store, m *Manifest, dir string, options RestoreOptions) (Restored, error) {
	f := fetcher{series{store, m.Name}, newCoderPool()}
	for {
		restored, err := restore(ctx, f, m, dir, options)
		if !errors.Is(err, errBadPiece) {
			return restored, err
		}
		damage := &Damage{m.Generation, err.Error()}
		if !options.FallBack {
			return Restored{}, damage
		}
		if m, err = f.before(ctx, m, append(slices.Clip(m.Passed), damage)); err != nil {
			return Restored{}, err
		}
	}
}

// before returns the checkpoint that m came after.
func (s series) before(ctx context.Context, m *Manifest, passed []*Damage) (*Manifest, error) {
	labels, err := s.labels(ctx)
	if err != nil {
		return nil, err
	}
	own := m.label()
	earlier := slices.DeleteFunc(slices.Clone(labels), func(l label) bool { return !l.sameRun(own) || l.String() >= own.String() })
	if found, err := s.newestWhole(ctx, earlier, passed); !errors.As(err, new(*Damage)) {
		return found, err
	}
	from, ok := parseLabel(m.from)
	if !ok || from.String() >= own.String() {
		return s.newestWhole(ctx, earlier, passed)
	}
	return s.newestWhole(ctx, slices.DeleteFunc(labels, func(l label) bool { return !l.sameRun(from) || l.String() > from.String() }), passed)
}

// use is a place where a piece's bytes go.
type use struct {
	file   *entry
	extent *extent
	offset int64
}

func restore(ctx context.Context, f fetcher, m *Manifest, dir string, options RestoreOptions) (Restored, error) {
	restored := Restored{Manifest: m}
	if len(m.entries) == 0 && m.Files > 0 {
		return restored, errors.New("a manifest from List cannot be restored: use Find")
	}
	area, err := staging.New(dir)
	if err != nil {
		return restored, err
	}
	defer area.Close()
	if options.Backdate {
		m = m.notAfter(diskTime(dir))
	}
	there, err := alreadyThere(ctx, m, dir)
	if err != nil {
		return restored, err
	}
	pieces, total, err := layOut(area, m, there)
	if err != nil {
		return restored, err
	}
	count := &tally{report: options.Progress, total: total}
	err = inParallel(ctx, len(pieces), func(ctx context.Context, i int, b *buffer) error { return place(ctx, f, area, pieces[i], b, count) })
	if err == nil {
		err = finish(area, m, there)
	}
	if err != nil {
		return restored, err
	}
	aside, err := area.Commit()
	if err == nil {
		err = restoreTimes(m, dir, there)
	}
	return Restored{m, aside, area.Displaced()}, err
}

// diskTime returns the time that a file written in dir now would get, since a file server's clock may differ from this machine's.
// For a folder that cannot be written to, it is this machine's.
func diskTime(dir string) int64 {
	file, err := os.CreateTemp(dir, staging.Prefix+"time-")
	if err != nil {
		return time.Now().UnixNano()
	}
	defer func() { _ = os.Remove(file.Name()) }() // best effort: saves skip every file with that prefix
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return time.Now().UnixNano()
	}
	return info.ModTime().UnixNano()
}

// notAfter returns the checkpoint with its times in the same order, and none later than now.
func (m *Manifest) notAfter(now int64) *Manifest {
	latest := now
	for i := range m.entries {
		latest = max(latest, m.entries[i].Modified)
	}
	if latest == now {
		return m
	}
	// The extra second keeps these files older than the next one written, even on a file system with coarse times.
	shift := latest - now + int64(time.Second)
	earlier := *m
	earlier.entries = slices.Clone(m.entries)
	for i := range earlier.entries {
		earlier.entries[i].Modified -= shift
	}
	return &earlier
}

// alreadyThere reports, for each entry, whether dir has its very content or an equivalent link. Those are neither fetched nor written.
func alreadyThere(ctx context.Context, m *Manifest, dir string) ([]bool, error) {
	root, err := realPath(dir)
	if err != nil {
		return nil, err
	}
	there := make([]bool, len(m.entries))
	var candidates []int
	for i := range m.entries {
		e := &m.entries[i]
		name := filepath.Join(root, e.path())
		info, err := os.Stat(name)
		switch {
		case err != nil:
		case e.Type == typeLink:
			there[i] = wasRewritten(name, e)
		case e.Type == typeFile && info.Mode().IsRegular() && info.Size() == e.Size && !leadsToAnother(m, root, e):
			candidates = append(candidates, i)
		}
	}
	return there, inParallel(ctx, len(candidates), func(_ context.Context, i int, b *buffer) error {
		e := &m.entries[candidates[i]]
		there[candidates[i]] = hasContent(filepath.Join(dir, e.path()), e.Extents, b)
		return nil
	})
}

// wasRewritten reports whether the link at name is one that a save turns into that entry, to make it work on another machine.
func wasRewritten(name string, e *entry) bool {
	target, err := os.Readlink(name)
	leaves := filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(path.Dir(e.path()), target))
	return err == nil && leaves && sameFile(name, filepath.Join(filepath.Dir(name), string(e.Target)))
}

// leadsToAnother reports whether links take an entry's path to another of the checkpoint's files, which the restore may replace.
func leadsToAnother(m *Manifest, root string, e *entry) bool {
	resolved, err := filepath.EvalSymlinks(filepath.Join(root, e.path()))
	name := within(root, resolved)
	return err != nil || name != e.path() && find(m.entries, name) != nil
}

func hasContent(name string, extents []extent, b *buffer) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(extents, func(x extent) bool {
		data := b.sized(int(x.Size))
		_, err := io.ReadFull(file, data)
		return err != nil || hashOf(data) != x.Hash
	})
}

// layOut makes the folders, and the files that are written in several goes. It returns the uses of each piece, in the order of their first.
func layOut(area *staging.Area, m *Manifest, there []bool) (pieces [][]use, total int64, err error) {
	number := map[hash]int{}
	for i := range m.entries {
		e := &m.entries[i]
		switch {
		case there[i]:
			continue
		case e.Type == typeDir:
			err = area.Dir(e.path(), e.Mode)
		case e.Type == typeFile && len(e.Extents) != 1:
			err = area.File(e.path(), 0o600, time.Time{}, func(io.Writer) error { return nil })
		}
		if err != nil {
			return nil, 0, err
		}
		offset := int64(0)
		for j := range e.Extents {
			piece, size := e.Extents[j].piece()
			if _, seen := number[piece]; !seen {
				number[piece], pieces, total = len(pieces), append(pieces, nil), total+int64(size)
			}
			pieces[number[piece]] = append(pieces[number[piece]], use{e, &e.Extents[j], offset})
			offset += int64(e.Extents[j].Size)
		}
	}
	return pieces, total, nil
}

// place fetches one piece and writes it wherever it is used.
func place(ctx context.Context, f fetcher, area *staging.Area, uses []use, b *buffer, count *tally) error {
	piece, size := uses[0].extent.piece()
	ctx, done := count.share(ctx, size)
	defer done()
	data, err := f.fetch(ctx, piece, size, b)
	if err != nil {
		return fmt.Errorf("%s: %w", uses[0].file.Path, err)
	}
	for _, u := range uses {
		part := data[u.extent.At:][:u.extent.Size]
		if len(u.file.Extents) > 1 {
			err = area.WriteAt(u.file.path(), part, u.offset)
		} else {
			err = area.File(u.file.path(), u.file.Mode, time.Unix(0, u.file.Modified), func(w io.Writer) error {
				_, err := w.Write(part)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish makes the links last, so that nothing can be written through one.
func finish(area *staging.Area, m *Manifest, there []bool) (err error) {
	for i := 0; i < len(m.entries) && err == nil; i++ {
		switch e := &m.entries[i]; {
		case e.Type == typeLink && !there[i]:
			err = area.Link(e.path(), string(e.Target))
		case e.Type == typeFile && len(e.Extents) != 1 && !there[i]:
			err = area.Finish(e.path(), e.Mode, time.Unix(0, e.Modified))
		}
	}
	return err
}

// restoreTimes sees to the folders, which moving things into has touched, and to the files that were there.
// Trainers go by a folder's time when they choose which checkpoint to delete.
func restoreTimes(m *Manifest, dir string, there []bool) error {
	for i, e := range slices.Backward(m.entries) {
		if e.Type != typeDir && !there[i] {
			continue
		}
		name := filepath.Join(dir, e.path())
		info, err := os.Lstat(name)
		if err == nil && info.Mode()&fs.ModeSymlink == 0 { // what a link points to keeps its own time and mode
			err = cmp.Or(os.Chtimes(name, time.Time{}, time.Unix(0, e.Modified)), os.Chmod(name, e.Mode.Perm()))
		}
		// A file of another user's, or on a read-only disk, keeps its own time and mode too.
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	return nil
}
