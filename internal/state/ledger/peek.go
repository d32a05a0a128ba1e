package ledger

import (
	"database/sql"
	"errors"
	"path/filepath"
)

// Label is what a run can be called.
type Label struct {
	ID, Name string
	Open     bool
}

func scanLabel(rows *sql.Rows, label *Label) error {
	return rows.Scan(&label.ID, &label.Name, &label.Open)
}

// Peek returns the labels of every open run and the n latest, newest first, from the ledger in that absolute folder.
// Unlike [Open] it creates, upgrades and waits for nothing.
func Peek(home string, n int) ([]Label, error) {
	path := filepath.Join(home, fileName)
	l, _, err := openAsItIs(home, path, readOptions(path))
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return query(l, scanLabel,
		// This leaves trials out by the dot in their ids, because an older ledger has no column that marks them.
		`SELECT id, name, open FROM runs WHERE id NOT LIKE '%.%' AND open OR seq IN (SELECT seq FROM runs WHERE id NOT LIKE '%.%' ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`, n)
}

// openAsItIs opens a ledger of this version or an earlier one.
func openAsItIs(home, path, options string) (l *Ledger, version int, err error) {
	db := connect(path, options)
	version, err = knownVersion(db, "main")
	if err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}
	return &Ledger{home: home, host: thisHost(filepath.Dir(path)), db: db}, version, nil
}
