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

// checkVersion refuses a ledger that a newer snipe has upgraded.
func checkVersion(row func(string, ...any) *sql.Row) (version int, err error) {
	if err = row(`PRAGMA user_version`).Scan(&version); version > len(migrations) {
		err = msg.OtherVersion.With("version", len(migrations))
	}
	return version, err
}

func migrate(tx *sql.Tx) error {
	version, err := checkVersion(tx.QueryRow)
	if err != nil || version == len(migrations) {
		return err
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(migration); err != nil {
			return err
		}
	}
	_, err = tx.Exec(fmt.Sprintf(`PRAGMA user_version = %d`, len(migrations)))
	return err
}
