package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// Exists reports whether there is a file at that path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Create makes an empty file, unless there is one.
func Create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// Touch sets a file's time from the given clock. It needs no free space once the file exists.
func Touch(path string, now time.Time) error {
	err := os.Chtimes(path, now, now)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(Create(path), os.Chtimes(path, now, now))
	}
	return err
}

// TouchedWithin reports whether a file was touched in the last d.
func TouchedWithin(path string, d time.Duration, now time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && now.Sub(info.ModTime()).Abs() < d
}

// Locked reports whether a process may hold the lock on a file. To find out, it takes that lock for a moment.
func Locked(path string) bool {
	if !Exists(path) {
		return false
	}
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err != nil || !free
}

// TakeLock reports whether it has got a lock that no other process keeps. It outwaits a call of [Locked].
func TakeLock(ctx context.Context, lock *flock.Flock) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	locked, _ := lock.TryLockContext(ctx, 20*time.Millisecond)
	return locked
}

// WriteJSON replaces a file, whole or not at all.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

// ReadJSON reads what [WriteJSON] has written.
func ReadJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}
