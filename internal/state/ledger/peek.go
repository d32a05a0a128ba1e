package ledger

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
)

// Label is what a run can be called.
type Label struct {
	ID, Name string
	Open     bool
}

// OpenToRead opens the ledger in that absolute folder without creating, upgrading or waiting for anything,
// so it works on a full disk. Every write to its database fails.
func OpenToRead(home string) (*Ledger, error) {
	path, options := filepath.Join(home, fileName), "mode=ro"
	if info, err := os.Stat(path + "-wal"); err != nil || info.Size() == 0 { // all is in the one file, and a reader would make two more
		options += "&immutable=1"
	}
	db, err := connect(path, options)
	if err != nil {
		return nil, err
	}
	if _, err := checkVersion(db.QueryRow); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Ledger{home: home, db: db}, nil
}

// Peek returns the labels of every open run and the n latest, newest first, from a ledger that it opens with [OpenToRead].
func Peek(home string, n int) ([]Label, error) {
	l, err := OpenToRead(home)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return query(l, func(rows *sql.Rows, label *Label) error { return rows.Scan(&label.ID, &label.Name, &label.Open) },
		`SELECT id, name, open FROM runs WHERE open OR seq IN (SELECT seq FROM runs ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`, n)
}
