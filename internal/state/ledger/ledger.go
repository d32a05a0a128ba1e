// Package ledger is snipe's memory: the records of package model, the events and the markets' history in SQLite,
// shared by every snipe process of one user. It holds no secrets.
package ledger

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const fileName = "ledger.db"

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
	path, err := filepath.Abs(filepath.Join(l.home, fileName))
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

	const options = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	if l.db, err = connect(path, options); err != nil {
		return err
	}
	l.db.SetMaxOpenConns(1)
	return l.write(migrate)
}

// connect takes an absolute path.
func connect(path, options string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	return sql.OpenDB(connector{address.String()}), nil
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
