package ledger

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// fileLock is an exclusive lock that ends with its process.
type fileLock struct {
	flock *flock.Flock
	// record is the second lock that a file server needs, or nil: see [lockRecord].
	record *os.File
}

// tryLock returns nil if another holds the lock.
func tryLock(path string, kind mount.Kind) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := fileLock{flock: flock.New(path)}
	locked, err := lock.flock.TryLock()
	if locked && kind == mount.Local {
		lock.record, locked = lockRecord(path)
	}
	if !locked {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (l fileLock) Close() error {
	if l.record != nil {
		_ = l.record.Close() // nothing was written
	}
	return l.flock.Close()
}

// isLocked reports whether a process is known to hold a lock. To find out, it takes a shared one for a moment.
func isLocked(path string, kind mount.Kind) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && (!free || kind == mount.Local && recordIsLocked(path))
}
