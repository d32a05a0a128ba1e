package ledger

import (
	"database/sql"
	"os"
	"path/filepath"
)

// Label is what a run can be called.
type Label struct {
	ID, Name string
	Open     bool
}

// Peek returns the labels of every open run and the n latest, newest first, from the ledger in that absolute folder.
// Unlike [Open] it creates, upgrades and waits for nothing.
func Peek(home string, n int) ([]Label, error) {
	path, options := filepath.Join(home, fileName), "mode=ro"
	if _, err := os.Stat(path + "-wal"); err != nil { // nobody has it open, and even a reader would make that file
		options += "&immutable=1"
	}
	db, err := connect(path, options)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if _, err := checkVersion(db.QueryRow); err != nil {
		return nil, err
	}
	return query(&Ledger{db: db}, func(rows *sql.Rows, l *Label) error { return rows.Scan(&l.ID, &l.Name, &l.Open) },
		`SELECT id, name, open FROM runs WHERE open OR seq IN (SELECT seq FROM runs ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`, n)
}
