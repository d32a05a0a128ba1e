package ledger

import (
	"database/sql"
	"time"
)

// Send is a request that is waiting to be sent to an account.
type Send struct {
	Account string
	// Limit is how many requests the window may hold, this one included.
	Limit  int
	Window time.Duration
	// Rank decides among those who wait: the highest goes first.
	Rank int
	// NotBefore is a wait that the caller already knows of.
	NotBefore time.Duration
	// Hold is for an order: it sets that many further requests of the window aside for the machine that the order starts.
	Hold int
	// Paid is set if a machine bills while the request waits. Only such a request may use what is set aside.
	Paid bool

	// noHolds is set for a ledger that has yet to be upgraded, and so has no table of what is set aside.
	noHolds bool
}

// waiterGrace is how long a waiter keeps its turn after a slot is free. It may have died.
const waiterGrace = time.Second

// Requests is what processes share of their requests to markets: when they were sent, and what was answered.
type Requests struct{ ledger *Ledger }

// Requests returns that part of the ledger.
func (l *Ledger) Requests() Requests { return Requests{l} }

// TrySend records the request and returns 0, or returns how long to wait before asking again.
func (r Requests) TrySend(send Send, now time.Time) (wait time.Duration, err error) {
	send.noHolds = r.ledger.mirror != nil
	err = r.ledger.shared().write(func(tx *sql.Tx) error {
		if err := send.forgetOld(tx, now); err != nil {
			return err
		}
		wait, err = send.wait(tx, now)
		if err != nil {
			return err
		}
		if wait == 0 {
			return send.record(tx, now)
		}
		_, err := tx.Exec(`INSERT OR REPLACE INTO waiters VALUES (?, ?, ?)`, send.Account, send.Rank, now.Add(wait+waiterGrace).UnixMilli())
		return err
	})
	return wait, err
}

// forgetOld also moves times that lie in the future to now. They are from before the clock was set back.
func (s Send) forgetOld(tx *sql.Tx, now time.Time) error {
	_, err := tx.Exec(`
		DELETE FROM sends WHERE at_ms <= ?1 - ?2;
		UPDATE sends SET at_ms = ?1 WHERE at_ms > ?1;
		DELETE FROM waiters WHERE until_ms <= ?1 OR until_ms > ?1 + 2 * ?2`, now.UnixMilli(), s.Window.Milliseconds())
	if err == nil && !s.noHolds {
		_, err = tx.Exec(`DELETE FROM holds WHERE at_ms <= ?1 - ?2 OR at_ms > ?1`, now.UnixMilli(), s.Window.Milliseconds())
	}
	return err
}

func (s Send) wait(tx *sql.Tx, now time.Time) (time.Duration, error) {
	limit, err := s.limit(tx)
	if err != nil {
		return 0, err
	}
	var blocker, outranked sql.NullInt64
	err = tx.QueryRow(`SELECT
		(SELECT at_ms FROM sends WHERE account = ?1 ORDER BY at_ms DESC LIMIT 1 OFFSET ?2),
		(SELECT max(rank) FROM waiters WHERE account = ?1 AND rank > ?3)`,
		s.Account, limit-1, s.Rank).Scan(&blocker, &outranked)
	switch {
	case blocker.Valid:
		return time.Duration(blocker.Int64+s.Window.Milliseconds()-now.UnixMilli()) * time.Millisecond, err
	case s.NotBefore > 0:
		return s.NotBefore, err
	case outranked.Valid:
		return waiterGrace / 4, err
	}
	return 0, err
}

// limit is Limit less what is set aside. The first order of a window never waits for room for its machine,
// because that would lose the race for the card. A further order does, or the machines would wait for each other.
func (s Send) limit(tx *sql.Tx) (int, error) {
	if s.Paid || s.noHolds {
		return s.Limit, nil
	}
	var orders, held int
	err := tx.QueryRow(`SELECT count(*), coalesce(sum(requests), 0) FROM holds WHERE account = ?`, s.Account).Scan(&orders, &held)
	if orders > 0 {
		held += s.Hold
	}
	return max(s.Limit-held, 1), err
}

func (s Send) record(tx *sql.Tx, now time.Time) error {
	_, err := tx.Exec(`INSERT INTO sends VALUES (?1, ?2); DELETE FROM waiters WHERE account = ?1 AND rank = ?3`, s.Account, now.UnixMilli(), s.Rank)
	switch {
	case err != nil || s.noHolds:
	case s.Hold > 0:
		_, err = tx.Exec(`INSERT INTO holds VALUES (?, ?, ?)`, s.Account, now.UnixMilli(), s.Hold)
	case s.Paid:
		_, err = tx.Exec(`UPDATE holds SET requests = requests - 1 WHERE rowid = (SELECT min(rowid) FROM holds WHERE account = ? AND requests > 0)`, s.Account)
	}
	return err
}

// DropHold frees what the account's latest order has set aside.
func (r Requests) DropHold(account string) error {
	return r.ledger.writeLightly(func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM holds WHERE rowid = (SELECT max(rowid) FROM holds WHERE account = ?)`, account)
		return err
	})
}

// SentSince counts an account's requests after that time, and those that its orders since then still have set aside.
func (r Requests) SentSince(account string, since time.Time) (sent, held int, err error) {
	err = r.ledger.db.QueryRow(`SELECT
		(SELECT count(*) FROM sends WHERE account = ?1 AND at_ms > ?2),
		(SELECT coalesce(sum(requests), 0) FROM holds WHERE account = ?1 AND at_ms > ?2)`, account, since.UnixMilli()).Scan(&sent, &held)
	return sent, held, err
}
