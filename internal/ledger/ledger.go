// Package ledger is snipe's memory: runs, intents, claims, attempts, events and the markets' history in SQLite,
// shared by every snipe process of one user. It holds no secrets.
package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the database/sql driver

	"github.com/gpu-snipe/snipe/internal/msg"
)

// migrations[n] takes the schema from version n to n+1. Released entries are never edited.
// A `record` column is the JSON of this package's type; the others are what queries need.
var migrations = []string{`
CREATE TABLE runs (
	seq            INTEGER PRIMARY KEY,
	id             TEXT NOT NULL UNIQUE,
	name           TEXT NOT NULL,
	schedule       TEXT,
	open           INTEGER NOT NULL,
	stop_requested INTEGER NOT NULL DEFAULT 0,
	may_erase      INTEGER NOT NULL DEFAULT 0,
	record         TEXT NOT NULL
);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_schedule ON runs (schedule) WHERE schedule IS NOT NULL;
CREATE INDEX open_runs ON runs (open);
CREATE TABLE intents (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE claims (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE attempts (
	run     TEXT NOT NULL REFERENCES runs (id),
	number  INTEGER NOT NULL,
	record  TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE events (
	seq    INTEGER PRIMARY KEY,
	run    TEXT NOT NULL REFERENCES runs (id),
	type   TEXT NOT NULL,
	record TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run, type);
CREATE TABLE sends (account TEXT NOT NULL, at_ms INTEGER NOT NULL);
CREATE TABLE waiters (account TEXT NOT NULL, rank INTEGER NOT NULL, until_ms INTEGER NOT NULL, PRIMARY KEY (account, rank));
CREATE TABLE host_keys (account TEXT NOT NULL, instance TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (account, instance));
CREATE TABLE marks (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL);
CREATE TABLE cache (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL, value BLOB NOT NULL);
CREATE TABLE history (
	account    TEXT NOT NULL,
	gpu        TEXT NOT NULL,
	spot       INTEGER NOT NULL,
	start_s    INTEGER NOT NULL,
	looks      INTEGER NOT NULL,
	stocked    INTEGER NOT NULL,
	idle_sum   INTEGER NOT NULL,
	priced     INTEGER NOT NULL,
	price_low  INTEGER NOT NULL,
	price_high INTEGER NOT NULL,
	price_sum  INTEGER NOT NULL,
	currency   TEXT NOT NULL,
	PRIMARY KEY (account, gpu, spot, start_s)
) WITHOUT ROWID;
`}

// Ledger is safe for concurrent use. Its calls are short and local, and take no context:
// a record must get written also, and above all, while a run is being interrupted.
type Ledger struct {
	home string
	db   *sql.DB
}

// Open opens the ledger in that folder, creating or upgrading it.
func Open(home string) (*Ledger, error) {
	l := &Ledger{home: home}
	if err := l.open(); err != nil {
		if l.db != nil {
			_ = l.db.Close()
		}
		return nil, msg.LedgerUnusable.With("dir", home, "detail", err)
	}
	return l, nil
}

func (l *Ledger) open() error {
	path, err := filepath.Abs(filepath.Join(l.home, "ledger.db"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.home, 0o700); err != nil {
		return err
	}
	// SQLite does not wait when two processes switch a new file to WAL at once.
	opening := flock.New(path + ".lock")
	if err := opening.Lock(); err != nil {
		return err
	}
	defer opening.Close()
	if _, err := os.Stat(path); err != nil { // made here so that it is private
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
	}

	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)",
	}
	if l.db, err = sql.Open("sqlite", address.String()); err != nil {
		return err
	}
	l.db.SetMaxOpenConns(1)
	return l.write(migrate)
}

func migrate(tx *sql.Tx) error {
	var version int
	if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil || version == len(migrations) {
		return err
	}
	if version > len(migrations) {
		return fmt.Errorf("schema version %d needs a newer snipe", version)
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(migration); err != nil {
			return err
		}
	}
	_, err := tx.Exec(fmt.Sprintf(`PRAGMA user_version = %d`, len(migrations)))
	return err
}

// Close closes the database.
func (l *Ledger) Close() error { return l.db.Close() }

func (l *Ledger) write(do func(*sql.Tx) error) error { return transact(l.db.BeginTx, do) }

// writeLightly does not wait for the disk. A power cut may lose the write, but harms nothing else.
func (l *Ledger) writeLightly(do func(*sql.Tx) error) error {
	ctx := context.Background()
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = conn.ExecContext(ctx, `PRAGMA synchronous = NORMAL`); err == nil {
		err = transact(conn.BeginTx, do)
	}
	if _, restoreErr := conn.ExecContext(ctx, `PRAGMA synchronous = FULL`); restoreErr != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it is not used again
	}
	return err
}

func transact(begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), do func(*sql.Tx) error) error {
	tx, err := begin(context.Background(), nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // err is the one to report
		return err
	}
	return tx.Commit()
}

// query collects the rows of a SELECT.
func query[T any](l *Ledger, scan func(*sql.Rows, *T) error, statement string, args ...any) ([]T, error) {
	rows, err := l.db.Query(statement, args...)
	if err != nil {
		return nil, err
	}
	var all []T
	for err == nil && rows.Next() {
		var item T
		err = scan(rows, &item)
		all = append(all, item)
	}
	return all, errors.Join(err, rows.Err(), rows.Close())
}
