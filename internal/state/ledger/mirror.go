package ledger

import (
	"database/sql"
	"errors"
	"path/filepath"
	"sync"

	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// mirror is an upgraded copy, in memory, of a ledger that cannot be upgraded yet. It follows the file as others write to that.
// Requests to stop a run, host keys and the rate limit's record go to the file. All other writes stay in the copy, until the file next changes.
// Only how a stopped run ended is kept for the upgrade.
type mirror struct {
	// file is the ledger as it is stored. Only what all versions have in common may be used on it.
	file *Ledger
	// reason is why the file was not upgraded.
	reason error

	mu sync.Mutex
	// seen is SQLite's data_version of the file when it was last copied.
	seen sql.NullInt64
	// unsaved has the events of the runs that this process is stopping.
	unsaved map[string][]event.Event
}

// OpenBestEffort is [Open] for the commands that find and end a bill. If the ledger cannot be upgraded yet, they get a copy of it,
// which [Ledger.Provisional] tells. If it cannot be written, as on a full disk, it is opened for reading.
func OpenBestEffort(home string) (*Ledger, error) {
	l, reason := Open(home)
	if reason == nil || msg.LedgerOnOtherHost.Is(reason) || msg.LedgerInWALMode.Is(reason) {
		return l, reason
	}
	l, err := openInstead(home, reason)
	if err != nil {
		return nil, reason
	}
	return l, nil
}

func openInstead(home string, reason error) (*Ledger, error) {
	path, err := filepath.Abs(filepath.Join(home, fileName))
	if err != nil {
		return nil, err
	}
	fileOptions, copyOptions := readOptions(path), readOptions(path)
	if UpgradeWaits(reason) {
		fileOptions, copyOptions = writeOptions, "mode=ro&"+waitOption
	}
	file, version, err := openAsItIs(home, path, fileOptions)
	if err != nil || !outdated(version) {
		return file, err
	}

	memory, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	memory.SetMaxOpenConns(1) // each connection would have a database of its own
	l := &Ledger{home: home, host: file.host, db: memory, mirror: &mirror{file: file, reason: reason, unsaved: map[string][]event.Event{}}}
	_, err = memory.Exec(`ATTACH ? AS stored`, address(path, copyOptions))
	if err == nil {
		err = l.catchUp()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Provisional returns why this is only a copy of the ledger, whose changes do not last. It returns nil for the ledger itself.
func (l *Ledger) Provisional() error {
	if l.mirror == nil {
		return nil
	}
	return l.mirror.reason
}

// shared returns the ledger that other processes see.
func (l *Ledger) shared() *Ledger {
	if l.mirror == nil {
		return l
	}
	return l.mirror.file
}

// catchUp copies the file anew if this is a mirror and the file has changed.
func (l *Ledger) catchUp() error {
	m := l.mirror
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var now sql.NullInt64
	if err := l.db.QueryRow(`PRAGMA stored.data_version`).Scan(&now); err != nil || now == m.seen {
		return err
	}
	if err := transact(l.db.BeginTx, l.copyStored); err != nil {
		return err
	}
	m.seen = now
	return nil
}

func (l *Ledger) copyStored(tx *sql.Tx) error {
	version, err := knownVersion(tx, "stored")
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`SELECT 1 FROM stored.sqlite_schema`); err != nil { // this has SQLite notice a changed schema
		return err
	}
	if err := eachTable(tx, func(table string) string { return `DROP TABLE main.` + table }); err != nil {
		return err
	}
	if err := migrate(tx, 0, version); err != nil {
		return err
	}
	err = eachTable(tx, func(table string) string {
		if table == "history" { // it is by far the largest, and says nothing of a run
			return `SELECT 1`
		}
		return `INSERT INTO main.` + table + ` SELECT * FROM stored.` + table
	})
	if err != nil {
		return err
	}
	if err := migrate(tx, version, len(migrations)); err != nil {
		return err
	}
	_, err = l.applyEndings(tx)
	return err
}

// eachTable runs a statement for each of the copy's tables.
func eachTable(tx *sql.Tx, statement func(table string) string) error {
	tables, err := collect(tx, func(rows *sql.Rows, name *string) error { return rows.Scan(name) },
		`SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if _, err := tx.Exec(statement(table)); err != nil {
			return err
		}
	}
	return nil
}
