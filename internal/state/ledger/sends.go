package ledger

import (
	"database/sql"
	"time"
)

// Send is a wish to send one request to an account.
type Send struct {
	Account string
	// Limit is how many requests the window may hold, this one included.
	Limit  int
	Window time.Duration
	// Rank decides among those who wait: the highest goes first.
	Rank int
	// NotBefore is a wait that the caller already knows of.
	NotBefore time.Duration
}

// waiterGrace is how long a waiter keeps its turn after a slot is free. It may have died.
const waiterGrace = time.Second

// TrySend records the request and returns 0, or returns how long to wait before asking again.
func (l *Ledger) TrySend(send Send, now time.Time) (wait time.Duration, err error) {
	err = l.shared().write(func(tx *sql.Tx) error {
		nowMs, windowMs := now.UnixMilli(), send.Window.Milliseconds()
		// Times in the future are from before the clock was set back; they count as now.
		if _, err := tx.Exec(`
			DELETE FROM sends WHERE at_ms <= ?1 - ?2;
			UPDATE sends SET at_ms = ?1 WHERE at_ms > ?1;
			DELETE FROM waiters WHERE until_ms <= ?1 OR until_ms > ?1 + 2 * ?2`, nowMs, windowMs); err != nil {
			return err
		}
		var blocker, outranked sql.NullInt64
		if err := tx.QueryRow(`SELECT
			(SELECT at_ms FROM sends WHERE account = ?1 ORDER BY at_ms DESC LIMIT 1 OFFSET ?2),
			(SELECT max(rank) FROM waiters WHERE account = ?1 AND rank > ?3)`,
			send.Account, send.Limit-1, send.Rank).Scan(&blocker, &outranked); err != nil {
			return err
		}
		switch {
		case blocker.Valid:
			wait = time.Duration(blocker.Int64+windowMs-nowMs) * time.Millisecond
		case send.NotBefore > 0:
			wait = send.NotBefore
		case outranked.Valid:
			wait = waiterGrace / 4
		default:
			_, err := tx.Exec(`INSERT INTO sends VALUES (?1, ?2); DELETE FROM waiters WHERE account = ?1 AND rank = ?3`, send.Account, nowMs, send.Rank)
			return err
		}
		_, err := tx.Exec(`INSERT OR REPLACE INTO waiters VALUES (?, ?, ?)`, send.Account, send.Rank, now.Add(wait+waiterGrace).UnixMilli())
		return err
	})
	return wait, err
}
