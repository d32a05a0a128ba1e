package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint/internal/weights"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

const (
	// quiet is how long a file must have gone unchanged before it is read. In a set, another may be about to begin.
	quiet, setQuiet = 200 * time.Millisecond, time.Second
	// settleTime is how long what only looks unfinished must have gone unchanged to be taken while the job runs.
	settleTime = 30 * time.Second
	// maxOpen bounds the files that are held open, so that a trainer that deletes them meanwhile does no harm.
	maxOpen = 256
)

// LeftOut is a file or a set that could not be saved as it is now. Its last good version stands, if it has one.
type LeftOut struct {
	Path string `json:"path"`
	Why  string `json:"why"`
	// Vital is set if it may be the job's work. While the job runs, that is said only of a model, a set and what may not be read.
	Vital bool `json:"vital"`
}

const whyChanging, whyVanished, whyUnreadable = "it kept changing", "it vanished", "it may not be read"

// snapshot is one pass over a source. What it takes is all as it was at the moment of its scan.
type snapshot struct {
	source Source
	moment Moment
	scan
	layout *layout
	// previous are the last good versions.
	previous []entry
	// reads are the files that have to be read, in order.
	reads []*reading

	// waiting is set if something is held back only until it has settled.
	waiting atomic.Bool

	mu    sync.Mutex
	flaws map[flawed]string
}

// flawed is a set, or a file that stands alone.
type flawed struct {
	set  set
	path string
}

// reading is a file on its way to the store.
type reading struct {
	*entry
	unit flawed
	// appends is set if the file may grow meanwhile, and grew once it has.
	appends bool
	grew    atomic.Bool
	// file is nil until it is needed. copied is set if it is a copy, which nobody else can change.
	file   *os.File
	copied bool
}

// newSnapshot scans the source, and waits for what has only just changed to hold still.
// reusable says whether a last good version may stand for a file that looks the same.
func newSnapshot(ctx context.Context, source Source, moment Moment, found scan, previous []entry, reusable func(*entry) bool) (*snapshot, error) {
	s := &snapshot{source: source, moment: moment, scan: found, previous: previous, flaws: map[flawed]string{}}
	s.layout = newLayout(source, found.entries, previous)
	s.waiting.Store(found.unsettled)
	wait := time.Duration(0)
	for i := range s.entries {
		e, before := &s.entries[i], find(previous, s.entries[i].path())
		if e.Type != typeFile {
			continue
		}
		if untouched(e, before) && reusable(before) {
			e.Model, e.Extents = before.Model, before.Extents
			continue
		}
		r := &reading{entry: e, unit: s.unitOf(e)}
		r.appends = s.mayGrow(e)
		s.reads = append(s.reads, r)
		// A time in the future is a file server's clock.
		if age := found.at.Sub(time.Unix(0, e.Modified)).Abs(); r.unit.path == "" && moment == DuringJob {
			wait = max(wait, setQuiet-age)
		} else if !r.appends && (moment == DuringJob || moment == ByHand) {
			wait = max(wait, quiet-age)
		}
	}
	for _, name := range s.vanished {
		s.flaw(s.unitOf(&entry{Path: rawName(name), Type: typeDir}), whyVanished)
	}
	for _, name := range s.unreadable {
		s.flaw(s.unitOf(&entry{Path: rawName(name), Type: typeDir}), whyUnreadable)
	}
	if wait <= 0 {
		return s, nil
	}
	if err := clock.Sleep(ctx, max(wait-time.Since(found.at), 0)); err != nil {
		return nil, err
	}
	return s, s.compareAgain(func(flawed) bool { return true })
}

// mayGrow reports whether a file can be taken as far as it has got. A table that has shrunk is being rewritten.
func (s *snapshot) mayGrow(e *entry) bool {
	if !isJournal(e.path()) {
		return false
	}
	before := find(s.previous, e.path())
	return isLog(e.path()) || before == nil || e.Size >= before.Size
}

// compareAgain finds which of the units that matter have changed since the scan.
func (s *snapshot) compareAgain(matters func(flawed) bool) error {
	now, err := s.source.scan()
	for _, lists := range [][2][]entry{{s.entries, now.entries}, {now.entries, s.entries}} {
		for i := range lists[0] {
			e := &lists[0][i]
			unit := s.unitOf(e)
			changed := !untouched(e, find(lists[1], e.path())) && !s.mayGrow(e)
			// A new file that is in no set is left for the next save.
			if changed && matters(unit) && (unit.path == "" || find(s.entries, e.path()) != nil) {
				s.flaw(unit, whyChanging)
			}
		}
	}
	return err
}

func (s *snapshot) unitOf(e *entry) flawed {
	standsAlone := e.Type == typeFile && (isLog(e.path()) || looksTemporary(path.Base(e.path()), false))
	if !s.source.AsIs && !standsAlone {
		if set := s.layout.setOf(e); set.dir != "" {
			return flawed{set: set}
		}
	}
	return flawed{path: e.path()}
}

func (s *snapshot) flaw(unit flawed, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A change overrides any other flaw, because it makes the unit worth another pass.
	if s.flaws[unit] == "" || why == whyChanging {
		s.flaws[unit] = why
	}
}

func (s *snapshot) flawOf(unit flawed) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.flaws[unit]
}

// inspect opens the files that matter most, checks their formats and their sets, and cuts all into extents.
// With copying, it first copies large files, for a trainer that rewrites them sooner than they can be sent.
func (s *snapshot) inspect(ctx context.Context, copying bool) error {
	var open atomic.Int32
	err := inParallel(ctx, len(s.reads), func(_ context.Context, i int, _ *buffer) error {
		r := s.reads[i]
		before := find(s.previous, r.path())
		wasModel := before != nil && before.Model
		r.Extents = cut(r.Size, nil)
		ext := path.Ext(r.path())
		mayBeModel := r.isModel() || wasModel || ext == "" || ext == ".bin" || ext == ".tmp"
		smallSideFile := r.unit.path != "" && r.Size < packBelow && !mayBeModel
		if r.appends || smallSideFile {
			return nil
		}
		err := s.inspectFile(r, wasModel, copying)
		if !r.copied && open.Add(1) > maxOpen {
			r.close()
		}
		return s.excuse(r, err)
	})
	if err != nil || s.source.AsIs {
		return err
	}
	// The sets are judged by the disk as it is now, so check that they have not changed since the scan.
	if judged := s.judgeSets(); len(judged) > 0 {
		return s.compareAgain(func(unit flawed) bool { return judged[unit.set] })
	}
	return nil
}

var errChanged = errors.New("the file has changed")

// excuse turns what a trainer may do to a file into a flaw. Any other error is returned.
func (s *snapshot) excuse(r *reading, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ESTALE):
		s.flaw(r.unit, whyVanished)
	case errors.Is(err, fs.ErrPermission):
		s.flaw(r.unit, whyUnreadable)
	case errors.Is(err, errChanged):
		s.flaw(r.unit, whyChanging)
	default:
		return err
	}
	return nil
}

func (s *snapshot) inspectFile(r *reading, wasModel, copying bool) (err error) {
	if r.file, err = os.Open(s.source.locate(r.path())); err != nil {
		return err
	}
	if copying && r.Size > pieceSize {
		if err := r.copy(s.source.Dir); err != nil {
			return err
		}
	}
	report, err := weights.Inspect(strings.TrimSuffix(r.path(), ".tmp"), r.file, r.Size)
	if err = cmp.Or(err, r.check(r.file)); err != nil {
		return err
	}
	if wasModel && !report.Known && weights.OnlyBegun(r.file, r.Size) {
		report.Torn = "it is cut off"
	}
	r.Model, r.Extents = report.Known, cut(r.Size, report.Tensors)
	subject := ""
	if r.unit.path == "" {
		subject = path.Base(r.path()) + ": "
	}
	switch {
	case s.source.AsIs:
	case report.Torn != "":
		s.flaw(r.unit, subject+report.Torn)
	case report.Open:
		s.suspect(r.unit, subject+"it is open for writing", r.Modified)
	}
	return nil
}

func (r *reading) copy(dir string) error {
	scratch := scratchFile(dir, r.Size)
	if scratch == nil {
		return nil
	}
	_, copyErr := io.CopyN(scratch, r.file, r.Size) // if the copy fails, the file itself is read
	if err := r.check(r.file); err != nil || copyErr != nil {
		_ = scratch.Close()
		return err
	}
	r.close()
	r.file, r.copied = scratch, true
	return nil
}

// check watches the open file, not its name, so a new version that is renamed into place does not disturb it.
func (r *reading) check(file *os.File) error {
	if r.copied {
		return nil
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() == r.Size && info.ModTime().UnixNano() == r.Modified:
	case r.appends && info.Size() > r.Size:
		r.grew.Store(true)
	default:
		return errChanged
	}
	return nil
}

// read fills data from that offset, and fails unless the file is still the one that was scanned.
func (s *snapshot) read(r *reading, data []byte, offset int64) (err error) {
	file := r.file
	if file == nil {
		if file, err = os.Open(s.source.locate(r.path())); err != nil {
			return err
		}
		defer file.Close()
	}
	if _, err = file.ReadAt(data, offset); errors.Is(err, io.EOF) {
		return errChanged
	}
	return cmp.Or(err, r.check(file))
}

func (r *reading) close() {
	if r.file != nil {
		_ = r.file.Close() // it was only read
		r.file = nil
	}
}

func (s *snapshot) close() {
	for _, r := range s.reads {
		r.close()
	}
}
