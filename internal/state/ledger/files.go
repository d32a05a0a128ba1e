package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Files are the private folders beside the database, one for each run: its lock, its logs and its secrets.
type Files struct{ ledger *Ledger }

// Files returns that part of the ledger.
func (l *Ledger) Files() Files { return Files{l} }

func (f Files) path(run, name string) string { return filepath.Join(f.ledger.home, "runs", run, name) }

func (f Files) lockPath(run string) string { return f.path(run, "lock") }

// TryLock makes this process the run's only controller, until the lock is closed or the process ends.
// It returns nil if there is one already.
func (f Files) TryLock(run string) (io.Closer, error) {
	return tryLock(f.lockPath(run), f.ledger.host.mount)
}

// MakeFolder makes a run's folder, as taking its lock does too.
func (f Files) MakeFolder(run string) error { return os.MkdirAll(f.path(run, ""), 0o700) }

// LogPath is this computer's copy of the log in a machine's folder.
func (f Files) LogPath(run, folder string) string { return f.path(run, folder+".log") }

// MetricsPath is this computer's copy of the metrics in a machine's folder.
func (f Files) MetricsPath(run, folder string) string { return f.path(run, folder+".metrics") }

// SentPath is the record of the work directory as it was sent.
func (f Files) SentPath(run string) string { return f.path(run, "sent") }

// CachePath is a file that only makes the sending of a folder quicker. kind says which, and key is any text.
func (f Files) CachePath(kind, key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(f.ledger.home, "uploads", fmt.Sprintf("%x.%s", sum[:8], kind))
}

const privateName, privateVersion = "private.json", 1

type privateFile struct {
	Version int `json:"version"`
	job.Private
}

// SavePrivate keeps a job's secrets for as long as its run is open.
func (f Files) SavePrivate(run string, private job.Private) error {
	if !f.recordsLast() {
		return f.ledger.Superseded()
	}
	data, err := json.Marshal(privateFile{privateVersion, private})
	if err = cmp.Or(err, f.MakeFolder(run)); err != nil {
		return err
	}
	return atomicfile.Write(f.path(run, privateName), data)
}

// LoadPrivate returns what SavePrivate kept, or nothing once it is dropped.
func (f Files) LoadPrivate(run string) (job.Private, error) {
	var file privateFile
	data, err := os.ReadFile(f.path(run, privateName))
	if errors.Is(err, fs.ErrNotExist) {
		return job.Private{}, nil
	} else if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if file.Version > privateVersion {
		err = msg.OtherVersion.With("version", privateVersion)
	}
	if err != nil {
		return job.Private{}, msg.BadFile.With("file", f.path(run, privateName), "detail", err)
	}
	return file.Private, nil
}

// DropPrivate deletes a run's secrets.
func (f Files) DropPrivate(run string) error {
	if !f.recordsLast() {
		return f.ledger.Superseded()
	}
	return os.RemoveAll(f.path(run, privateName))
}

// recordsLast reports whether other processes will see what this one saves. If not, a run that it closes stays open for them, and needs its secrets.
func (f Files) recordsLast() bool {
	return f.ledger.Provisional() == nil && f.ledger.Superseded() == nil
}
