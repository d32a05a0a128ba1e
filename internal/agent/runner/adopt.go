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

// noteProgress may fail on a full disk. A later runner then ends the job, and starts it again from its checkpoint.
func (a *agent) noteProgress(progress jobProgress) {
	if a.spec.Shared == nil {
		progress.Boot = a.Boot
		_ = protocol.WriteJSON(a.folder.Path(progressFile), progress)
	}
}

// readProgress returns nil unless the job has begun in this boot.
func (a *agent) readProgress() *jobProgress {
	var progress jobProgress
	if protocol.ReadJSON(a.folder.Path(progressFile), &progress) != nil || progress.Boot != a.Boot {
		return nil
	}
	return &progress
}

func (a *agent) noteExit(status int, err error) {
	progress, unknown := a.readProgress(), errors.Is(err, jobshell.ErrStatusUnknown)
	if progress != nil && (err == nil || unknown) {
		progress.Status, progress.StatusUnknown = &status, unknown
		a.noteProgress(*progress)
	}
}

// adopt is run for a job that an earlier runner has started. Nothing is restored, since the job's own files are the newest.
func (a *agent) adopt(life, ctx context.Context, progress jobProgress, started func()) (int, error) {
	a.events.Warn(msg.RunnerReplaced.With("instance", a.spec.Instance))
	shell := jobshell.Shell{Dir: a.folder.Path(shellDir)}
	defer os.RemoveAll(shell.Dir) //nolint:errcheck // the next job clears it too
	a.learnProxy(life)
	a.unopened = retry.Policy{Tries: 5, Pause: 5 * time.Second, MaxPause: time.Minute}.Do(life, func() error { return a.reopenSaves(life) })
	if a.unopened != nil {
		a.alert(msg.CheckpointsFailing.With("count", 1, "instance", a.spec.Instance, "detail", a.unopened))
	}
	switch {
	case progress.StatusUnknown:
		return *progress.Status, jobshell.ErrStatusUnknown
	case progress.Status != nil:
		return *progress.Status, nil
	}
	job := a.newJob(shell)
	job.Started = started
	return a.supervise(life, ctx, job, a.AdoptJob)
}

// learnProxy logs in only because the store may need a proxy that the profile names.
func (a *agent) learnProxy(ctx context.Context) {
	dir := filepath.Join(a.folder.Path(shellDir), "again")
	if a.LogIn != nil && os.MkdirAll(dir, 0o700) == nil {
		a.loginIn(ctx, dir).Close()
	}
}

// reopenSaves goes on from the run's latest checkpoint and results in the store.
func (a *agent) reopenSaves(ctx context.Context) error {
	if err := a.noteBaseline(); err != nil || a.store == nil {
		return err
	}
	origin := a.spec.Origin
	latest := func(name string) (*checkpoint.Manifest, error) {
		m, err := checkpoint.Latest(ctx, a.store, name, origin.RunID)
		if errors.Is(err, checkpoint.ErrNotFound) {
			return nil, nil // there has been no save yet
		}
		return m, err
	}
	if notes := a.notes(); notes != nil {
		a.saves, _ = notes.Saves(ctx) // the next save says it all again
	}
	if a.results != nil {
		a.results.stored, _ = latest(protocol.OutputName(origin.Name)) // without it, more is uploaded
	}
	if a.spec.Checkpoint == "" {
		return nil
	}
	base, err := latest(origin.Name)
	if err != nil {
		return err
	}
	lineage := readLineage(a.recordPath(origin.Name, a.sourceAt(a.spec.Checkpoint)))
	return a.openWriter(ctx, base, lineage.Foreign)
}
