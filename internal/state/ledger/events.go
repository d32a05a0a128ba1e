package ledger

import (
	"cmp"
	"database/sql"

	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Append adds events to runs that exist.
func (l *Ledger) Append(events ...event.Event) error {
	return l.write(func(tx *sql.Tx) error { return insertEvents(tx, events) })
}

// eventsKept is how many events of one type a run keeps, so that a month's hunt or job takes no more room than a day's.
// Of its polls it keeps the last.
const eventsKept = 300

func insertEvents(tx *sql.Tx, events []event.Event) error {
	for _, e := range events {
		kind, kept := e.Body.Type(), eventsKept
		if kind == "poll" {
			kept = 1
		}
		_, err := tx.Exec(`DELETE FROM events WHERE seq IN (SELECT seq FROM events WHERE run = ? AND type = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)`, e.Run, kind, kept-1)
		if err = cmp.Or(err, execWithRecord(tx, e, `INSERT INTO events (run, type, record) VALUES (?, ?, ?)`, e.Run, kind)); err != nil {
			return err
		}
	}
	return nil
}

// Events returns a run's events in order.
func (l *Ledger) Events(run string) ([]event.Event, error) {
	return query(l, func(rows *sql.Rows, e *event.Event) error {
		return rows.Scan(record{e})
	}, `SELECT record FROM events WHERE run = ? ORDER BY seq`, run)
}

// LastEvent returns a run's latest event of a type. Its body is nil if there is none, or if it cannot be read.
func (l *Ledger) LastEvent(run, eventType string) (last event.Event) {
	_ = l.db.QueryRow(`SELECT record FROM events WHERE run = ? AND type = ? ORDER BY seq DESC LIMIT 1`, run, eventType).Scan(record{&last})
	return last
}
