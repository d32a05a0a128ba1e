package ledger

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Each run has a private folder beside the database, for its lock, its logs and its secrets.

func (l *Ledger) path(run, name string) string { return filepath.Join(l.home, "runs", run, name) }

func (l *Ledger) lockPath(run string) string { return l.path(run, "lock") }

// TryLock makes this process the run's only controller, until the lock is closed or the process ends.
// It returns nil if there is one already.
func (l *Ledger) TryLock(run string) (io.Closer, error) {
	if err := os.MkdirAll(l.path(run, ""), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(l.lockPath(run))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return lock, nil
}

// LogPath is this computer's copy of the log in a machine's folder.
func (l *Ledger) LogPath(run, folder string) string { return l.path(run, folder+".log") }

// SentPath is the record of the work directory as it was sent.
func (l *Ledger) SentPath(run string) string { return l.path(run, "sent") }

// Home is the ledger's folder.
func (l *Ledger) Home() string { return l.home }

const privateName, privateVersion = "private.json", 1

type privateFile struct {
	Version int `json:"version"`
	job.Private
}

// SavePrivate keeps a job's secrets for as long as its run is open.
func (l *Ledger) SavePrivate(run string, private job.Private) error {
	if !l.recordsLast() {
		return l.Superseded()
	}
	data, err := json.Marshal(privateFile{privateVersion, private})
	if err != nil {
		return err
	}
	return atomicfile.Write(l.path(run, privateName), data)
}

// LoadPrivate returns what SavePrivate kept, or nothing once it is dropped.
func (l *Ledger) LoadPrivate(run string) (job.Private, error) {
	var file privateFile
	data, err := os.ReadFile(l.path(run, privateName))
	if errors.Is(err, fs.ErrNotExist) {
		return job.Private{}, nil
	} else if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if file.Version > privateVersion {
		err = msg.OtherVersion.With("version", privateVersion)
	}
	if err != nil {
		return job.Private{}, msg.BadFile.With("file", l.path(run, privateName), "detail", err)
	}
	return file.Private, nil
}

// DropPrivate deletes a run's secrets.
func (l *Ledger) DropPrivate(run string) error {
	if !l.recordsLast() {
		return l.Superseded()
	}
	return os.RemoveAll(l.path(run, privateName))
}

// recordsLast reports whether other processes will see what this one saves. If not, a run that it closes stays open for them, and needs its secrets.
func (l *Ledger) recordsLast() bool { return l.Provisional() == nil && l.Superseded() == nil }
