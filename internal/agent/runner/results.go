package runner

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// The job's --output is saved beside its checkpoints, under a name of its own, and restored with them.
// Files that are also in the checkpoints are stored only there.

// resultGenerations leaves one to fall back on.
const resultGenerations = 2

// outputs saves and restores the job's results.
type outputs struct {
	*attempt
	results *results // nil without --output
}

// results is the job's --output on this machine.
type results struct {
	protocol.Baseline
	// stored is the run's latest save of it before this agent's first, or nil.
	stored *checkpoint.Manifest
	// writer is made at the first save of each attempt. In a queue, one agent has several.
	writer        *checkpoint.Writer
	writerAttempt int
}

// noteBaseline records what is in the output before the job, and before anything is restored, unless an earlier attempt has.
func (o *outputs) noteBaseline() (err error) {
	if o.spec.Output == "" || o.results != nil {
		return nil
	}
	output := protocol.Resolve(o.Home, o.spec.Dir, o.spec.Output)
	base, found := protocol.ReadBaseline(o.folder.Root(), o.spec.Origin.RunID, output)
	if !found {
		_, holdsJob := protocol.Below(output, o.spec.Dir)
		base = protocol.Baseline{Path: output, Selection: transfer.Selection{NoTools: holdsJob, Except: []string{o.folder.Root(), filepath.Join(o.Home, ".cache")}}}
		for _, dir := range []string{o.spec.CacheDir, o.storeDir(), o.earlierRunsFolder(o.sourceAt(o.spec.Checkpoint))} {
			if dir != "" {
				base.Selection.Except = append(base.Selection.Except, dir)
			}
		}
		base.Selection.Before, err = transfer.TakeInventory(output, base.Selection)
		if err != nil {
			return err
		}
	}
	o.results = &results{Baseline: base}
	return nil
}

// restoreResults brings back what the job wrote on its earlier machines.
func (o *outputs) restoreResults(ctx context.Context) error {
	r := o.results
	if r == nil || r.Attempt == o.spec.Origin.Attempt {
		return nil
	}
	m, err := o.earlierResults(ctx)
	if err == nil && m != nil {
		err = o.bringResultsBack(ctx, m)
	}
	if err != nil {
		return msg.RestoreFailed.With("name", protocol.OutputName(o.spec.Origin.Name), "detail", err)
	}
	r.Attempt = o.spec.Origin.Attempt
	// Without this record more files are brought home, never fewer.
	if err := r.Write(o.folder.Root(), o.spec.Origin.RunID); err != nil {
		o.log.Error("cannot record what the output held before the job", "error", err)
	}
	return nil
}

// earlierResults returns this run's latest results, or else those of the unfinished run that it carries on, or nil.
func (o *outputs) earlierResults(ctx context.Context) (*checkpoint.Manifest, error) {
	if o.store == nil {
		return nil, nil // without a store they stay where they are
	}
	origin := o.spec.Origin
	m, err := checkpoint.Latest(ctx, o.store, protocol.OutputName(origin.Name), origin.RunID)
	if errors.Is(err, checkpoint.ErrNotFound) && o.spec.Checkpoint != "" {
		from, _ := o.spec.Resume.Choose(ctx, o.store, origin)
		if from != nil && from.Name == origin.Name { // any error was reported when the checkpoint was restored
			m, err = checkpoint.Latest(ctx, o.store, protocol.OutputName(origin.Name), from.RunID)
		}
	}
	if errors.Is(err, checkpoint.ErrNotFound) {
		return nil, nil // the job has written none yet
	}
	return m, err
}

func (o *outputs) bringResultsBack(ctx context.Context, m *checkpoint.Manifest) error {
	r, own := o.results, m.RunID == o.spec.Origin.RunID
	dir := protocol.StoredAt(m, r.Path)
	if own {
		r.stored = m
	}
	if own && m.Attempt <= r.Attempt { // this disk is where they came from
		return nil
	}
	// Another run's files replace nothing: the user may have sent newer ones since.
	part := m.Select(func(e checkpoint.Entry) (string, bool) {
		r.Selection.Before.Forget(e.Path)
		_, err := os.Lstat(filepath.Join(dir, e.Path))
		return e.Path, own || err != nil
	})
	if part.Files == 0 {
		return nil
	}
	restored, err := checkpoint.Restore(ctx, o.store, part, dir, checkpoint.RestoreOptions{FallBack: own, Progress: o.progress(o.spec.Output, true)})
	if err != nil {
		return err
	}
	o.events.Notice(msg.ResultsRestored.With("dir", r.Path, "files", restored.Manifest.Files, "size", event.Bytes(restored.Manifest.Bytes)))
	if restored.Aside != "" {
		o.events.Notice(protocol.SetAside(restored.Aside, restored.Displaced))
	}
	return nil
}

// savesResults reports whether there are results, and a store for them that does not go with the machine.
func (o *outputs) savesResults() bool {
	outlivesMachine := o.storeDir() == "" || protocol.OnSharedDisk(o.storeDir(), o.spec.SharedDir)
	return o.results != nil && o.store != nil && outlivesMachine
}

// inCheckpoints returns a test of whether a file is one that the checkpoints have.
func (o *outputs) inCheckpoints() func(file string) bool {
	source := o.sourceAt(o.spec.Checkpoint)
	return func(file string) bool {
		name, inside := protocol.Below(source.Dir, file)
		return o.spec.Checkpoint != "" && inside && (source.Pattern == "" || protocol.Matches(source.Pattern, name))
	}
}

// list returns the job's results as they are now, and as a source without the files that skip names.
// The bundle is nil if the job has not made its output yet.
func (r *results) list(skip func(file string) bool) (*transfer.Bundle, checkpoint.Source, error) {
	source := checkpoint.Source{Dir: r.Path, AsIs: true}
	bundle, err := transfer.Results(r.Path, r.Selection)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, source, nil
	} else if err != nil {
		return nil, source, err
	}
	if bundle.Single() {
		source.Dir, source.Pattern = path.Dir(r.Path), path.Base(r.Path)
	}
	dir := source.Dir
	source.Skip = func(name string, _ fs.FileInfo) bool { return !bundle.Has(name) || skip(path.Join(dir, name)) }
	return bundle, source, nil
}

// resultsAreDue reports whether the job has written results that have held still since the last call.
func (o *outputs) resultsAreDue(ctx context.Context) bool {
	if !o.savesResults() {
		return false
	}
	bundle, source, _ := o.results.list(o.inCheckpoints()) // the next save reports the trouble
	if bundle == nil || bundle.Files == 0 {
		return false
	}
	err := o.openResults(ctx, bundle)
	return err == nil && o.results.writer.Due(source)
}

func (o *outputs) openResults(ctx context.Context, bundle *transfer.Bundle) (err error) {
	r, origin := o.results, o.spec.Origin
	if r.writer != nil && r.writerAttempt == origin.Attempt {
		return nil
	}
	origin.Name = protocol.OutputName(origin.Name)
	if bundle.Single() {
		origin.Command = protocol.SingleFile
	}
	r.writerAttempt = origin.Attempt
	r.writer, err = checkpoint.NewWriter(ctx, o.store, checkpoint.WriterOptions{Origin: origin, Base: r.stored, Keep: resultGenerations})
	return err
}

// storeResults saves the results but for the files that skip names. It returns how many there are, and an error unless all went in.
func (o *outputs) storeResults(ctx context.Context, moment checkpoint.Moment, skip func(file string) bool) (files int, err error) {
	bundle, source, err := o.results.list(skip)
	if err != nil || bundle == nil || bundle.Files+len(bundle.Missing) == 0 {
		return 0, err
	}
	if err := o.openResults(ctx, bundle); err != nil {
		return bundle.Files, err
	}
	var progress checkpoint.Progress
	if moment == checkpoint.AfterFailure {
		progress = o.progress(o.spec.Output, false)
	}
	saved, err := o.results.writer.Save(ctx, source, moment, o.Now(), progress)
	for _, missing := range bundle.Missing {
		saved.LeftOut = append(saved.LeftOut, checkpoint.LeftOut{Path: missing.Name, Why: missing.Why})
	}
	if err == nil && len(saved.LeftOut) > 0 {
		err = protocol.NotSaved(saved.LeftOut)
	}
	return bundle.Files, err
}

// saveResults saves the results of a job that runs, and notes in the store whether it has all of them.
func (o *outputs) saveResults(ctx context.Context) error {
	if !o.savesResults() {
		return nil
	}
	// Unlike a checkpoint, results are worth a generation even if only a log or a table has changed.
	_, err := o.storeResults(ctx, checkpoint.ByHand, o.inCheckpoints())
	o.noteSaves(ctx, protocol.Saves{Progress: o.saves.Progress, Output: err == nil})
	return err
}

// saveLastResults reports whether the job has left results, and the store has them all. checkpointed says that of its last checkpoint.
func (o *outputs) saveLastResults(ctx context.Context, checkpointed bool) bool {
	if !o.savesResults() || o.givenUp(ctx) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	skip := o.inCheckpoints()
	if !checkpointed {
		skip = skipNothing
	}
	// AfterFailure has every file read again, and does not mark the generation as finished. Only the job's result can say that it is complete.
	files, err := o.storeResults(ctx, checkpoint.AfterFailure, skip)
	if err != nil && ctx.Err() == nil {
		o.events.Warn(msg.ResultsNotSaved.With("path", o.spec.Output, "detail", err))
	}
	o.noteSaves(ctx, protocol.Saves{Progress: o.saves.Progress, Output: err == nil})
	return err == nil && files > 0
}

// storeAllResults is for results that nobody is there to collect. It makes them complete under their own name,
// so that any computer can restore them from it, and reports whether it could.
func (o *outputs) storeAllResults(ctx context.Context) bool {
	if o.results == nil || o.store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	files, err := o.storeResults(ctx, checkpoint.ByHand, skipNothing)
	return err == nil && files > 0
}

func skipNothing(string) bool { return false }
