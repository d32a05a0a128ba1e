package ledger

import (
	"database/sql"
	"encoding/json"
)

// record stores a value as JSON and reads it back.
type record struct{ value any }

func (r record) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), r.value)
}

// execWithRecord runs a statement whose last argument is value as JSON.
func execWithRecord(tx *sql.Tx, value any, statement string, args ...any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = tx.Exec(statement, append(args, string(data))...)
	}
	return err
}

// records returns the records that a SELECT of one column finds.
func records[T any](l *Ledger, statement string, args ...any) ([]T, error) {
	return query(l, func(rows *sql.Rows, item *T) error { return rows.Scan(record{item}) }, statement, args...)
}
