package ledger

import (
	"database/sql"
	_ "embed"
	"fmt"

	"github.com/gpu-snipe/snipe/internal/msg"
)

var (
	//go:embed migrations/1.sql
	toVersion1 string
	//go:embed migrations/2.sql
	toVersion2 string
)

// migrations[n] takes the schema from version n to n+1. Released entries are never edited.
// An older snipe drops the fields that it does not know, so one that matters takes a new entry, be it empty.
var migrations = []string{toVersion1, toVersion2}

// knownVersion returns a schema's version, and refuses one that a newer snipe has made.
func knownVersion(db querier, schema string) (version int, err error) {
	err = db.QueryRow(`PRAGMA ` + schema + `.user_version`).Scan(&version)
	if version > len(migrations) {
		err = msg.LedgerTooNew.With()
	}
	return version, err
}

// outdated reports whether a ledger of that version has records of an earlier release.
func outdated(version int) bool { return 0 < version && version < len(migrations) }

func migrate(tx *sql.Tx, from, to int) error {
	for _, migration := range migrations[from:to] {
		if _, err := tx.Exec(migration); err != nil {
			return err
		}
	}
	_, err := tx.Exec(fmt.Sprintf(`PRAGMA main.user_version = %d`, to))
	return err
}

// Superseded returns an error once a newer snipe has upgraded the ledger. From then on every write fails.
func (l *Ledger) Superseded() error { return superseded(l.db) }

func superseded(db querier) error {
	if _, err := knownVersion(db, "main"); msg.LedgerTooNew.Is(err) {
		return msg.LedgerSuperseded.With()
	}
	return nil
}

// WriteFailure explains a failed write to the user.
func WriteFailure(err error) *msg.Message {
	if IsWriteFailure(err) {
		return msg.From(err)
	}
	return msg.LedgerWriteFailed.With("detail", err)
}

// IsWriteFailure reports whether an error is one that [WriteFailure] returns.
func IsWriteFailure(err error) bool {
	return msg.LedgerWriteFailed.Is(err) || msg.LedgerSuperseded.Is(err)
}
