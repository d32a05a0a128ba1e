package ledger

import (
	"io"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// DaemonLock is the file that the state folder's daemon keeps locked.
func DaemonLock(home string) string { return filepath.Join(home, "daemon.lock") }

func daemonHostFile(home string) string { return filepath.Join(home, "daemon.host") }

// TryLockDaemon makes this process the state folder's only daemon, until the lock is closed or the process ends.
// It returns nil if there is one already.
func (l *Ledger) TryLockDaemon() (io.Closer, error) {
	lock, err := tryLock(DaemonLock(l.home), l.host.mount)
	if lock != nil {
		_ = os.WriteFile(daemonHostFile(l.home), []byte(l.host.name), 0o600) // it only serves messages
	}
	return lock, err
}

// DaemonRuns reports whether a daemon is at work on that state folder.
func DaemonRuns(home string) bool { return isLocked(DaemonLock(home), mount.KindOf(home)) }

// DaemonHost returns the host of the state folder's latest daemon, or "" if that is this computer.
func DaemonHost(home string) string {
	name, _ := os.ReadFile(daemonHostFile(home)) // there may have been no daemon
	if !thisHost(home).isOther(home, string(name)) {
		return ""
	}
	return string(name)
}
