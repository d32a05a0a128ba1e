package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/internal/staging"
)

const (
	// quiet is how long a file must have gone unchanged before it is read.
	quiet     = 200 * time.Millisecond
	readTries = 3
)

// Source is the files to save.
type Source struct {
	Dir string
	// Pattern, if set, is a glob relative to Dir, with ** for any depth.
	// A folder that matches is taken whole.
	Pattern string
}

// Writer saves the checkpoints of one attempt, one at a time.
type Writer struct {
	store  Store
	last   Manifest
	stored sync.Map // the pieces known to be in the store
}

// NewWriter returns a writer whose checkpoints come after all that the name has.
// restored, which may be nil, is a checkpoint just restored from this store:
// its pieces have been verified and need not be sent again.
func NewWriter(ctx context.Context, store Store, origin Origin, restored *Manifest) (*Writer, error) {
	w := &Writer{store: store, last: Manifest{Origin: origin, Run: 1}}
	own, err := Latest(ctx, store, origin.Name, origin.RunID)
	if err == nil {
		w.last.Run, w.last.Sequence = own.Run, own.Sequence
	} else if errors.Is(err, ErrNotFound) {
		w.last.Run, err = nextRun(ctx, store, origin.Name)
	}
	if err != nil {
		return nil, err
	}
	if restored != nil && restored.Name == origin.Name {
		w.last.entries = restored.entries
		for _, e := range restored.entries {
			for _, p := range e.Pieces {
				w.stored.Store(p, true)
			}
		}
	}
	return w, nil
}

// Saved is the result of one save.
type Saved struct {
	// Manifest is nil if nothing was written, because nothing changed or there are no files.
	Manifest *Manifest
	// Busy lists the files that kept changing. They keep their last good version, if they have one.
	Busy []string
}

// Moment is when in a job's life a checkpoint is saved.
type Moment int

// The moments. After the job, every file is read again, whatever its size and time say.
const (
	DuringJob Moment = iota
	AfterFailure
	AfterSuccess
)

// Save writes a checkpoint of source. now is recorded in it.
func (w *Writer) Save(ctx context.Context, source Source, moment Moment, now time.Time) (Saved, error) {
	s, err := w.snapshot(ctx, source, moment)
	// A trainer deletes an old checkpoint once it has written a new one. A pass that met that
	// has half of the one and none of the other.
	for try := 1; err == nil && s.vanished != ""; try++ {
		if try == readTries {
			return Saved{}, fmt.Errorf("files such as %s keep vanishing while they are read", s.vanished)
		}
		s, err = w.snapshot(ctx, source, moment)
	}
	if err != nil {
		return Saved{}, err
	}

	next := w.last
	next.entries, next.Finished, next.Created = s.entries, moment == AfterSuccess, now.UTC()
	next.Sequence++
	// An empty folder must never hide an earlier checkpoint.
	if files, _ := next.Size(); files == 0 {
		next.entries = w.last.entries
	}
	if len(next.entries) == 0 || !next.Finished && slices.EqualFunc(next.entries, w.last.entries, entry.equal) {
		return Saved{Busy: s.busy}, nil
	}
	data, err := json.Marshal(storedManifest{format, next, next.entries})
	if err != nil {
		return Saved{}, err
	}
	// A put that reports failure may have landed, so its key is not used again.
	w.last.Sequence = next.Sequence
	if err := w.store.Put(ctx, next.key(), data); err != nil {
		return Saved{}, err
	}
	w.last = next
	return Saved{Manifest: &next, Busy: s.busy}, nil
}

func (w *Writer) snapshot(ctx context.Context, source Source, moment Moment) (*snapshot, error) {
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(transfers)
	s := &snapshot{writer: w, uploads: uploads, trustTimes: moment == DuringJob, previous: map[string]entry{}, sending: map[piece]bool{}}
	for _, e := range w.last.entries {
		s.previous[e.Path] = e
	}
	err := s.walk(ctx, source)
	return s, cmp.Or(uploads.Wait(), err) // an upload's failure is the cause, if the walk was cancelled
}

func (e entry) equal(other entry) bool {
	return e.Path == other.Path && e.Type == other.Type && e.Mode == other.Mode && e.Target == other.Target &&
		e.Modified.Equal(other.Modified) && slices.Equal(e.Pieces, other.Pieces)
}

// snapshot is one pass over a source.
type snapshot struct {
	writer     *Writer
	uploads    *errgroup.Group
	trustTimes bool
	previous   map[string]entry
	sending    map[piece]bool

	entries  []entry
	busy     []string
	vanished string // an entry that was listed and then gone
}

func (s *snapshot) walk(ctx context.Context, source Source) error {
	return fs.WalkDir(os.DirFS(source.Dir), ".", func(name string, item fs.DirEntry, err error) error {
		switch {
		case err != nil, name == ".":
		case item.IsDir() && strings.HasPrefix(item.Name(), staging.Prefix):
			return fs.SkipDir
		case source.holds(name):
			err = s.add(ctx, name, filepath.Join(source.Dir, name), item)
		case item.IsDir() && !strings.Contains(source.Pattern, "**") && strings.Count(name, "/") >= strings.Count(source.Pattern, "/"):
			return fs.SkipDir // nothing this deep can match, and it may be a data set
		}
		if errors.Is(err, fs.ErrNotExist) {
			if name != "." {
				s.vanished = name
			}
			return nil
		}
		return err
	})
}

func (s Source) holds(name string) bool {
	return s.Pattern == "" || doublestar.MatchUnvalidated(s.Pattern, name) || doublestar.MatchUnvalidated(s.Pattern+"/**", name)
}

func (s *snapshot) add(ctx context.Context, name, path string, item fs.DirEntry) error {
	info, err := item.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		s.entries = append(s.entries, entry{Path: name, Type: typeDir, Mode: info.Mode().Perm()})
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		s.entries = append(s.entries, entry{Path: name, Type: typeLink, Target: target})
	case info.Mode().IsRegular():
		return s.addFile(ctx, name, path, info)
	}
	return nil
}

func (s *snapshot) addFile(ctx context.Context, name, path string, info fs.FileInfo) error {
	previous, known := s.previous[name]
	if known && s.trustTimes && previous.describes(info) {
		s.entries = append(s.entries, previous)
		return nil
	}
	for range readTries {
		e, steady, err := s.read(ctx, name, path)
		if err != nil {
			return err
		}
		if steady {
			s.entries = append(s.entries, e)
			return nil
		}
	}
	s.busy = append(s.busy, name)
	if known {
		s.entries = append(s.entries, previous)
	}
	return nil
}

func (e entry) describes(info fs.FileInfo) bool {
	return e.Type == typeFile && e.Size == info.Size() && e.Modified.Equal(info.ModTime()) && e.Mode == info.Mode().Perm()
}

// read uploads a file's pieces and reports whether it held still meanwhile. It watches the
// open file, not the name, so a new version renamed into place does not disturb it.
func (s *snapshot) read(ctx context.Context, name, path string) (e entry, steady bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return e, false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return e, false, err
	}
	e = entry{Path: name, Type: typeFile, Mode: info.Mode().Perm(), Modified: info.ModTime().UTC(), Size: info.Size()}
	unchanged := func() bool {
		now, err := file.Stat()
		return err == nil && e.describes(now)
	}
	if s.trustTimes && time.Since(e.Modified).Abs() < quiet {
		time.Sleep(quiet)
	}

	for left := e.Size; left > 0; left -= pieceSize {
		if err := ctx.Err(); err != nil {
			return e, false, err
		}
		data := make([]byte, min(left, pieceSize))
		if _, err := io.ReadFull(file, data); !unchanged() {
			return e, false, nil
		} else if err != nil {
			return e, false, err
		}
		e.Pieces = append(e.Pieces, s.upload(ctx, data))
	}
	return e, e.Size > 0 || unchanged(), nil
}

func (s *snapshot) upload(ctx context.Context, data []byte) piece {
	w, p := s.writer, pieceOf(data)
	if _, stored := w.stored.Load(p); stored || s.sending[p] {
		return p
	}
	s.sending[p] = true
	s.uploads.Go(func() error {
		err := w.store.Put(ctx, p.key(w.last.Name), data)
		if err == nil {
			w.stored.Store(p, true)
		}
		return err
	})
	return p
}
