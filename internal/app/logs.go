package app

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Logs shows a job's output, as events. With follow, it goes on until the job ends.
func (s *Service) Logs(ctx context.Context, ref string, follow bool) error {
	found, trial, err := sweep.Find(s.env.Ledger, ref)
	switch {
	case err != nil:
		return err
	case trial != nil:
		return sweep.Logs(ctx, s.env, found, trial.ID, follow)
	case found != nil:
		s.say(msg.LogsOfTrials.With("name", found.Name))
	}
	return pool.Logs(ctx, s.env, ref, follow)
}

// LogTail returns at most the last size bytes of this computer's copy of a run's output, across its attempts.
// cut is set if its beginning is left out.
func (r *Records) LogTail(ref string, size int) (output []byte, cut bool, err error) {
	run, err := r.ledger.Find(ref)
	if err != nil {
		return nil, false, err
	}
	for _, folder := range slices.Backward(logFolders(run)) {
		part, cut, err := joblog.Log(r.ledger.Files().LogPath(run.ID, folder)).Tail(int64(size - len(output)))
		output = append(part, output...)
		if cut || err != nil {
			return output, cut, err
		}
	}
	return output, false, nil
}

// logFolders names a run's logs, oldest first. The attempts of one queue ticket share a log.
func logFolders(run *model.State) (folders []string) {
	for _, attempt := range run.Attempts {
		if folder := run.Folder(attempt); !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}
