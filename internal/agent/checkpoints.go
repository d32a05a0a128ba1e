package agent

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// lastSaveTime bounds each save that delays the end of the bill.
	lastSaveTime  = time.Hour
	lastSaveTries = 3
)

// OutputName is the checkpoint name under which results that nobody collected are stored.
func OutputName(name string) string { return name + ".output" }

var weightFiles = []string{".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".h5", ".keras", ".pkl", ".npz", ".tar", ".json"}

// CheckpointSource reads a --checkpoint value: a glob, one file, or a folder. Its Dir is still relative.
func CheckpointSource(value string) checkpoint.Source {
	dir, pattern := doublestar.SplitPattern(value)
	if strings.ContainsAny(pattern, "*?[{") || slices.Contains(weightFiles, path.Ext(value)) {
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

// prepareCheckpoints proves the store and restores from it. It returns what the job should resume from, if anything.
func (a *agent) prepareCheckpoints(ctx context.Context) (resumeFrom string, err error) {
	if a.store != nil {
		if err := checkpoint.Probe(ctx, a.store); err != nil {
			return "", msg.StoreUnusableThere.With("store", a.spec.Store.URL, "detail", err)
		}
	}
	if a.spec.Checkpoint == "" {
		return "", nil
	}

	source := a.sourceAt(a.spec.Checkpoint)
	if err := a.clearForFreshStart(source); err != nil {
		return "", err
	}
	if err := os.MkdirAll(source.Dir, 0o755); err != nil {
		return "", err
	}
	filled := hasEntries(source.Dir)
	resumes, again := a.spec.Resume.Expected && filled, a.spec.Resume.Again && filled
	if a.store != nil {
		if resumes, err = a.restore(ctx, source.Dir); err != nil {
			return "", err
		}
	}
	switch file := filepath.Join(source.Dir, source.Pattern); {
	case !resumes && !again:
		return "", nil
	case exists(file):
		return file, nil
	}
	return source.Dir, nil
}

// clearForFreshStart moves an earlier run's checkpoint folder away, where the job neither finds nor overwrites it.
func (a *agent) clearForFreshStart(source checkpoint.Source) error {
	holdsJob := strings.HasPrefix(a.spec.Dir+"/", strings.TrimSuffix(source.Dir, "/")+"/")
	if !a.spec.Resume.Fresh || a.spec.Resume.Again || source.Pattern != "" || holdsJob || !hasEntries(source.Dir) {
		return nil
	}
	aside := source.Dir + ".before-" + a.spec.Origin.RunID
	if err := os.Rename(source.Dir, aside); err != nil {
		return err
	}
	a.notice(msg.FilesSetAside.With("dir", aside))
	return nil
}

func (a *agent) restore(ctx context.Context, dir string) (restored bool, err error) {
	m, err := a.spec.Resume.Choose(ctx, a.store, a.spec.Origin)
	if err != nil {
		return false, err
	}
	if m != nil {
		aside, err := checkpoint.Restore(ctx, a.store, m, dir)
		if err != nil {
			return false, msg.RestoreFailed.With("name", m.Name, "detail", err)
		}
		files, size := m.Size()
		a.notice(msg.Restored.With("sequence", m.Sequence, "run", m.RunID, "files", files, "size", event.Bytes(size), "dir", dir))
		if aside != "" {
			a.notice(msg.FilesSetAside.With("dir", aside))
		}
	}
	a.writer, err = checkpoint.NewWriter(ctx, a.store, a.spec.Origin, m)
	return m != nil, err
}

// savePeriodically returns when the context ends. Word on now brings the next save forward.
func (a *agent) savePeriodically(ctx context.Context, now <-chan struct{}) {
	for a.writer != nil {
		select {
		case <-ctx.Done():
			return
		case <-now:
		case <-time.After(a.spec.Every):
		}
		if err := a.save(ctx, checkpoint.DuringJob); err != nil && ctx.Err() == nil {
			a.warn(msg.CheckpointFailed.With("detail", err))
		}
	}
}

// saveLast saves what the job left.
func (a *agent) saveLast(ctx context.Context, moment checkpoint.Moment) (err error) {
	if a.writer == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	for try := 1; ; try++ {
		if err = a.save(ctx, moment); err == nil || try == lastSaveTries || clock.Sleep(ctx, time.Duration(try)*5*time.Second) != nil {
			return err
		}
	}
}

func (a *agent) save(ctx context.Context, moment checkpoint.Moment) error {
	if a.givenUp(ctx) {
		return msg.MovedOn.With("instance", a.spec.Instance)
	}
	saved, err := a.writer.Save(ctx, a.sourceAt(a.spec.Checkpoint), moment, a.Now())
	if len(saved.Busy) > 0 {
		a.warn(msg.FilesBusy.With("files", saved.Busy[:min(len(saved.Busy), 5)]))
	}
	if m := saved.Manifest; m != nil {
		files, size := m.Size()
		a.emit(&event.Checkpoint{Sequence: m.Sequence, Files: files, Bytes: size, Final: moment != checkpoint.DuringJob})
	} else if err == nil && moment == checkpoint.AfterSuccess {
		a.warn(msg.NoCheckpointFiles.With("path", a.spec.Checkpoint))
	}
	return err
}

// storeOutput puts results that nobody is there to collect somewhere safer, and reports whether it could.
func (a *agent) storeOutput(ctx context.Context) bool {
	if a.store == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, lastSaveTime)
	defer cancel()
	origin := a.spec.Origin
	origin.Name = OutputName(origin.Name)
	writer, err := checkpoint.NewWriter(ctx, a.store, origin, nil)
	if err != nil {
		return false
	}
	saved, _ := writer.Save(ctx, a.sourceAt(a.spec.Output), checkpoint.AfterSuccess, a.Now()) // then they are on the disk
	return saved.Manifest != nil
}
