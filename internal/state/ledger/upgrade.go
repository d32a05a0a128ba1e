package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// Backup is the copy that [Open] made before it upgraded the ledger. It is empty if there was no upgrade.
func (l *Ledger) Backup() string { return l.backup }

// UpgradeWaits reports whether [Open] has failed because a process of an earlier release is still at work.
func UpgradeWaits(err error) bool {
	return msg.OldDaemonRuns.Is(err) || msg.OldSnipeDrives.Is(err)
}

// UpgradeObstacle returns the error with which [Open] would wait for an earlier release, or nil. It upgrades nothing.
func UpgradeObstacle(home string) error {
	path := filepath.Join(home, fileName)
	l, version, _ := openAsItIs(home, path, readOptions(path)) // any other trouble is for Open to report
	if l == nil {
		return nil
	}
	defer l.Close()
	if !outdated(version) {
		return nil
	}
	var locks heldLocks
	defer locks.release()
	if err := l.excludeOthers(l.db, &locks); UpgradeWaits(err) {
		return err
	}
	return nil
}

// upgrade brings the schema to this release's version. It does so in one transaction, which no other process can write during,
// so the backup is complete and no run can begin between the check for older processes and the migration.
func (l *Ledger) upgrade(path string) error {
	var locks heldLocks
	defer locks.release()
	var closed []string
	err := transact(l.db.BeginTx, func(tx *sql.Tx) error {
		version, err := knownVersion(tx, "main")
		if err != nil || version == len(migrations) {
			return err
		}
		if outdated(version) {
			if err := l.excludeOthers(tx, &locks); err != nil {
				return err
			}
			l.backup = filepath.Join(filepath.Dir(path), fmt.Sprintf("ledger-v%d.db", version))
			if err := backUp(path, l.backup); err != nil {
				return err
			}
		}
		if err := migrate(tx, version, len(migrations)); err != nil {
			return err
		}
		closed, err = l.applyEndings(tx)
		return err
	})
	if err == nil {
		l.forgetEndings(closed)
	}
	return err
}

// excludeOthers takes the daemon's lock and every open run's. Whoever holds one could no longer keep records after the upgrade.
func (l *Ledger) excludeOthers(db querier, locks *heldLocks) error {
	taken, err := locks.take(DaemonLock(l.home), l.host.mount)
	if err != nil {
		return err
	}
	if !taken {
		return msg.OldDaemonRuns.With("process", holderOf(DaemonLock(l.home)))
	}
	open, err := collect(db, scanLabel, `SELECT id, name, open FROM runs WHERE open ORDER BY seq`)
	if err != nil {
		return err
	}
	for _, run := range open {
		taken, err := locks.take(l.Files().lockPath(run.ID), l.host.mount)
		if err != nil {
			return err
		}
		if !taken {
			return msg.OldSnipeDrives.With("name", run.Name, "run", run.ID, "process", holderOf(l.Files().lockPath(run.ID)))
		}
	}
	return nil
}

// holderOf words the process that has a lock, which is known only on Linux.
func holderOf(lock string) string {
	if pid, found := proc.WithFileOpen(lock); found {
		return " (PID " + strconv.Itoa(pid) + ")"
	}
	return ""
}

type heldLocks []io.Closer

// take waits a little, because commands that only read take a lock for a moment.
func (h *heldLocks) take(path string, kind mount.Kind) (taken bool, err error) {
	const tries, pause = 15, 20 * time.Millisecond
	for range tries {
		lock, err := tryLock(path, kind)
		if err != nil {
			return false, err
		} else if lock != nil {
			*h = append(*h, lock)
			return true, nil
		}
		time.Sleep(pause)
	}
	return false, nil
}

func (h *heldLocks) release() {
	for _, lock := range *h {
		_ = lock.Close() // it also goes when the process ends
	}
}

// backUp copies a database to a private file, which appears whole or not at all.
func backUp(path, backup string) error {
	partial := backup + ".partial"
	defer func() { _ = os.Remove(partial) }() // it is left only after a failure
	if err := os.WriteFile(partial, nil, 0o600); err != nil {
		return err
	}
	source := connect(path, waitOption+"&_pragma=synchronous(FULL)")
	_, err := source.Exec(`VACUUM INTO ?`, partial)
	err = errors.Join(err, source.Close())
	if err != nil {
		return err
	}
	return os.Rename(partial, backup)
}
