package agent

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// OutputName is the checkpoint name under which results that nobody collected are stored.
func OutputName(name string) string { return name + ".output" }

// fileEndings tell one file from a folder before either exists.
var fileEndings = strings.Fields(`.pt .pth .ckpt .safetensors .bin .h5 .hdf5 .keras .pkl .pickle .joblib .npz .npy .msgpack .onnx .gguf
	.pdparams .ubj .cbm .mat .tar .gz .zip .json .jsonl .csv .txt .dat .db .sqlite`)

// CheckpointSource reads a --checkpoint value: a glob, one file, or a folder. Its Dir is still relative.
func CheckpointSource(value string) checkpoint.Source {
	dir, pattern := doublestar.SplitPattern(value)
	if strings.ContainsAny(pattern, "*?[{") || slices.Contains(fileEndings, path.Ext(value)) {
		return checkpoint.Source{Dir: dir, Pattern: pattern}
	}
	return checkpoint.Source{Dir: value}
}

// resolve makes a user's path absolute on the GPU machine, whatever system asks.
func resolve(home, base, name string) string {
	if rest, ok := strings.CutPrefix(name+"/", "~/"); ok {
		return path.Join(home, rest)
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(base, name)
}

// sourceAt returns what a user's path stands for on this machine now.
func (a *agent) sourceAt(value string) checkpoint.Source {
	source := CheckpointSource(value)
	source.Dir = resolve(a.Home, a.spec.Dir, source.Dir)
	if info, err := os.Stat(source.Dir); err == nil && !info.IsDir() && source.Pattern == "" {
		return checkpoint.Source{Dir: filepath.Dir(source.Dir), Pattern: filepath.Base(source.Dir)}
	}
	return source
}

// prepareFiles proves the store, and brings the data, the checkpoint and the earlier results from it.
// It returns what the job should resume from, if anything.
func (a *agent) prepareFiles(ctx context.Context) (resumeFrom string, err error) {
	if a.store != nil {
		if err := a.proveStore(ctx); err != nil {
			return "", msg.StoreUnusableThere.With("store", a.spec.Store.URL, "detail", err)
		}
	}
	if err := a.fetchData(ctx); err != nil {
		return "", err
	}
	if err := a.noteBaseline(); err != nil {
		return "", err
	}
	if a.spec.Checkpoint != "" {
		source := a.sourceAt(a.spec.Checkpoint)
		if err := RefuseStoreInside(source, a.storeDir()); err != nil {
			return "", err
		}
		if resumeFrom, err = a.restore(ctx, source); err != nil {
			return "", err
		}
	}
	return resumeFrom, a.restoreResults(ctx)
}

func (a *agent) proveStore(ctx context.Context) error {
	// Made on the machine's own disk, the folder would pass for one that outlives it.
	if OnSharedDisk(a.storeDir(), a.spec.SharedDir) {
		if _, err := os.Stat(a.spec.SharedDir); err != nil {
			return fmt.Errorf("the shared disk is not mounted: %w", err)
		}
	}
	return checkpoint.Probe(ctx, a.store)
}

// OnSharedDisk reports whether dir is in a market's shared folder, which is empty if it has none.
func OnSharedDisk(dir, shared string) bool {
	return shared != "" && strings.HasPrefix(path.Clean(dir)+"/", shared+"/")
}

func (a *agent) storeDir() string {
	if a.store == nil {
		return ""
	}
	return a.spec.Store.Dir()
}

// RefuseStoreInside keeps a folder store, if dir names one, from being saved into itself.
func RefuseStoreInside(source checkpoint.Source, dir string) error {
	if inner, err := filepath.Rel(source.Dir, dir); dir != "" && source.Pattern == "" && err == nil && filepath.IsLocal(inner) {
		return msg.StoreInside.With("store", dir, "path", source.Dir)
	}
	return nil
}

// fetchData brings what the controller has put in the store, unless an earlier start on this machine has.
func (a *agent) fetchData(ctx context.Context) error {
	mark := a.folder.path("data-fetched")
	if len(a.spec.Data) == 0 || exists(mark) {
		return nil
	}
	for _, data := range a.spec.Data {
		m, err := checkpoint.Find(ctx, a.store, data.Name, data.Generation)
		var restored checkpoint.Restored
		if err == nil {
			options := checkpoint.RestoreOptions{Progress: a.progress(data.Source, true)}
			restored, err = checkpoint.Restore(ctx, a.store, m, resolve(a.Home, a.spec.Dir, data.Dest), options)
		}
		if err != nil {
			return msg.DataNotFetched.With("path", data.Source, "detail", err)
		}
		a.notice(msg.DataFetched.With("path", data.Source, "files", m.Files, "size", event.Bytes(m.Bytes)))
		if restored.Aside != "" {
			a.notice(SetAside(restored.Aside, restored.Displaced))
		}
	}
	return create(mark)
}

// clearForOtherStart is for --fresh and --from. It moves an earlier run's checkpoint folder away, where the job neither finds nor overwrites it.
func (a *agent) clearForOtherStart(source checkpoint.Source) error {
	holdsJob := strings.HasPrefix(a.spec.Dir+"/", strings.TrimSuffix(source.Dir, "/")+"/")
	other := a.spec.Resume.Fresh || a.spec.Resume.FromName != "" && a.store != nil
	if !other || source.Pattern != "" || holdsJob || !hasEntries(source.Dir) {
		return nil
	}
	aside := a.earlierRunsFolder(source)
	if err := os.Rename(source.Dir, aside); err != nil {
		return err
	}
	a.notice(msg.FilesSetAside.With("dir", aside))
	return nil
}

// earlierRunsFolder is where clearForOtherStart puts the checkpoint folder.
func (a *agent) earlierRunsFolder(source checkpoint.Source) string {
	return source.Dir + ".before-" + a.spec.Origin.RunID
}

// restore leaves the run with whole checkpoints only, and returns the one that the job is to go on from, if any.
func (a *agent) restore(ctx context.Context, source checkpoint.Source) (resumeFrom string, err error) {
	var m *checkpoint.Manifest
	if a.store != nil {
		m, err = a.spec.Resume.Choose(ctx, a.store, a.spec.Origin)
		if err != nil {
			return "", err
		}
	}
	record, err := a.takeOver(source, m)
	if err != nil {
		return "", err
	}
	torn, aside, err := checkpoint.SetAsideTorn(ctx, record.Foreign.Exclude(source))
	if err != nil {
		return "", err
	}
	if len(torn) > 0 {
		a.warn(msg.TornSetAside.With("dir", aside, "files", describe(torn)))
	}
	if m != nil {
		m, err = a.bringBack(ctx, m, source.Dir)
		if err != nil {
			return "", err
		}
		record.Foreign.Adopt(m)
	}
	if err := record.write(a.recordPath(a.spec.Origin.Name, source)); err != nil {
		return "", err
	}
	if a.store != nil {
		a.writer, err = checkpoint.NewWriter(ctx, a.store, checkpoint.WriterOptions{Origin: a.spec.Origin, Base: m, Foreign: record.Foreign, Keep: a.spec.Generations})
		if err != nil {
			return "", err
		}
	}
	resumeFrom, err = checkpoint.Newest(record.Foreign.Exclude(source))
	if err != nil {
		return "", err
	}
	if m == nil && len(torn) > 0 && resumeFrom == filepath.Clean(source.Dir) {
		resumeFrom = "" // the first checkpoint was never finished, and what lay beside it is none
	}
	return resumeFrom, a.dealWithForeign(record.Foreign, source, resumeFrom)
}

// dealWithForeign moves away the checkpoints that a script would take for newer than the run's own.
// While the run has none, they stay, since the script may be meant to start from one.
func (a *agent) dealWithForeign(foreign *checkpoint.Foreign, source checkpoint.Source, resumeFrom string) error {
	if resumeFrom == "" {
		names, err := foreign.States(source)
		if len(names) > 0 {
			a.notice(msg.ForeignCheckpoints.With("path", a.spec.Checkpoint, "names", msg.Few(names)))
		}
		return err
	}
	names, aside, err := foreign.SetAsideRivals(source, resumeFrom)
	if len(names) > 0 {
		a.warn(msg.ForeignSetAside.With("names", msg.Few(names), "dir", aside))
	}
	return err
}

func (a *agent) bringBack(ctx context.Context, m *checkpoint.Manifest, dir string) (*checkpoint.Manifest, error) {
	restored, err := checkpoint.Restore(ctx, a.store, m, dir, checkpoint.RestoreOptions{FallBack: true, Backdate: true, Progress: a.progress(a.spec.Checkpoint, true)})
	if err != nil {
		return nil, msg.RestoreFailed.With("name", m.Name, "detail", err)
	}
	for _, damage := range restored.Manifest.Passed {
		warning := &event.Warning{Message: FellBack(damage, restored.Manifest)}
		a.announce(&a.background, warning, warning)
	}
	a.notice(Restored(restored.Manifest, dir))
	if restored.Aside != "" {
		a.notice(SetAside(restored.Aside, restored.Displaced))
	}
	return restored.Manifest, nil
}

// Restored words a restore.
func Restored(m *checkpoint.Manifest, dir string) *msg.Message {
	return msg.Restored.With("generation", m.Generation, "run", m.RunID, "files", m.Files, "size", event.Bytes(m.Bytes), "dir", dir)
}

// FellBack words the use of one checkpoint for another that is damaged.
func FellBack(damage *checkpoint.Damage, used *checkpoint.Manifest) *msg.Message {
	return msg.FellBack.With("damaged", damage.Generation, "detail", damage.Detail, "generation", used.Generation, "time", used.Created.Local())
}
