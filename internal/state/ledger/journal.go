package ledger

import (
	"errors"
	"os"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// journalMode is how SQLite makes a commit whole or absent.
type journalMode string

const (
	// writeAhead is the fastest, but its processes share memory, so they must be on one host.
	writeAhead journalMode = "WAL"
	// rollback needs only file locks. Its journal stays between commits, because an NFS client that remembered
	// the file as missing or empty would overlook the half-done commit of a host that has crashed.
	rollback journalMode = "PERSIST"
)

const (
	waitOption   = "_pragma=busy_timeout(10000)"
	writeOptions = "_txlock=immediate&" + waitOption + "&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
)

func (m journalMode) writeOptions() string {
	return writeOptions + "&_pragma=journal_mode(" + string(m) + ")"
}

// chooseJournal returns the mode that is safe in the ledger's folder, and readies the file for it.
func (l *Ledger) chooseJournal(path string) (journalMode, error) {
	if !l.host.shares(l.home) {
		return writeAhead, nil
	}
	err := leaveWriteAhead(path)
	if busy, ok := errors.AsType[*sqlite.Error](err); !ok || busy.Code()&0xff != sqlite3.SQLITE_BUSY {
		return rollback, err
	}
	if l.host.mount == mount.Local { // the process that has it open is on this host, and keeps the others out
		return writeAhead, nil
	}
	if _, here := proc.WithFileOpen(path); here {
		if err := UpgradeObstacle(l.home); err != nil {
			return "", err
		}
	}
	return "", msg.LedgerInWALMode.With("dir", l.home)
}

// leaveWriteAhead moves a write-ahead log into the database. It is busy for as long as any process has that log open.
func leaveWriteAhead(path string) error {
	if _, err := os.Stat(path + "-wal"); err != nil {
		return nil //nolint:nilerr // without a log, the first connection changes the mode
	}
	// In exclusive mode SQLite leaves the shared memory alone, which another host may be using.
	db := connect(path, "_pragma=busy_timeout(1000)&_pragma=locking_mode(EXCLUSIVE)")
	_, err := db.Exec(`PRAGMA journal_mode = ` + string(rollback))
	return errors.Join(err, db.Close())
}

// readOptions open a database without creating a file, so they work on a full disk.
func readOptions(path string) string {
	const locking, unchanging = "mode=ro&" + waitOption, "mode=ro&immutable=1"
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		if mount.KindOf(filepath.Dir(path)) == mount.Local {
			return locking
		}
		if _, here := proc.WithFileOpen(path); here {
			return locking
		}
		return unchanging // the log's shared memory may be another host's
	}
	if _, err := os.Stat(path + "-journal"); err == nil {
		return locking
	}
	return unchanging // there is no journal to read, and a locking reader would create two files
}
