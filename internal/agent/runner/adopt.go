package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/retry"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// On a rental, a job whose runner dies is adopted by the next one, which the guard starts.

const progressFile = "running.json"

// jobProgress is written when a rental's job begins, and again when it has ended.
type jobProgress struct {
	Boot  string    `json:"boot"`
	Began time.Time `json:"began"`
	// Status is nil while the job runs.
	Status        *int `json:"status,omitempty"`
	StatusUnknown bool `json:"status_unknown,omitempty"`
}

// noteProgress records how far a rental's job has come, for a runner that replaces this one.
// If the disk is full, that runner ends the job and starts it again from its checkpoint.
func (w *worker) noteProgress(progress jobProgress) {
	if w.spec.Shared == nil {
		progress.Boot = w.Boot
		_ = protocol.WriteJSON(w.folder.Path(progressFile), progress)
	}
}

// readProgress returns nil unless the job has begun in this boot.
func (w *worker) readProgress() *jobProgress {
	var progress jobProgress
	if protocol.ReadJSON(w.folder.Path(progressFile), &progress) != nil || progress.Boot != w.Boot {
		return nil
	}
	return &progress
}

func (w *worker) noteExit(status int, err error) {
	progress, unknown := w.readProgress(), errors.Is(err, jobshell.ErrStatusUnknown)
	if progress != nil && (err == nil || unknown) {
		progress.Status, progress.StatusUnknown = &status, unknown
		w.noteProgress(*progress)
	}
}

// adopt is run for a job that an earlier runner has started. Nothing is restored, since the job's own files are the newest.
func (w *worker) adopt(life, ctx context.Context, progress jobProgress, started func()) (int, error) {
	w.events.Warn(msg.RunnerReplaced.With("instance", w.spec.Instance))
	shell := jobshell.Shell{Dir: w.folder.Path(shellDir)}
	defer os.RemoveAll(shell.Dir) //nolint:errcheck // the next job clears it too
	w.login.learnProxy(life)
	w.saver.unopened = retry.Policy{Tries: 5, Pause: 5 * time.Second, MaxPause: time.Minute}.Do(life, func() error { return w.reopenSaves(life) })
	if w.saver.unopened != nil {
		w.alert(msg.CheckpointsFailing.With("count", 1, "instance", w.spec.Instance, "detail", w.saver.unopened))
	}
	switch {
	case progress.StatusUnknown:
		return *progress.Status, jobshell.ErrStatusUnknown
	case progress.Status != nil:
		return *progress.Status, nil
	}
	job := w.newJob(shell)
	job.Started = started
	return w.supervise(life, ctx, job, newMonitor(w, 0, false), w.AdoptJob)
}

// learnProxy logs in only because the store may need a proxy that the profile names.
func (l *login) learnProxy(ctx context.Context) {
	dir := filepath.Join(l.folder.Path(shellDir), "again")
	if l.LogIn != nil && os.MkdirAll(dir, 0o700) == nil {
		l.read(ctx, dir).Close()
	}
}

// reopenSaves goes on from the run's latest checkpoint and results in the store.
func (w *worker) reopenSaves(ctx context.Context) error {
	err := w.outputs.noteBaseline()
	if err != nil || w.store == nil {
		return err
	}
	origin := w.spec.Origin
	latest := func(name string) (*checkpoint.Manifest, error) {
		m, err := checkpoint.Latest(ctx, w.store, name, origin.RunID)
		if errors.Is(err, checkpoint.ErrNotFound) {
			return nil, nil // there has been no save yet
		}
		return m, err
	}
	if notes := w.notes(); notes != nil {
		w.saves, _ = notes.Saves(ctx) // if this fails, the next save records it all again
	}
	if w.outputs.results != nil {
		w.outputs.results.stored, _ = latest(protocol.OutputName(origin.Name)) // if this fails, the next save uploads more than it needs to
	}
	if w.spec.Checkpoint == "" {
		return nil
	}
	base, err := latest(origin.Name)
	if err != nil {
		return err
	}
	lineage := readLineage(w.recordPath(origin.Name, w.sourceAt(w.spec.Checkpoint)))
	return w.saver.openWriter(ctx, base, lineage.Foreign)
}
