package ledger

import (
	"database/sql"
	"fmt"
	"strings"
)

// Saved is called after each write of a record.
var Saved = func(home string) {}

// Dump returns the rows of the runs' tables as INSERT statements.
func (l *Ledger) Dump() (string, error) {
	var dump strings.Builder
	text := func(rows *sql.Rows, s *string) error { return rows.Scan(s) }
	for _, table := range []string{"runs", "intents", "claims", "attempts", "events"} {
		columns, err := query(l, text, `SELECT 'quote(' || name || ')' FROM pragma_table_info(?)`, table)
		if err != nil {
			return "", err
		}
		rows, err := query(l, text, `SELECT `+strings.Join(columns, ` || ',' || `)+` FROM `+table+` ORDER BY rowid`)
		if err != nil {
			return "", err
		}
		for _, row := range rows {
			fmt.Fprintf(&dump, "INSERT INTO %s VALUES(%s);\n", table, row)
		}
	}
	return dump.String(), nil
}
