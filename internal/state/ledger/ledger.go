// Package ledger is snipe's memory: the records of package model, the events and the markets' history in SQLite,
// shared by every snipe process of one user. It holds no secrets.
package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const fileName = "ledger.db"

// Ledger is safe for concurrent use. Its calls are short, and take no context:
// a record must get written also, and above all, while a run is being interrupted.
type Ledger struct {
	home string
	host host
	db   *sql.DB
	// journal is empty unless the ledger was opened for writing. presence is nil unless its folder is shared.
	journal  journalMode
	presence *presence
	// backup is set if opening has upgraded the ledger, and mirror if db is only a copy.
	backup string
	mirror *mirror
}

// Open opens the ledger in that folder, creating or upgrading it. An upgrade waits for earlier releases to end: see [UpgradeWaits].
func Open(home string) (*Ledger, error) {
	absolute, err := filepath.Abs(home)
	if err == nil {
		err = os.MkdirAll(home, 0o700)
	}
	if err != nil {
		return nil, msg.LedgerUnusable.With("dir", home, "detail", err)
	}
	return openAs(thisHost(absolute), home)
}

func openAs(h host, home string) (*Ledger, error) {
	l := &Ledger{home: home, host: h}
	err := l.open()
	if err == nil {
		return l, nil
	}
	if l.db != nil {
		_ = l.db.Close()
	}
	l.presence.leave()
	if _, explained := errors.AsType[*msg.Message](err); explained {
		return nil, err
	}
	return nil, msg.LedgerUnusable.With("dir", home, "detail", err)
}

func (l *Ledger) open() error {
	path, err := filepath.Abs(filepath.Join(l.home, fileName))
	if err != nil {
		return err
	}
	// SQLite does not wait when two processes change a file's journal mode at once.
	opening := flock.New(path + ".lock")
	if err := opening.Lock(); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK) {
		return msg.LedgerHasNoLocks.With("dir", l.home)
	} else if err != nil {
		return err
	}
	defer opening.Close()
	if l.host.shares(l.home) {
		if l.presence, err = l.host.enter(l.home); err != nil {
			return err
		}
	}
	if err := createPrivate(path); err != nil {
		return err
	}
	if l.journal, err = l.chooseJournal(path); err != nil {
		return err
	}

	l.db = connect(path, l.journal.writeOptions())
	l.db.SetMaxOpenConns(1)
	return l.upgrade(path)
}

// createPrivate makes the database's file unless it exists. One that does is not opened: closing it would drop this process's locks on it.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func connect(path, options string) *sql.DB { return sql.OpenDB(connector{address(path, options)}) }

// address takes an absolute path.
func address(path, options string) string {
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return location.String()
}

// Home is the ledger's folder.
func (l *Ledger) Home() string { return l.home }

// Close closes the database.
func (l *Ledger) Close() error {
	defer l.presence.leave()
	if l.mirror != nil {
		return errors.Join(l.db.Close(), l.mirror.file.Close())
	}
	return l.db.Close()
}

// write is how every change is made, because it checks that the schema is still this release's.
func (l *Ledger) write(do func(*sql.Tx) error) error {
	return transact(l.db.BeginTx, unlessSuperseded(do))
}

// exec is write for one statement.
func (l *Ledger) exec(statement string, args ...any) error {
	return l.write(func(tx *sql.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	})
}

func unlessSuperseded(do func(*sql.Tx) error) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		if err := superseded(tx); err != nil {
			return err
		}
		return do(tx)
	}
}

// writeLightly does not wait for the disk. A power cut may lose the write, but harms nothing else.
func (l *Ledger) writeLightly(do func(*sql.Tx) error) error {
	if l.journal == rollback { // with a rollback journal, an unsynced write could corrupt the whole file
		return l.write(do)
	}
	ctx := context.Background()
	conn, err := l.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = conn.ExecContext(ctx, `PRAGMA synchronous = NORMAL`); err == nil {
		err = transact(conn.BeginTx, unlessSuperseded(do))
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
	return collect(l.db, scan, statement, args...)
}

// querier is a database or a transaction.
type querier interface {
	Query(statement string, args ...any) (*sql.Rows, error)
	QueryRow(statement string, args ...any) *sql.Row
}

func collect[T any](db querier, scan func(*sql.Rows, *T) error, statement string, args ...any) ([]T, error) {
	rows, err := db.Query(statement, args...)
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
