package attempt

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
)

// This file brings a path in the job's folder home from the store, which may have it among the checkpoints, the results or both.

// StoredCopy is what the store has of a path.
type StoredCopy struct {
	// parts have their entries named relative to the path. If it is one file, that has its own name, which file is set to.
	parts []*checkpoint.Manifest
	file  string
	// Complete is set if the machine's disk has nothing newer, and nothing more.
	Complete bool
	// Saved is when the copy was made.
	Saved time.Time
}

// storedTree is the latest save of a folder on the machine.
type storedTree struct {
	*checkpoint.Manifest
	dir string
	// covers is set if this save would include all of the wanted path. final is set if no better save is to be expected.
	covers, final bool
}

// FindStored returns no parts if the store has nothing of that path.
func (r *Results) FindStored(ctx context.Context, wanted string) (found StoredCopy, err error) {
	a := r.run.LastWorked()
	if a == nil {
		return found, nil
	}
	absolute := func(name string) string {
		if !path.IsAbs(name) && !strings.HasPrefix(name, "~") {
			return path.Join(a.Dir, name)
		}
		return name
	}
	trees, err := r.storedTrees(ctx, absolute, absolute(wanted))
	covered := false
	for _, tree := range trees {
		part, file, whole := tree.part(absolute(wanted))
		if part.Files == 0 {
			continue
		}
		found.parts, found.file, found.Saved = append(found.parts, part), file, tree.Created
		covered = covered || tree.covers || file != ""
		found.Complete = whole && tree.final && (found.Complete || len(found.parts) == 1)
	}
	// The results leave out what the checkpoints have, so they may cover a path of which they have no file.
	for _, tree := range trees {
		covered = covered || tree.covers && tree.final
	}
	found.Complete = found.Complete && covered
	return found, err
}

func (r *Results) storedTrees(ctx context.Context, absolute func(string) string, wanted string) (trees []storedTree, err error) {
	store, err := r.storage.Reachable()
	if store == nil {
		return nil, err
	}
	a := r.run.LastWorked()
	latest := func(name string) *checkpoint.Manifest {
		m, failure := checkpoint.Latest(ctx, store, name, r.run.ID)
		if !errors.Is(failure, checkpoint.ErrNotFound) {
			err = cmp.Or(err, failure)
		}
		return cmp.Or(m, &checkpoint.Manifest{})
	}
	outputSaved := a.Result != nil && a.Result.OutputSaved
	if r.run.Job.Checkpoint != "" {
		source := protocol.CheckpointSource(r.run.Job.Checkpoint)
		tree := storedTree{Manifest: latest(r.run.Name), dir: absolute(source.Dir)}
		rest, inside := protocol.Below(tree.dir, wanted)
		tree.covers = inside && (source.Pattern == "" || rest == ".") && (r.run.Job.Output == "" || wanted != absolute(r.run.Job.Output) || source.Pattern == "")
		// Of a job that still runs, the last whole checkpoint is better than what it is writing.
		running := r.run.LeaseOf(a) == r.run.Live() && a.Result == nil && !r.run.Live().Off()
		tree.final = running && tree.covers || a.Result != nil && a.Result.Saved()
		trees = append(trees, tree)
	}
	if r.run.Job.Output != "" {
		m := latest(protocol.OutputName(r.run.Name))
		tree := storedTree{Manifest: m, dir: protocol.StoredAt(m, absolute(r.run.Job.Output))}
		_, tree.covers = protocol.Below(absolute(r.run.Job.Output), wanted)
		// The first release stored results once, after the job, and marked them as finished.
		tree.final = outputSaved || m.Finished && m.Attempt == a.Number
		trees = append(trees, tree)
	}
	return trees, err
}

// part returns the tree's entries at or below a path. file is the path's name if it is a single file.
// whole is false if a link among the entries had to be left out with what it points to.
func (t storedTree) part(wanted string) (part *checkpoint.Manifest, file string, whole bool) {
	name := path.Base(wanted)
	for e := range t.Entries() { // if the wanted path is a link, as last.ckpt often is, take its target
		if path.Join(t.dir, e.Path) == wanted && e.Target != "" && !transfer.LeadsOut(e.Path, e.Target) {
			wanted = path.Join(t.dir, path.Dir(e.Path), e.Target)
			break
		}
	}
	whole = true
	part = t.Select(func(e checkpoint.Entry) (string, bool) {
		rest, inside := protocol.Below(wanted, path.Join(t.dir, e.Path))
		switch {
		case !inside, rest == "." && e.IsDir:
			return "", false
		case e.Target != "" && (rest == "." || transfer.LeadsOut(rest, e.Target)):
			// A link that leads out of the whole tree was dangling when it was saved, so nothing is missing.
			// The exception is a save by the first release, which is marked as finished.
			whole = whole && transfer.LeadsOut(e.Path, e.Target) && !t.Finished
			return "", false
		case rest == ".":
			file = name
			return name, true
		}
		return rest, true
	})
	return part, file, whole
}

// Restore puts a copy into the folder to, and says so.
func (r *Results) Restore(ctx context.Context, found StoredCopy, to string) error {
	store, err := r.storage.Reachable()
	if err != nil {
		return err
	}
	download := r.download("", "", to)
	dir := to
	if found.file != "" {
		dir = download.FolderFor(found.file)
	}
	got, seen := transfer.Received{Dir: dir}, map[string]bool{}
	options := checkpoint.RestoreOptions{Progress: r.log.Download(filepath.Base(to))}
	var edited []*checkpoint.Manifest
	for _, part := range found.parts {
		isEdited := func(e checkpoint.Entry) bool { return !e.IsDir && download.Edited(filepath.Join(dir, e.Path)) }
		edited = append(edited, part.Select(func(e checkpoint.Entry) (string, bool) { return e.Path, !seen[e.Path] && isEdited(e) }))
		part = part.Select(func(e checkpoint.Entry) (string, bool) {
			first := !seen[e.Path]
			seen[e.Path] = true
			return e.Path, first && !isEdited(e)
		})
		restored, err := checkpoint.Restore(ctx, store, part, dir, options)
		if err != nil {
			return err
		}
		got.Files, got.Bytes = got.Files+part.Files, got.Bytes+part.Bytes
		if len(restored.Displaced) > 0 {
			r.log.Notice(protocol.SetAside(restored.Aside, restored.Displaced))
			r.noteReplaced(transfer.Received{Dir: dir, Displaced: restored.Displaced})
		}
	}
	for _, part := range edited {
		if err := r.divert(ctx, store, part, &got); err != nil {
			return err
		}
	}
	return r.sayReceived(got, to, true)
}

// divert restores the machine's versions of files that the user has edited into a folder beside them.
func (r *Results) divert(ctx context.Context, store checkpoint.Store, part *checkpoint.Manifest, got *transfer.Received) (err error) {
	if part.Files == 0 {
		return nil
	}
	if got.Aside == "" {
		if got.Aside, err = os.MkdirTemp(got.Dir, staging.Prefix+"replaced-"); err != nil {
			return err
		}
	}
	for e := range part.Entries() {
		got.Diverted = append(got.Diverted, e.Path)
	}
	got.Files, got.Bytes = got.Files+part.Files, got.Bytes+part.Bytes
	_, err = checkpoint.Restore(ctx, store, part, got.Aside, checkpoint.RestoreOptions{})
	return err
}

// Exists reports whether the store has anything of the path.
func (s StoredCopy) Exists() bool { return len(s.parts) > 0 }
