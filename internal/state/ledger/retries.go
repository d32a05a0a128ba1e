package ledger

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// retriesLast is how long the secrets of a run that has not succeeded are kept, so that it can be run again.
const retriesLast = 7 * 24 * time.Hour

type retryFile struct {
	privateFile
	Kept time.Time `json:"kept"`
}

func (f Files) retriesDir() string { return filepath.Join(f.ledger.home, "retries") }

// RetirePrivate deletes the secrets of a run that is over. With forRetry, its variables and channels are kept for [retriesLast].
// Those of earlier runs that have been kept for longer are deleted.
func (f Files) RetirePrivate(run string, forRetry bool, now time.Time) error {
	entries, _ := os.ReadDir(f.retriesDir()) // there may be none
	for _, entry := range entries {
		if f.readRetry(entry.Name(), now) == nil {
			_ = os.Remove(filepath.Join(f.retriesDir(), entry.Name())) // the next run tries again
		}
	}
	if private, _ := f.LoadPrivate(run); forRetry && private.HasSecrets() && f.recordsLast() {
		kept := retryFile{privateFile{privateVersion, job.Private{Env: private.Env, Notify: private.Notify}}, now}
		_ = statefile.Write(filepath.Join(f.retriesDir(), run), kept) // without it, a retry is refused
	}
	return f.DropPrivate(run)
}

// PrivateForRetry returns nil if the run's secrets are no longer there.
func (f Files) PrivateForRetry(run string, now time.Time) *job.Private {
	if private, _ := f.LoadPrivate(run); private.HasSecrets() {
		return &private
	}
	return f.readRetry(run, now)
}

func (f Files) readRetry(run string, now time.Time) *job.Private {
	var file retryFile
	if statefile.Read(filepath.Join(f.retriesDir(), run), privateVersion, &file) != nil || now.Sub(file.Kept) > retriesLast {
		return nil
	}
	return &file.Private
}
