package runner

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// restorer brings the data and the checkpoint that the job starts from.
type restorer struct {
	*attempt
	saver *saver
}

// clearForOtherStart is for --fresh and --from. It moves an earlier run's checkpoint folder away, where the job neither finds nor overwrites it.
func (r *restorer) clearForOtherStart(source checkpoint.Source) error {
	holdsJob := strings.HasPrefix(r.spec.Dir+"/", strings.TrimSuffix(source.Dir, "/")+"/")
	other := r.spec.Resume.Fresh || r.spec.Resume.FromName != "" && r.store != nil
	if !other || source.Pattern != "" || holdsJob || !hasEntries(source.Dir) {
		return nil
	}
	aside := r.earlierRunsFolder(source)
	if err := os.Rename(source.Dir, aside); err != nil {
		return err
	}
	r.events.Notice(msg.FilesSetAside.With("dir", aside))
	return nil
}

// earlierRunsFolder is where clearForOtherStart puts the checkpoint folder.
func (a *attempt) earlierRunsFolder(source checkpoint.Source) string {
	return source.Dir + ".before-" + a.spec.Origin.RunID
}

// restore leaves the run with whole checkpoints only, and returns the one that the job is to go on from, if any.
func (r *restorer) restore(ctx context.Context, source checkpoint.Source) (resumeFrom string, err error) {
	var m *checkpoint.Manifest
	if r.store != nil {
		m, err = r.spec.Resume.Choose(ctx, r.store, r.spec.Origin)
		if err != nil {
			return "", err
		}
	}
	record, err := r.takeOver(source, m)
	if err != nil {
		return "", err
	}
	torn, aside, err := checkpoint.SetAsideTorn(ctx, record.Foreign.Exclude(source))
	if err != nil {
		return "", err
	}
	if len(torn) > 0 {
		r.events.Warn(msg.TornSetAside.With("dir", aside, "files", protocol.DescribeLeftOut(torn)))
	}
	if m != nil {
		m, err = r.bringBack(ctx, m, source.Dir)
		if err != nil {
			return "", err
		}
		record.Foreign.Adopt(m)
	}
	if err := record.write(r.recordPath(r.spec.Origin.Name, source)); err != nil {
		return "", err
	}
	if r.store != nil {
		err = r.saver.openWriter(ctx, m, record.Foreign)
		if err != nil {
			return "", err
		}
	}
	resumeFrom, err = checkpoint.Newest(record.Foreign.Exclude(source))
	if err != nil {
		return "", err
	}
	if m == nil && len(torn) > 0 && resumeFrom == filepath.Clean(source.Dir) {
		resumeFrom = "" // the first checkpoint was never finished, and the files beside it are nothing to resume from
	}
	return resumeFrom, r.dealWithForeign(record.Foreign, source, resumeFrom)
}

// dealWithForeign moves away the checkpoints that a script would take for newer than the run's own.
// While the run has none, they stay, since the script may be meant to start from one.
func (r *restorer) dealWithForeign(foreign *checkpoint.Foreign, source checkpoint.Source, resumeFrom string) error {
	if resumeFrom == "" {
		names, err := foreign.States(source)
		if len(names) > 0 {
			r.events.Notice(msg.ForeignCheckpoints.With("path", r.spec.Checkpoint, "names", msg.Few(names)))
		}
		return err
	}
	names, aside, err := foreign.SetAsideRivals(source, resumeFrom)
	if len(names) > 0 {
		r.events.Warn(msg.ForeignSetAside.With("names", msg.Few(names), "dir", aside))
	}
	return err
}

func (r *restorer) bringBack(ctx context.Context, m *checkpoint.Manifest, dir string) (*checkpoint.Manifest, error) {
	restored, err := checkpoint.Restore(ctx, r.store, m, dir, checkpoint.RestoreOptions{FallBack: true, Backdate: true, Progress: r.progress(r.spec.Checkpoint, true)})
	if err != nil {
		return nil, msg.RestoreFailed.With("name", m.Name, "detail", err)
	}
	for _, damage := range restored.Manifest.Passed {
		warning := &event.Warning{Message: protocol.FellBack(damage, restored.Manifest)}
		r.announce(&r.background, warning, warning)
	}
	r.events.Notice(protocol.Restored(restored.Manifest, dir))
	if restored.Aside != "" {
		r.events.Notice(protocol.SetAside(restored.Aside, restored.Displaced))
	}
	return restored.Manifest, nil
}
