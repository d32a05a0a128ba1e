package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// passes is how often a save looks at a source that keeps changing.
const passes = 3

// Moment is when in a job's life a checkpoint is saved.
type Moment int

// The moments. After a job, every file is read again, whatever its size and times say.
const (
	DuringJob Moment = iota
	AfterFailure
	AfterSuccess
	// ByHand is for a folder about whose writer nothing is known.
	ByHand
)

// WriterOptions set a [Writer] up.
type WriterOptions struct {
	Origin Origin
	// Base, which may be nil, is the checkpoint that the source last held. Its files are the last good versions.
	Base *Manifest
	// Foreign, which may be nil, is what the source holds that is not to be saved.
	Foreign *Foreign
	// Keep is how many generations stay, besides each run's last. With 0, all do.
	Keep int
	// Resend sends again what the store has, in case that is damaged. A Base that has passed over others implies it.
	Resend bool
	// Confirm looks for Base's pieces in the store even if nothing has changed.
	Confirm bool
}

// Writer saves the checkpoints of one attempt, one at a time. It is for one goroutine.
type Writer struct {
	series
	options WriterOptions
	// last has the entries of the latest checkpoint, which is stored under base, and the numbers of the latest key used.
	last Manifest
	base label
	// reached has the entries of the latest checkpoint or of Base, whatever its name and whether or not its pieces are still there.
	reached []entry
	// confirmed is set once last's pieces have been seen in the store.
	confirmed bool
	labels    []label
	link      link
	pruner    pruner
	// copying is set once a file has changed while it was being sent.
	copying bool
	// training is set once one model has followed another. Until then tables and pictures may be the job's work.
	training bool
	// tried is the source as the last save found it, and glimpsed as Due last did.
	tried, glimpsed []entry
	// settles is when something that the last save held back can be taken, if it stays as it is. It is zero if there is no such thing.
	settles time.Time
}

// NewWriter returns a writer whose checkpoints come after all that the name has.
// It reads keys only, so that a damaged manifest does not bar a fresh start.
func NewWriter(ctx context.Context, store Store, options WriterOptions) (*Writer, error) {
	s := series{store, options.Origin.Name}
	labels, err := s.labels(ctx)
	if err != nil {
		return nil, err
	}
	w := &Writer{series: s, options: options, labels: labels, last: Manifest{Origin: options.Origin, Run: 1}, pruner: pruner{series: s}}
	own := 0
	for _, l := range labels {
		w.last.Run, w.last.Generation = l.run+1, max(w.last.Generation, l.generation)
		// A job's run keeps its number. Saves by hand share one number only until a job's run comes between them.
		if l.runID == keyPart(options.Origin.RunID) {
			own = l.run
		} else if options.Origin.Attempt == 0 {
			own = 0
		}
	}
	w.last.Run = cmp.Or(own, w.last.Run)
	if base := options.Base; base != nil && base.Name == s.name {
		w.last.entries, w.base, w.last.from = base.entries, base.label(), base.from
		w.options.Resend = options.Resend || len(base.Passed) > 0
		if base.Run != w.last.Run {
			w.last.from = base.label().String()
		}
	}
	if options.Base != nil {
		w.reached = options.Base.entries
	}
	w.options.Base = nil // so that its entries can be freed
	return w, nil
}

// Saved is the result of one save.
type Saved struct {
	// Manifest is nil if nothing was written, because nothing has changed or there is nothing whole to save.
	Manifest *Manifest
	// Progressed is set if Manifest holds job state that the checkpoint before it, or Base, lacks.
	// Logs, new times and the same bytes written again are no progress.
	Progressed bool
	LeftOut    []LeftOut
	// Empty is set if the source has no files at all.
	Empty bool
	// Sent counts the bytes of the pieces that went to the store.
	Sent int64
	// PruneErr is why older generations could not be removed. The save has succeeded all the same.
	PruneErr error
}

// Save writes a checkpoint of source. now is recorded in it, and progress may be nil.
// What is torn or keeps changing is no error: see Saved.LeftOut. After an error, another Save goes on from the pieces that arrived.
func (w *Writer) Save(ctx context.Context, source Source, moment Moment, now time.Time, progress Progress) (saved Saved, err error) {
	source, w.settles = w.view(source, moment), time.Time{}
	found, err := source.scan()
	if err != nil {
		return saved, err
	}
	if moment == DuringJob {
		w.tried = slices.Clone(found.entries)
	}
	saved.Empty = !slices.ContainsFunc(found.entries, func(e entry) bool { return e.Type != typeDir })
	if w.trustsStamps(moment) && len(found.temporary)+len(found.unreadable)+len(found.loops) == 0 && !w.differs(found.entries, moment, untouched) {
		return saved, nil
	}
	mark, err := w.markSaving(ctx, w.markName(source))
	if err != nil {
		return saved, err
	}
	defer mark.stopRenewing()
	u := &uploader{series: w.series, link: &w.link, coders: newCoderPool(), resend: w.options.Resend, seen: map[hash]bool{}}
	had := len(w.last.entries)
	entries, left, err := w.take(ctx, u, source, moment, found, progress)
	w.pruner.consider(u.seen)
	if err != nil {
		return saved, err // the mark stays, and so do the pieces, for the next try
	}
	saved.LeftOut, saved.Sent = left, u.sent.Load()
	evenIfUnchanged := moment == AfterSuccess || moment == ByHand && w.options.Resend || len(w.last.entries) < had
	if len(entries) > 0 && (evenIfUnchanged || w.differs(entries, moment, (*entry).same)) {
		if saved.Manifest, err = w.commit(ctx, entries, moment, now); err != nil {
			return saved, err
		}
		saved.Progressed, w.reached = progressed(w.reached, entries), entries
	} else if len(entries) == len(w.last.entries) && !w.differs(entries, AfterFailure, (*entry).same) {
		w.last.entries = entries // remember the new stamps, so that the files are not read again
	}
	mark.remove(ctx)
	if saved.Manifest != nil {
		saved.PruneErr = w.pruneAndList(ctx, mark.name)
	}
	return saved, nil
}

// view returns the source as this writer sees it at that moment.
func (w *Writer) view(source Source, moment Moment) Source {
	source.Dir, source.live = filepath.Clean(source.Dir), moment == DuringJob
	if store, isFolder := w.store.(dirStore); isFolder {
		source.store, _ = os.Stat(store.dir) // one that is not there yet is in no source
	}
	return w.options.Foreign.Exclude(source)
}

func (w *Writer) trustsStamps(moment Moment) bool {
	return moment == DuringJob || moment == ByHand && !w.options.Resend && !w.options.Confirm
}

// differs reports whether a checkpoint of after would be worth having beside the last.
// While a job runs, one that differs only in its logs, or in a trainer's tables and plots, is not: it would push a real generation out.
func (w *Writer) differs(after []entry, moment Moment, same func(a, b *entry) bool) bool {
	before := w.last.entries
	for _, lists := range [][2][]entry{{after, before}, {before, after}} {
		for i := range lists[0] {
			e := &lists[0][i]
			isProgressReport := w.training && (isJournal(e.path()) || isPicture(e.path()))
			canWait := e.Type == typeDir || isLog(e.path()) || isProgressReport
			if moment == DuringJob && canWait {
				continue
			}
			if other := find(lists[1], e.path()); other == nil || !same(e, other) {
				return true
			}
		}
	}
	return false
}

// take makes passes over the source until one has caught nothing in mid-change. Each builds on the one before.
func (w *Writer) take(ctx context.Context, u *uploader, source Source, moment Moment, found scan, progress Progress) (entries []entry, left []LeftOut, err error) {
	if err := w.confirm(ctx); err != nil {
		return nil, nil, err
	}
	entries = w.last.entries
	distrust := moment == ByHand && w.options.Resend
	for pass := 1; ; pass++ {
		thin := thinPacks(entries)
		reusable := func(e *entry) bool {
			trusted := pass > 1 || !distrust && (moment == DuringJob || moment == ByHand)
			return trusted && !slices.ContainsFunc(e.Extents, func(x extent) bool { return thin[x.Pack] })
		}
		s, err := newSnapshot(ctx, source, moment, found, entries, reusable)
		if err != nil {
			return nil, nil, err
		}
		if pass > 1 || !distrust {
			u.known = index(entries, thin)
		}
		if err = s.inspect(ctx, w.copying); err == nil {
			flaws := len(s.flaws)
			err = u.upload(ctx, s, progress)
			w.copying = w.copying || len(s.flaws) > flaws
		}
		s.close()
		if err != nil {
			return nil, nil, err
		}
		entries, left = s.assemble()
		if s.waiting.Load() {
			w.settles = found.at.Add(settleTime)
		}
		if pass == passes || !s.worthAnotherPass() {
			return entries, left, nil
		}
		if found, err = source.scan(); err != nil {
			return nil, nil, err
		}
	}
}

// thinPacks returns the packs of which less than a quarter is still in use. That part is packed anew, so that they can be pruned.
func thinPacks(entries []entry) map[hash]bool {
	unused := map[hash]int32{}
	for i := range entries {
		for _, x := range entries[i].Extents {
			if _, seen := unused[x.Pack]; !seen {
				unused[x.Pack] = x.PackSize / 4
			}
			unused[x.Pack] = max(unused[x.Pack]-x.Size, 0)
		}
	}
	thin := map[hash]bool{}
	for pack, short := range unused {
		thin[pack] = short > 0
	}
	return thin
}

func index(entries []entry, without map[hash]bool) map[hash]*extent {
	known := map[hash]*extent{}
	for i := range entries {
		for j := range entries[i].Extents {
			if x := &entries[i].Extents[j]; !without[x.Pack] {
				known[x.Hash] = x
			}
		}
	}
	return known
}

// confirm forgets the last good versions whose pieces have gone from the store.
// Pruning removes a manifest before its pieces, so after the first call it is enough to check that the manifest is still there.
func (w *Writer) confirm(ctx context.Context) error {
	if len(w.last.entries) == 0 {
		return nil
	}
	if w.confirmed {
		if there, err := w.has(ctx, w.manifestKey(w.base)); there || err != nil {
			return err
		}
	}
	pieces := slices.Collect(maps.Keys(w.last.pieces()))
	var missing sync.Map
	err := inParallel(ctx, len(pieces), func(ctx context.Context, i int, _ *buffer) error {
		there, err := w.has(ctx, w.pieceKey(pieces[i]))
		if !there {
			missing.Store(pieces[i], true)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A set that has lost a file is no last good version either.
	layout, broken := newLayout(Source{}, w.last.entries), map[set]bool{}
	lacking := func(e entry) bool {
		return slices.ContainsFunc(e.Extents, func(x extent) bool {
			piece, _ := x.piece()
			_, gone := missing.Load(piece)
			return gone
		})
	}
	for _, e := range w.last.entries {
		if lacking(e) {
			broken[layout.setOf(&e)] = true
		}
	}
	w.confirmed = true
	if len(broken) > 0 {
		delete(broken, set{})
		w.last.entries = slices.DeleteFunc(slices.Clone(w.last.entries), func(e entry) bool { return lacking(e) || broken[layout.setOf(&e)] })
	}
	return nil
}

func (w *Writer) commit(ctx context.Context, entries []entry, moment Moment, now time.Time) (*Manifest, error) {
	// A put that reports failure may have landed, so its key is not used again.
	w.last.Generation++
	for w.last.Attempt == 0 { // another save by hand may have overlapped this one
		if taken, _ := w.has(ctx, w.manifestKey(w.last.label())); !taken {
			break
		}
		w.last.Generation++
	}
	next := w.last
	next.Finished, next.Created = moment == AfterSuccess, now.UTC()
	next.setEntries(entries)
	data, err := next.encode()
	if err == nil {
		err = w.store.Put(ctx, w.manifestKey(next.label()), data)
	}
	if err != nil {
		return nil, err
	}
	w.training = w.training || hasSuccessor(w.last.entries, entries)
	w.last, w.base, w.confirmed = next, next.label(), true
	w.labels = append(w.labels, next.label())
	w.pruner.learn(&next)
	return &next, nil
}

// hasSuccessor reports whether before has a model, and after one that is not the same.
func hasSuccessor(before, after []entry) bool {
	return slices.ContainsFunc(before, func(e entry) bool { return e.isModel() }) && slices.ContainsFunc(after, func(e entry) bool {
		old := find(before, e.path())
		return e.isModel() && (old == nil || !e.same(old))
	})
}

// pruneAndList prunes, and stores the list for readers whose listing lags.
func (w *Writer) pruneAndList(ctx context.Context, own string) (err error) {
	if keep := w.options.Keep; keep > 0 && len(w.labels) > keep {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		var kept []label
		if _, kept, err = w.pruner.prune(ctx, PruneOptions{Keep: keep}, w.labels, own); kept != nil {
			w.labels = kept
		}
	}
	return errors.Join(err, w.announce(ctx, w.labels))
}

// Due reports whether the source has something new that held still since Due was last called, or that has now settled, and no model's file that did not.
// It reads no file.
func (w *Writer) Due(source Source) bool {
	found, _ := w.view(source, DuringJob).scan() // Save reports this error
	before, due := w.glimpsed, !w.settles.IsZero() && !found.at.Before(w.settles)
	w.glimpsed = found.entries
	if w.tried == nil {
		w.tried = w.last.entries
	}
	layout := newLayout(source, found.entries)
	for i := range found.entries {
		e := &found.entries[i]
		if e.Type == typeDir || isJournal(e.path()) || untouched(e, find(w.tried, e.path())) {
			continue
		}
		if untouched(e, find(before, e.path())) {
			due = true
		} else if e.isModel() || layout.setOf(e).dir != "" {
			return false
		}
	}
	return due
}
